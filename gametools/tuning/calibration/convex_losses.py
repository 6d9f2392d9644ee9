"""The multiples that the bound for convex losses certifies.

The bound needs no witness, so a probe here runs no search and stops at the first client that fails. Unlike the gain,
the bound is not convex in the multiple, and strong payments can loosen it. So the probes climb from the cheap end.
"""

from gametools.base.progress import announce
from gametools.checking.convex import is_cheaply_certified
from gametools.tuning.calibration.cuts import binding
from gametools.tuning.calibration.survey import Survey
from gametools.tuning.search import near, probes_in

_LEADS = (1.25, 1.6, 2.2, 3, 4.5, 7, 12, 25, 60, 200)
_LEADS_TO_THE_DEAR_END = (10, 3)
_PRECISION, _BISECTIONS = 0.03, 10
_USUAL_BISECTIONS = 4


class ConvexBoundSearch:
    def __init__(self, survey: Survey) -> None:
        self.survey, self.family = survey, survey.family
        below = binding(survey.cuts)[0]
        self.clients = sorted(range(survey.game.clients), key=lambda each: below is None or each != below.client)
        """The likeliest to fail comes first."""
        self.probed = 0

    def certified_ends(self) -> tuple[float, float] | None:
        low = self.least_certified()
        if low is None:
            return None
        dearer = (near(low * lead, 0.1) for lead in _LEADS_TO_THE_DEAR_END)
        return low, next((each for each in dearer if self._all_pass(each) and self._is_certified(each)), low)

    def least_certified(self) -> float | None:
        if self.survey.game.epsilon == 0:  # the bound is never exactly 0
            return None
        low, high = self.survey.promising()
        failed = start = low or self.family.natural / 100
        for multiple in (near(start * lead, 0.05) for lead in _LEADS if start * lead < high):
            if (least := self._least_passing(failed, multiple)) and self._is_certified(least):
                return least
            failed = multiple
        return None

    def _least_passing(self, failed: float, multiple: float) -> float | None:
        """Bisect for one client at a time: most pass at once where the hardest does."""
        if not self._all_pass(multiple, self.clients[:1]):
            return None
        least = failed
        for client in list(self.clients):
            if least > failed and self._passes(client, least):
                continue
            if least > failed and not self._all_pass(multiple, [client]):
                return None
            least = self._bisect(client, least, multiple)
        return least

    def _bisect(self, client: int, failed: float, passed: float) -> float:
        ends = {False: failed, True: passed}
        for middle in probes_in(lambda: (ends[False], ends[True]), passed, _BISECTIONS, precision=_PRECISION):
            ends[self._passes(client, middle)] = middle
        return ends[True]

    def _is_certified(self, multiple: float) -> bool:
        return self.survey.check(multiple).verdict == "certified"

    def _all_pass(self, multiple: float, clients: list[int] | None = None) -> bool:
        for client in clients or self.clients:
            if not self._passes(client, multiple):
                self.clients = [client, *(each for each in self.clients if each != client)]
                return False
        return True

    def _passes(self, client: int, multiple: float) -> bool:
        """The trial's game keeps the bound for its check."""
        usual = _USUAL_BISECTIONS + 2 * len(self.clients)  # each client at both ends
        announce("Seeking a constant with a proof", self.probed, max(usual, self.probed + 1))
        self.probed += 1
        return is_cheaply_certified(self.survey.trial(multiple).scenario.game, client)
