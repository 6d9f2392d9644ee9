"""The ledger of the paper's claims. Every verdict and its evidence is computed on each run."""

from collections import Counter
from dataclasses import dataclass

from gametools.base.progress import announce
from gametools.base.report import Report, Table
from gametools.base.result import Result
from gametools.paper.claims import basics, convergence, incentives, paths, payments
from gametools.paper.evidence import Claim

CLAIMS = (*basics.CLAIMS, *incentives.CLAIMS, *paths.CLAIMS, *payments.CLAIMS, *convergence.CLAIMS)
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


@dataclass(frozen=True, kw_only=True, repr=False)
class Ledger(Result):
    """The paper's claims, each "proved", "refuted", "supported" or "unknown"."""

    source: str
    claims: tuple[Entry, ...]

    def report(self) -> Report:
        own = [entry for entry in self.claims if entry.repairs is None]
        tally = Counter(entry.verdict for entry in own)
        counts = ", ".join(f"{count} {verdict}" for verdict, count in sorted(tally.items()))
        rows = tuple(
            (entry.id + " †" * entry.reconstructed, entry.verdict, entry.repairs or "") for entry in self.claims
        )
        details = [
            f"\n{entry.id}: {entry.verdict}\n{entry.statement}\n- " + entry.evidence.replace("\n", "\n- ")
            for entry in self.claims
        ]
        return Report(
            f"Of {len(own)} claims in the first version of arXiv 2412.00980: {counts}.",
            (Table(("claim", "verdict", "narrows or mends"), rows),),
            (
                f"Source: {self.source}. Nothing here concerns later versions.",
                "† A formula was unreadable in the copy at hand, and is reconstructed from the proofs.",
                "supported means that algebraic steps were proved, or a random search found no violation.",
                *details,
            ),
        )


def examine(claim: Claim) -> Entry:
    verdict, evidence = claim.examine()
    return Entry(
        id=claim.id,
        verdict=verdict,
        statement=claim.statement,
        evidence=evidence,
        reconstructed=claim.reconstructed,
        repairs=claim.repairs,
    )


def ledger() -> Ledger:
    entries: list[Entry] = []
    for claim in CLAIMS:
        announce("Auditing the paper's claims", len(entries), len(CLAIMS))
        entries.append(examine(claim))
    return Ledger(source=_SOURCE, claims=tuple(entries))
