"""The answers to "can anyone gain more than ε by lying?", and the exit code of each."""

from typing import Literal

Verdict = Literal["certified", "violated", "no-violation-found", "inconclusive"]
"""A proof that nobody can; a lie that surely does; neither of these; or a lie whose gain may be on either side of ε."""

EXIT_CODES: dict[str, int] = {"certified": 0, "violated": 1, "no-violation-found": 3, "inconclusive": 4}
STATUS_CODES = {"converged": 0, "diverged": 1, "cycling": 3, "stopped": 4}
"""The exit code for each way that a search for an equilibrium ends."""
