"""How hard the search tries. It depends on the game's size alone, never on the clock, so runs repeat.

Work is counted as in ``Sampler.work``; a unit takes a nanosecond or two.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from gametools.checking.simulated.landscape import Landscape
from gametools.engines.simulation.draws import Sample, may_be_random
from gametools.engines.simulation.engine import MEASUREMENT_STREAM
from gametools.engines.simulation.sampler import Sampler
from gametools.game.aggregators import JUMPING

DIRECTIONS = 3
"""Of a bias, where each costs a finite difference."""
_WORK_OF_A_FINE_PASS = 4e6
_WORK_OF_A_STAGE = 2.5e9
_WORK_OF_ALL_STARTS = 1e9
_WORK_OF_DIFFERENCES = 2e7
_OVERHEAD_OF_A_STEP = 15_000
_PASSES_OF_AN_ADJOINT = 3.5
_TYPICAL_ITERATIONS = 20
_NUMBERS_SCREENED = 8_000_000
_NUMBERS_IN_NUDGED_PLANS = 30_000_000
_CAUTION = 100.0
_SHORT_ITERATIONS, _SHORT_CANDIDATES = 6, 100
_WORK_OF_A_GLANCE = 2e7
_PRECISIONS = {(False, False): 0.0, (False, True): 1e-4, (True, False): 1e-4, (True, True): 0.02}
"""By whether the search is short, and whether the game is costly."""
_PRECISION_OF_A_BIAS = 1e-3
"""At worst. Much of a bias's sampled gain is fitted to noise, so the same share costs more of its true gain."""


def _clipped(value: float, least: int, most: int) -> int:
    return int(min(max(value, least), most))


@dataclass(frozen=True)
class SimulationBudget:
    screening: Sample
    """For trying many candidates."""
    coarse: Sample
    """For climbing from the best of them."""
    fine: Sample
    """For polishing the best climb."""
    final: Sample
    """For choosing among the finalists, on seeds that none of them was fitted to."""
    candidates: int
    """How many can be screened in one stage."""
    blocks: int
    """The most blocks of rounds that a climb moves separately."""
    starts: int
    iterations: int
    is_costly: bool
    precision: float
    """A climb ends once it can add no more than this share to the gain."""
    work: float
    """About what one group's search and measurement may take."""
    usual_work: float
    """What the runs of its search usually add up to, for an estimate of the time left."""

    def with_samples(self, change: Callable[[Sample], Sample]) -> "SimulationBudget":
        samples = {name: change(sample) for name, sample in vars(self).items() if isinstance(sample, Sample)}
        return replace(self, **samples)  # type: ignore[arg-type]

    @classmethod
    def of(cls, landscape: Landscape) -> "SimulationBudget":
        game, sampler = landscape.game, landscape.sampler
        asked = game.simulation.replicates
        blocks, passes = _blocks_and_passes(landscape)
        affordable = min(_WORK_OF_A_FINE_PASS / sampler.work, 16 * asked)
        # The extra passes of finite differences are paid for partly in time and partly in replicates.
        discount = min(_PASSES_OF_AN_ADJOINT / passes, 1) ** 0.5
        fine, final = (max(int(share * affordable), asked // 8, min(asked, 8)) for share in (discount, 2))
        coarse = max(min(fine // 16, 256), min(fine, 8))
        coarse_pass, fine_pass, measurement = (
            sampler.work * (count if may_be_random(game) else 1)
            for count in (coarse, fine, asked * sampler.runs_per_replicate)
        )
        gradient = passes * coarse_pass + _PASSES_OF_AN_ADJOINT * overhead_of(sampler)
        screenable = _NUMBERS_SCREENED / landscape.incumbent.size
        candidates = _clipped(min(_WORK_OF_A_STAGE / coarse_pass, screenable), 16 if landscape.is_biased else 100, 1500)
        starts = _clipped(_WORK_OF_ALL_STARTS / (_TYPICAL_ITERATIONS * gradient), 2, 6)
        iterations = _clipped(_WORK_OF_ALL_STARTS / gradient, 12, 100)
        screening, is_costly = coarse, fine_pass > 2 * _WORK_OF_A_FINE_PASS
        is_short, is_blind = landscape.is_search_short, game.aggregator in JUMPING
        if is_short or is_blind:  # where slopes are blind, the stage without a gradient does the work
            candidates, starts = min(candidates, _SHORT_CANDIDATES), 2
        if is_short and sampler.is_smooth:
            screening, final = _clipped(_WORK_OF_A_GLANCE / (candidates * sampler.work), 1, coarse), fine
        elif is_short or is_blind:
            iterations = _SHORT_ITERATIONS
        is_noiseless = not (game.population.noise_std.any() or game.lies.max_noise or game.prior_std)
        climbing = iterations * (starts * gradient + passes * fine_pass)
        evaluations = min(iterations, _TYPICAL_ITERATIONS) / (3 if is_short else 1)
        screened = candidates * coarse_pass * screening / coarse
        return cls(
            screening=_search_sample(1, screening, in_pairs=screening > 1 or not is_noiseless),
            coarse=_search_sample(1, coarse),
            fine=_search_sample(2, fine),
            final=_search_sample(3, final),
            candidates=candidates,
            blocks=blocks,
            starts=starts,
            iterations=iterations,
            is_costly=is_costly,
            precision=min(_PRECISIONS[is_short, is_costly], _PRECISION_OF_A_BIAS if landscape.is_biased else 1),
            work=2 * candidates * coarse_pass + climbing + 2 * measurement,
            usual_work=screened + evaluations * passes * (starts * coarse_pass + fine_pass),
        )


def overhead_of(sampler: Sampler) -> float:
    """What a pass costs however few runs it has."""
    game = sampler.game
    return (_OVERHEAD_OF_A_STEP * game.local_steps + sampler.training.rounds.cost_of_aggregating[1]) * game.rounds


def _blocks_and_passes(landscape: Landscape) -> tuple[int, float]:
    """The blocks of rounds in a climb, and how many passes over the sample one gradient in them costs."""
    game, sampler = landscape.game, landscape.sampler
    rounds = 1 if game.lies.is_constant else game.rounds
    if sampler.has_adjoint:
        return rounds, _PASSES_OF_AN_ADJOINT
    rows = min(game.dimension, DIRECTIONS) + 2 * landscape.can_react if landscape.is_biased else 1
    variables = len(landscape.members) * rows
    blocks = _clipped(_WORK_OF_DIFFERENCES / sampler.work / variables, max(10 // variables, 4), 40)
    blocks = min(blocks, rounds, max(_NUMBERS_IN_NUDGED_PLANS // (variables * landscape.incumbent.size), 1))
    # On average, a nudged plan shares half its path with the plan that it nudges.
    return blocks, 2 + blocks * variables * (1 if game.lies.max_noise else 0.5)


def _search_sample(offset: int, replicates: int, in_pairs: bool = True) -> Sample:
    """Mirrored noise cancels every term of the gain that is odd in it."""
    return Sample(MEASUREMENT_STREAM + offset, replicates + replicates % 2 * in_pairs, mirrored=True, caution=_CAUTION)
