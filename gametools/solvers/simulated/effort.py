"""How hard the search tries. It depends on the game's size alone, never on the clock, so runs repeat.

Work is counted as in ``Sampler.work``; a unit takes a nanosecond or two.
"""

from dataclasses import dataclass

from gametools.engines.simulation.draws import Sample, is_random
from gametools.engines.simulation.engine import MEASUREMENT_STREAM
from gametools.engines.simulation.sampler import Sampler

_WORK_OF_A_FINE_PASS = 4e6
_WORK_OF_A_STAGE = 2.5e9
_WORK_OF_ALL_STARTS = 1e9
_OVERHEAD_OF_A_STEP = 15_000
_PASSES_PER_GRADIENT = 3.5
_TYPICAL_ITERATIONS = 20
_CAUTION = 100.0


def _clipped(value: float, least: int, most: int) -> int:
    return int(min(max(value, least), most))


@dataclass(frozen=True)
class Effort:
    coarse: Sample
    """For screening many candidates, and for climbing from the best of them."""
    fine: Sample
    """For polishing the best climb."""
    final: Sample
    """For choosing among the finalists, on seeds that none of them was fitted to."""
    candidates: int
    """How many can be screened in one stage."""
    starts: int
    iterations: int

    @classmethod
    def of(cls, sampler: Sampler) -> "Effort":
        game = sampler.game
        asked = game.simulation.replicates
        fine = _clipped(_WORK_OF_A_FINE_PASS / sampler.work, max(asked // 8, min(asked, 8)), 16 * asked)
        coarse = max(min(fine // 16, 256), min(fine, 8))
        samples = (
            Sample(MEASUREMENT_STREAM + offset, count + count % 2, mirrored=True, caution=_CAUTION)
            for offset, count in enumerate((coarse, fine, fine), start=1)
        )
        paths = coarse if is_random(game) or game.max_noise else 1
        overhead = _OVERHEAD_OF_A_STEP * game.rounds * game.local_steps
        gradient = _PASSES_PER_GRADIENT * (paths * sampler.work + overhead)
        return cls(
            coarse=next(samples),
            fine=next(samples),
            final=next(samples),
            candidates=_clipped(_WORK_OF_A_STAGE / (paths * sampler.work), 100, 1500),
            starts=_clipped(_WORK_OF_ALL_STARTS / (_TYPICAL_ITERATIONS * gradient), 2, 6),
            iterations=_clipped(_WORK_OF_ALL_STARTS / gradient, 12, 100),
        )
