"""Each client's or coalition's best deviation on the simulator.

1. Screen simple plans on a coarse sample.
2. From the incumbent and the best plan of each kind, climb and jump in turn.
3. Polish the best of these on a fine sample.
4. Choose among all the finalists on seeds that none was fitted to.

That is done for scalings first. Where more is allowed, it is done again with biases, from the best scalings too.
The plan that wins is measured on seeds that the search never saw.
"""

import dataclasses
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gametools.base.arrays import Array
from gametools.base.errors import require_at_most
from gametools.base.progress import announce
from gametools.checking.response import NO_SAMPLED_CHANGE, BestResponses, response_of
from gametools.checking.simulated.budget import SimulationBudget
from gametools.checking.simulated.climbing import climb
from gametools.checking.simulated.description import notes_on, what_was_searched
from gametools.checking.simulated.landscape import Landscape, stages
from gametools.checking.simulated.moves import MOVES_PER_BLOCK, block_edges, families, jump, simple_biases
from gametools.engines.interface import Comparison, Engine
from gametools.engines.simulation.draws import Sample
from gametools.engines.simulation.engine import MAX_WORK, Simulator, group_label
from gametools.engines.simulation.plays import BIAS, EXPECTED, SCALING
from gametools.engines.simulation.sampler import threads_taken_from_blas

_MOST_JUMPS = 4
_SHIFTS = (-1, 1, -2, 2, -4, 4)
_SMOOTHING_REACH = 2
_SHORT_STRIDES = (0.3, 0.1, 0.03)
"""Where there is no adjoint, the gain may have steps that finite differences miss."""


def simulated_responses(
    engine: Engine, groups: Sequence[int | tuple[int, ...]], profile: Array | None = None, *, short: bool = False
) -> BestResponses:
    """Search for each group's best deviation from its rows of ``profile``, and measure it.

    Parameters
    ----------
    engine
        A ``Simulator``.
    groups
        Clients, or the members of coalitions. Their intervals hold all at once; nothing else depends on who is listed.
    profile
        Everyone's scalings, (N, T); truthful by default.
    short
        Search from few starts and for few steps, which finds plain lies but not the best.
    """
    assert isinstance(engine, Simulator)
    scalings = engine.game.played(profile)
    landscapes = [Landscape(engine.sampler, tuple(np.atleast_1d(group).tolist()), scalings, short) for group in groups]
    _require_bounded_search(landscapes)
    outcome, responses = None, []
    for landscape in landscapes:
        members, client = landscape.members, landscape.members[0]
        if outcome is None or engine.game.prior_std:
            outcome = engine.outcome(scalings, (client, landscape.strategy(landscape.incumbent)))
        # A gain cannot be measured from a profile that diverges.
        searched, plan = (landscape, landscape.incumbent) if outcome.diverged else best_plan(landscape)
        plan, comparison = _measured(engine, searched, plan, len(groups))
        response = response_of(engine.game, members, outcome.utilities, searched.strategy(plan), comparison, None)
        responses.append(dataclasses.replace(response, at_search_limit=searched.is_at_limit(plan)))
    notes = notes_on(engine, scalings, outcome or engine.outcome(scalings))
    return BestResponses(tuple(responses), what_was_searched(landscapes), notes)


def _require_bounded_search(landscapes: list[Landscape]) -> None:
    work = 0.0
    for size, count in Counter(len(landscape.members) for landscape in landscapes).items():
        sample = next(landscape for landscape in landscapes if len(landscape.members) == size)
        work += count * sum(SimulationBudget.of(stage).work for stage in stages(sample))
    require_at_most(
        work,
        MAX_WORK,
        "The work of the search, in numbers touched,",
        "Check one client with --client, or lower simulation.replicates or protocol.rounds.",
    )


def _measured(engine: Simulator, landscape: Landscape, plan: Array, statements: int) -> tuple[Array, Comparison]:
    """The plan and its worth, or the incumbent if the plan is shown to be no better."""
    client, profile, incumbent = landscape.members[0], landscape.profile, landscape.incumbent
    if not np.array_equal(plan, incumbent):
        comparison = engine.compare(client, landscape.strategy(plan), profile, statements=statements)
        # Judged by its own interval, so that the witness does not depend on who else is asked for.
        most = comparison.estimate.interval(engine.game.simulation.confidence)[1]
        if comparison.diverged or (most if math.isfinite(most) else comparison.gain) > comparison.tolerance:
            return plan, comparison
    if np.all(profile == 1):
        return incumbent, NO_SAMPLED_CHANGE
    staying = engine.compare(client, landscape.strategy(incumbent), profile, statements=statements)
    return incumbent, dataclasses.replace(staying, gain=0.0, reward_gain=0.0)


def best_plan(landscape: Landscape) -> tuple[Landscape, Array]:
    """A landscape and a plan in it: the incumbent, unless one gains more on the search's seeds without diverging."""
    with np.errstate(all="ignore"), threads_taken_from_blas():
        plan = _Search(landscape, _budget_for(landscape)).run([])
        if (wider := stages(landscape)[-1]) is landscape:
            return landscape, plan
        budget = _budget_for(wider)
        wider = replace(wider, bias_limit=_bias_limit(wider, budget.coarse))
        return wider, _Search(wider, budget).run([_widened(wider, plan, budget.fine)])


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


def _budget_for(landscape: Landscape) -> SimulationBudget:
    """Plans keep well clear of diverging, unless the incumbent itself does not."""
    budget = SimulationBudget.of(landscape)
    if (tilt := landscape.sampler.training.tilt) is not None:
        budget = budget.with_samples(tilt=tilt.towards(landscape.members))
    if np.isfinite(landscape.slopes(landscape.incumbent, budget.coarse, backward=False).reward):
        return budget
    return budget.with_samples(caution=1.0)


def _smoothed(plan: Array) -> Array:
    """A moving average, which undoes some of what a climb has fitted to the noise of its sample."""
    ends = np.pad(plan, ((0, 0), (0, 0), (_SMOOTHING_REACH,) * 2), mode="symmetric")
    return sliding_window_view(ends, 2 * _SMOOTHING_REACH + 1, axis=-1).mean(axis=-1)


class _Search:
    def __init__(self, landscape: Landscape, budget: SimulationBudget) -> None:
        self._landscape, self._budget = landscape, budget
        self._kept = {sample: replace(sample, kept={}) for sample in (budget.coarse, budget.fine)}
        game = landscape.game
        self._climbing_blocks = block_edges(game.rounds, budget.blocks)
        blocks = budget.candidates // (2 * MOVES_PER_BLOCK * len(landscape.movers))
        self._jumping_blocks = block_edges(game.rounds, 1 if game.lies.is_constant else max(blocks, 1))
        self._stage = f"Searching {'biases ' * landscape.is_biased}for {group_label(game, landscape.members)}"

    def run(self, given: list[Array]) -> Array:
        """The ``given`` plans count as the best of those screened."""
        landscape, budget = self._landscape, self._budget
        steps = budget.starts + 2
        announce(self._stage, 0, steps)
        screened = [*(plan for plan in given if not np.array_equal(plan, landscape.home)), *self._screen()]
        starts = [landscape.home, *screened[: budget.starts - 1]]
        summits = []
        for done, start in enumerate(starts, start=1):
            announce(self._stage, done, steps)
            summits.append(self._explore(start))
        announce(self._stage, steps - 1, steps)
        shortlist = self._ranked([*summits, *self._slid(summits), *screened[:2]], budget.fine)
        polished = [self._climb(plan, budget.fine) for plan in shortlist[: 1 + budget.starts // 4]]
        if not landscape.game.lies.is_constant:
            polished += [landscape.legal(_smoothed(plan)) for plan in polished[:1]]
        if landscape.is_biased:
            # A bias has many entries to fit to the noise of its sample, so part of the way may be better.
            polished += [(plan + start) / 2 for plan in polished[:1] for start in starts[:2]]
        finalists = self._ranked([*polished, *shortlist[:2], *screened[:1]], budget.final, above=0.0)
        announce(self._stage, steps, steps)
        return finalists[0] if finalists else landscape.incumbent

    def _screen(self) -> list[Array]:
        """The best plan of each family, and after those the best that is far from it."""
        landscape = self._landscape
        leaders, runners_up = [], []
        most = self._budget.candidates
        for plans in [simple_biases(landscape)] if landscape.is_biased else families(landscape, most).values():
            gains = landscape.gains(plans, self._budget.coarse)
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
        return climb(self._landscape, plan, self._climbing_blocks, self._kept[sample], self._budget.iterations)

    def _explore(self, plan: Array) -> Array:
        landscape, coarse = self._landscape, self._budget.coarse
        plan = self._climb(plan, coarse)
        for _ in range(min(self._budget.starts - 1, _MOST_JUMPS)):
            landed = jump(landscape, plan, self._jumping_blocks, coarse, stride=1.0)
            if landed is None:
                break
            plan = self._climb(landed, coarse)
        for stride in () if landscape.sampler.has_adjoint else _SHORT_STRIDES[: self._budget.starts - 1]:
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
            self._climb(plan[..., np.clip(rounds + shift, 0, rounds[-1])], self._budget.coarse)
            for plan in self._ranked(changing, self._budget.coarse)[:1]
            for shift in _SHIFTS[: self._budget.starts]
        ]

    def _ranked(self, plans: list[Array], sample: Sample, above: float = -np.inf) -> list[Array]:
        """The distinct plans that gain more than ``above``, best first."""
        distinct = list({plan.tobytes(): plan for plan in plans}.values())
        if not distinct:
            return []
        gains = self._landscape.gains(np.array(distinct), sample)
        return [distinct[index] for index in np.argsort(-gains, kind="stable") if gains[index] > above]
