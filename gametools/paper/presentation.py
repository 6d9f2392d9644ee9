"""What both audits share: one line for each claim, and the evidence on request."""

import html
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from gametools.base.errors import InputError, suggest
from gametools.base.report import Report, Table
from gametools.base.result import NOT_IN_JSON, Result
from gametools.formulas.printing import prose_html, text_html

_HINT = "For the evidence add --evidence, or --claim ID for one claim. In Python, call .explain() or .explain(ID)."
_SCRIPT = re.compile(r"([_^])(\{[^{}]*\}|\([^()]*\)|[0-9]+\.[0-9]+|[^\W_²⁴])")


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

    def evidence_html(self, claim: Any) -> Iterable[str]:
        """Each line of the ``claim``'s evidence. It may name the user's clients, so by default it stays text."""
        return map(text_html, claim.evidence.splitlines())

    def explain(self, claim: str | None = None) -> Self:
        """The same audit, printed with its evidence. ``claim`` keeps only the claim of that id."""
        chosen = None if claim is None else find_claim(claim, [each.id for each in self.claims])
        return replace(self, claims=tuple(c for c in self.claims if chosen in (None, c.id)), with_evidence=True)

    def report(self) -> Report:
        brief = self.summary()
        if not self.with_evidence:
            return replace(brief, notes=(*brief.notes, _HINT))
        details = (f"\n{each.id}: {each.verdict}\n{each.statement}\n{_bullets(each)}" for each in self.claims)
        return replace(brief, tables=(*brief.tables, *self.background()), notes=(*brief.notes, *details))

    def _repr_html_(self) -> str:
        folds = [(f"{each.id}: {each.verdict}", self._claim_html(each)) for each in self.claims]
        folds += [(table.title, replace(table, title="").to_html()) for table in self.background()]
        return self.summary().to_html() + "".join(
            f"<details{' open' * self.with_evidence}><summary>{html.escape(title)}</summary>{body}</details>"
            for title, body in folds
        )

    def _claim_html(self, claim: Any) -> str:
        items = "".join(f"<li>{line}</li>" for line in self.evidence_html(claim))
        return f"<p>{paper_html(claim.statement)}</p><ul>{items}</ul>"


def paper_html(prose: str) -> str:
    """Prose in the paper's notation, with its subscripts lowered and its formulas in backticks typeset."""

    def script(found: re.Match[str]) -> str:
        tag = "sub" if found[1] == "_" else "sup"
        return f"<{tag}>{found[2].strip('{}()')}</{tag}>"

    return prose_html(prose, lambda words: _SCRIPT.sub(script, html.escape(words, quote=False)))


def _bullets(claim: Any) -> str:
    return "- " + claim.evidence.replace("\n", "\n- ")
