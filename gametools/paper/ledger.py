"""The ledger of the paper's claims. Every verdict and its evidence is computed on each run."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from gametools.base.progress import announce
from gametools.base.report import Report, Table
from gametools.base.result import NOT_IN_JSON
from gametools.formulas.printing import prose_text
from gametools.paper.claims import basics, convergence, gain_bounds, paths, payment_bounds
from gametools.paper.evidence import ClaimJudgement
from gametools.paper.presentation import Audit, find_claim, paper_html

CLAIMS = (*basics.CLAIMS, *gain_bounds.CLAIMS, *paths.CLAIMS, *payment_bounds.CLAIMS, *convergence.CLAIMS)
_SOURCE = (
    "Chakarov, Tsoy, Minchev and Konstantinov, Incentivizing Truthful Collaboration in Heterogeneous "
    "Federated Learning, arXiv 2412.00980, first version"
)


@dataclass(frozen=True, kw_only=True)
class Entry:
    id: str
    verdict: str
    statement: str
    evidence: str
    """One finding to a line."""
    reconstructed: bool
    repairs: str | None
    """The paper's claim that this one narrows or mends; ``None`` for the paper's own."""
    cause: str | None
    """Why a refuted claim fails. Claims that fall to one gap in the argument share it."""
    prose: str = field(metadata=NOT_IN_JSON)
    """The evidence with its computed formulas in backticks."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Ledger(Audit):
    """The paper's claims, each "proved", "refuted", "supported" or "unknown"."""

    source: str
    claims: tuple[Entry, ...]

    def summary(self) -> Report:
        rows = tuple((e.id + " †" * e.reconstructed, e.verdict, e.repairs or "", e.cause or "") for e in self.claims)
        notes = [f"Source: {self.source}. Nothing here concerns later versions."]
        if any(entry.reconstructed for entry in self.claims):
            notes.append("† A formula was unreadable in the copy at hand, and is reconstructed from the proofs.")
        if any(entry.verdict == "supported" for entry in self.claims):
            notes.append("supported means that algebraic steps were proved, or a random search found no violation.")
        table = Table(("claim", "verdict", "narrows or mends", "cause"), rows)
        return Report(self._headline(), (table,), tuple(notes))

    def evidence_html(self, claim: Entry) -> Iterable[str]:
        return map(paper_html, claim.prose.splitlines())

    def _headline(self) -> str:
        if len(self.claims) == 1:
            return f"{self.claims[0].id} is {self.claims[0].verdict}."
        own = [entry for entry in self.claims if entry.repairs is None]
        causes = len({entry.cause for entry in own if entry.cause})
        counts = ", ".join(
            f"{count} {verdict}" + f" (from {causes} cause{'s' * (causes != 1)})" * (verdict == "refuted")
            for verdict, count in sorted(Counter(entry.verdict for entry in own).items())
        )
        return f"Of {len(own)} claims in the first version of arXiv 2412.00980: {counts}."


def ledger(only: str | None = None) -> Ledger:
    chosen = None if only is None else find_claim(only, [claim.id for claim in CLAIMS])
    claims = [claim for claim in CLAIMS if chosen in (None, claim.id)]
    findings: dict[Callable[[], ClaimJudgement], ClaimJudgement] = {}
    entries = []
    for done, claim in enumerate(claims):
        announce(f"Checking the paper's {claim.id}", done, len(claims))
        verdict, evidence = findings[claim.examine] = findings.get(claim.examine) or claim.examine()
        entries.append(
            Entry(
                id=claim.id,
                verdict=verdict,
                statement=claim.statement,
                evidence=prose_text(evidence),
                reconstructed=claim.reconstructed,
                repairs=claim.repairs,
                cause=claim.cause if verdict == "refuted" else None,
                prose=evidence,
            )
        )
    return Ledger(source=_SOURCE, claims=tuple(entries))
