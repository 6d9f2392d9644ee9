"""A bound on work that counts operations, so that a search stops at the same point on every machine."""

from gametools.base.progress import announce

_PROGRESS_STEPS = 100


class OutOfWork(Exception):
    """The search must stop here. What it has found stands."""


class Budget:
    """Work left for one stage. A unit is roughly one multiplication of machine words."""

    def __init__(self, stage: str, units: float) -> None:
        self._stage, self._units = stage, units
        self._spent, self._announced = 0.0, -1

    def spend(self, units: float) -> None:
        """Pay for a step before taking it."""
        self._spent += units
        if self._spent > self._units:
            raise OutOfWork
        step = int(_PROGRESS_STEPS * self._spent / self._units)
        if step > self._announced:
            self._announced = step
            announce(self._stage, step, _PROGRESS_STEPS)

    def spend_on_integers(self, operations: float, bits: int) -> None:
        """Pay for updates of the form (a·b − c·d)/e on integers of this length."""
        words = bits / 30
        self.spend(2_000 + operations * (120 + 30 * words + 4 * words**2))
