"""The search for the best plan of a client or a coalition.

1. Screen simple plans on a coarse sample.
2. From the incumbent and the best plan of each kind, climb and jump in turn.
3. Polish the best of these on a fine sample.
4. Choose among all the finalists on seeds that none was fitted to.

That is done for scalings first. Where more is allowed, it is done again with biases, from the best scalings too.
"""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gametools.base.arrays import Array
from gametools.base.errors import require_at_most
from gametools.base.progress import announce
from gametools.checking.simulated.candidates import block_edges, families, simple_biases
from gametools.checking.simulated.climbing import climb
from gametools.checking.simulated.effort import Effort
from gametools.checking.simulated.jumping import MOVES_PER_BLOCK, jump
from gametools.checking.simulated.landscape import Landscape
from gametools.engines.simulation.chunks import threads_taken_from_blas
from gametools.engines.simulation.draws import Sample
from gametools.engines.simulation.engine import group_label
from gametools.engines.simulation.plays import BIAS, EXPECTED, SCALING

MAX_BIAS_NUMBERS = 2_000_000
"""Members × rounds × the model's dimension. A larger bias is not searched."""
_MOST_JUMPS = 4
_SHIFTS = (-1, 1, -2, 2, -4, 4)
_SMOOTHING_REACH = 2
_SHORT_STRIDES = (0.3, 0.1, 0.03)
"""Where there is no adjoint, the gain may have steps that finite differences miss."""


def stages(landscape: Landscape) -> list[Landscape]:
    """The landscapes that are searched in turn. The limit on a bias is not yet known."""
    game = landscape.game
    if game.messages == "scaled":
        return [landscape]
    size = len(landscape.members) * game.rounds * game.dimension
    if game.messages == "any" and size > MAX_BIAS_NUMBERS:
        return [landscape]  # every scaling is a message too
    require_at_most(
        size,
        MAX_BIAS_NUMBERS,
        "The size of a searched bias (members × rounds × the model's dimension)",
        'Lower protocol.rounds, use a smaller model, or set deviation.messages = "any".',
    )
    return [landscape, replace(landscape, bias_limit=np.zeros(game.rounds))]


def best_plan(landscape: Landscape) -> tuple[Landscape, Array]:
    """A landscape and a plan in it: the incumbent, unless one gains more on the search's seeds without diverging."""
    with np.errstate(all="ignore"), threads_taken_from_blas():
        plan = _Search(landscape, _effort_for(landscape)).run([])
        if (wider := stages(landscape)[-1]) is landscape:
            return landscape, plan
        effort = _effort_for(wider)
        wider = replace(wider, bias_limit=_bias_limit(wider, effort.coarse))
        return wider, _Search(wider, effort).run([_widened(wider, plan, effort.fine)])


def _bias_limit(landscape: Landscape, sample: Sample) -> Array:
    """``max_scaling`` times the largest RMS norm of a member's message, or of anyone's first gradient."""
    training = landscape.sampler.training
    energies = landscape.slopes(landscape.incumbent, sample, backward=False).energies.sum(axis=0)
    first = np.sum(training.first_gradients[0] ** 2, axis=-1).mean(axis=1).max()
    largest = max(np.max(energies / training.rounds.units**2), first) or 1.0
    return landscape.game.simulation.max_scaling * np.sqrt(largest) * training.rounds.units


def _widened(landscape: Landscape, scaled: Array, sample: Sample) -> Array:
    """A plan of scalings as it is, or as the bias that sends the same mean messages."""
    plan = landscape.home.copy()
    plan[:, :EXPECTED] = scaled
    if not landscape.can_react:
        plan[:, BIAS] = (scaled[:, SCALING, None] - 1) * landscape.slopes(plan, sample, backward=False).means[:-1]
    return landscape.legal(plan)


def _effort_for(landscape: Landscape) -> Effort:
    """Plans keep well clear of diverging, unless the incumbent itself does not."""
    effort = Effort.of(landscape)
    if (tilt := landscape.sampler.training.tilt) is not None:
        effort = effort.with_samples(tilt=tilt.towards(landscape.members))
    if np.isfinite(landscape.slopes(landscape.incumbent, effort.coarse, backward=False).reward):
        return effort
    return effort.with_samples(caution=1.0)


def _smoothed(plan: Array) -> Array:
    """A moving average, which undoes some of what a climb has fitted to the noise of its sample."""
    ends = np.pad(plan, ((0, 0), (0, 0), (_SMOOTHING_REACH,) * 2), mode="symmetric")
    return sliding_window_view(ends, 2 * _SMOOTHING_REACH + 1, axis=-1).mean(axis=-1)


class _Search:
    def __init__(self, landscape: Landscape, effort: Effort) -> None:
        self._landscape, self._effort = landscape, effort
        self._kept = {sample: replace(sample, kept={}) for sample in (effort.coarse, effort.fine)}
        game = landscape.game
        self._climbing_blocks = block_edges(game.rounds, effort.blocks)
        blocks = effort.candidates // (2 * MOVES_PER_BLOCK * len(landscape.movers))
        self._jumping_blocks = block_edges(game.rounds, 1 if game.schedule == "constant" else max(blocks, 1))
        self._stage = f"Searching {'biases ' * landscape.is_biased}for {group_label(game, landscape.members)}"

    def run(self, given: list[Array]) -> Array:
        """The ``given`` plans count as the best of those screened."""
        landscape, effort = self._landscape, self._effort
        steps = effort.starts + 2
        announce(self._stage, 0, steps)
        screened = [*(plan for plan in given if not np.array_equal(plan, landscape.home)), *self._screen()]
        starts = [landscape.home, *screened[: effort.starts - 1]]
        summits = []
        for done, start in enumerate(starts, start=1):
            announce(self._stage, done, steps)
            summits.append(self._explore(start))
        announce(self._stage, steps - 1, steps)
        rivals = self._ranked([*summits, *self._slid(summits), *screened[:2]], effort.fine)
        polished = [self._climb(plan, effort.fine) for plan in rivals[: 1 + effort.starts // 4]]
        if landscape.game.schedule != "constant":
            polished += [landscape.legal(_smoothed(plan)) for plan in polished[:1]]
        if landscape.is_biased:
            # A bias has many entries to fit to the noise of its sample, so part of the way may be better.
            polished += [(plan + start) / 2 for plan in polished[:1] for start in starts[:2]]
        finalists = self._ranked([*polished, *rivals[:2], *screened[:1]], effort.final, above=0.0)
        announce(self._stage, steps, steps)
        return finalists[0] if finalists else landscape.incumbent

    def _screen(self) -> list[Array]:
        """The best plan of each family, and after those the best that is far from it."""
        landscape = self._landscape
        leaders, runners_up = [], []
        most = self._effort.candidates
        for plans in [simple_biases(landscape)] if landscape.is_biased else families(landscape, most).values():
            gains = landscape.gains(plans, self._effort.coarse)
            order = np.argsort(-gains, kind="stable")[: np.count_nonzero(np.isfinite(gains))]
            if not len(order):
                continue
            leaders.append((gains[order[0]], plans[order[0]]))
            # Plans near the leader share its summit.
            reach = np.abs(plans[order] - plans[order[0]]).max(axis=(1, 2, 3))
            far = order[reach > np.abs(plans[order[0]]).max()]
            runners_up += [(gains[index], plans[index]) for index in far[:1]]
        return [plan for group in (leaders, runners_up) for _, plan in sorted(group, key=lambda pair: -pair[0])]

    def _climb(self, plan: Array, sample: Sample) -> Array:
        return climb(self._landscape, plan, self._climbing_blocks, self._kept[sample], self._effort.iterations)

    def _explore(self, plan: Array) -> Array:
        landscape, coarse = self._landscape, self._effort.coarse
        plan = self._climb(plan, coarse)
        for _ in range(min(self._effort.starts - 1, _MOST_JUMPS)):
            landed = jump(landscape, plan, self._jumping_blocks, coarse, stride=1.0)
            if landed is None:
                break
            plan = self._climb(landed, coarse)
        for stride in () if landscape.sampler.has_adjoint else _SHORT_STRIDES[: self._effort.starts - 1]:
            landed = jump(landscape, plan, self._jumping_blocks, coarse, stride)
            plan = plan if landed is None else landed
        return plan

    def _slid(self, summits: list[Array]) -> list[Array]:
        """From the best summit that changes sign, the summits that do so some rounds earlier or later."""
        if self._landscape.is_biased:
            return []
        changing = [plan for plan in summits if any(own.min() < 0 < own.max() for own in plan[:, SCALING])]
        rounds = np.arange(self._landscape.game.rounds)
        return [
            self._climb(plan[..., np.clip(rounds + shift, 0, rounds[-1])], self._effort.coarse)
            for plan in self._ranked(changing, self._effort.coarse)[:1]
            for shift in _SHIFTS[: self._effort.starts]
        ]

    def _ranked(self, plans: list[Array], sample: Sample, above: float = -np.inf) -> list[Array]:
        """The distinct plans that gain more than ``above``, best first."""
        distinct = list({plan.tobytes(): plan for plan in plans}.values())
        if not distinct:
            return []
        gains = self._landscape.gains(np.array(distinct), sample)
        return [distinct[index] for index in np.argsort(-gains, kind="stable") if gains[index] > above]
