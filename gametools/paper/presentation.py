"""What both audits share: one line for each claim, and the evidence on request."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from gametools.base.errors import InputError, suggest
from gametools.base.report import Report, Table
from gametools.base.result import NOT_IN_JSON, Result

_HINT = "For the evidence add --evidence, or --claim ID for one claim. In Python, call .explain() or .explain(ID)."


def find_claim(name: str, ids: Sequence[str]) -> str:
    """The id that ``name`` spells, as in "Theorem 6" for theorem-6."""
    spelt = "-".join(re.findall(r"[a-z]+|\d+", str(name).casefold()))
    if spelt not in ids:
        numbered = [each for each in ids if re.findall(r"\d+", each) == re.findall(r"\d+", spelt)]
        mend = suggest(spelt, numbered) if numbered else f"Choose from: {', '.join(ids)}."
        raise InputError(f"This audit has no claim {name!r}. {mend}")
    return spelt


@dataclass(frozen=True, kw_only=True, repr=False)
class Audit(Result):
    claims: tuple[Any, ...]
    with_evidence: bool = field(default=False, metadata=NOT_IN_JSON)

    def summary(self) -> Report:
        raise NotImplementedError

    def background(self) -> tuple[Table, ...]:
        """Tables that belong to the evidence of every claim."""
        return ()

    def explain(self, claim: str | None = None) -> Self:
        """The same audit, printed with its evidence. ``claim`` keeps only the claim of that id."""
        chosen = None if claim is None else find_claim(claim, [each.id for each in self.claims])
        return replace(self, claims=tuple(c for c in self.claims if chosen in (None, c.id)), with_evidence=True)

    def report(self) -> Report:
        brief = self.summary()
        if not self.with_evidence:
            return replace(brief, notes=(*brief.notes, _HINT))
        details = (f"\n{each.id}: {each.verdict}\n{each.statement}\n{_bullets(each)}" for each in self.claims)
        return Report(brief.headline, (*brief.tables, *self.background()), (*brief.notes, *details))

    def _repr_html_(self) -> str:
        folds: list[tuple[str, Report | Table]]
        folds = [(f"{c.id}: {c.verdict}", Report(c.statement, notes=(_bullets(c),))) for c in self.claims]
        folds += [(table.title, replace(table, title="")) for table in self.background()]
        return self.summary().to_html() + "".join(
            f"<details{' open' * self.with_evidence}><summary>{html.escape(title)}</summary>{body.to_html()}</details>"
            for title, body in folds
        )


def _bullets(claim: Any) -> str:
    return "- " + claim.evidence.replace("\n", "\n- ")
