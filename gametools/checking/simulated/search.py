"""Each client's or coalition's best deviation on the simulator.

A short search climbs from the truth on a coarse sample, screens simple plans for a better start, and polishes its
summit on a fine sample. That settles most verdicts. The whole search does more:

1. Screen simple plans on a coarse sample.
2. From the incumbent and the best plan of each kind, climb and jump in turn.
3. Polish the best of these on a fine sample.
4. Choose among all the finalists on seeds that none was fitted to.

Either is done for scalings first. Where more is allowed, it is done again with biases, from the best scalings too.
Under an aggregator that may jump, `gradient_free` follows.
The plan that wins is measured on seeds that the search never saw.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gametools.base.arrays import Array
from gametools.base.errors import require_at_most
from gametools.base.progress import Meter, on_progress
from gametools.checking.response import NO_SAMPLED_CHANGE, BestResponses, response_of
from gametools.checking.simulated.budget import SimulationBudget
from gametools.checking.simulated.climbing import climb, with_margin
from gametools.checking.simulated.description import notes_on, what_was_searched
from gametools.checking.simulated.gradient_free import may_jump, without_gradient
from gametools.checking.simulated.landscape import Landscape, stages
from gametools.checking.simulated.moves import MOVES_PER_BLOCK, block_edges, families, jump, simple_biases
from gametools.engines.interface import Comparison, Engine, Outcome
from gametools.engines.simulation.draws import Sample, may_be_random
from gametools.engines.simulation.engine import MAX_WORK, Simulator, group_label
from gametools.engines.simulation.measuring import SampledComparison
from gametools.engines.simulation.openings import Openings
from gametools.engines.simulation.plays import BIAS, EXPECTED, SCALING, Plays
from gametools.engines.simulation.sampler import map_chunks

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
        Search from few starts. In a smooth game that usually finds the best lie, and in others only plain ones.
    """
    assert isinstance(engine, Simulator)
    scalings = engine.game.played(profile)
    openings = Openings(engine.proposer, scalings)
    landscapes = [
        Landscape(engine.proposer, tuple(np.atleast_1d(group).tolist()), scalings, None, short, openings)
        for group in groups
    ]
    _require_bounded_search(landscapes)
    # The truth has passed a trial already, and is run in full beside the lies.
    outcomes = None if np.all(scalings == 1) else _outcomes(engine, landscapes)
    if outcomes and any(outcome.diverged for outcome in outcomes):  # no gain can be measured from there
        found = [(landscape, landscape.incumbent) for landscape in landscapes]
    else:
        found = _best_plans(engine, landscapes)
    measured, responses = _measured(engine, found), []
    for (searched, _), (plan, comparison), outcome in zip(
        found, measured, outcomes or _outcomes(engine, landscapes), strict=True
    ):
        witness = searched.strategy(plan)
        response = response_of(engine.game, searched.members, outcome.utilities, witness, comparison, None)
        responses.append(replace(response, at_search_limit=searched.is_at_limit(plan)))
    notes = notes_on(engine, scalings, outcome if responses else engine.outcome(scalings))
    is_steered = any(
        engine.sample_for(scalings, Plays.of_strategy(scalings, each.client, each.witness, after_profile=False)).tilt
        for each in responses
    )
    return BestResponses(tuple(responses), what_was_searched(landscapes, is_steered), notes)


def _outcomes(engine: Simulator, landscapes: list[Landscape]) -> list[Outcome]:
    """The profile's worth as each group sees it. Only a prior makes their views differ."""
    if not engine.game.prior_std:
        return [engine.outcome(each.profile) for each in landscapes[:1]] * len(landscapes)
    return [engine.outcome(each.profile, (each.members[0], each.strategy(each.incumbent))) for each in landscapes]


def _best_plans(engine: Simulator, landscapes: list[Landscape]) -> list[tuple[Landscape, Array]]:
    """Each group's search takes a thread. A lone one shares its replicates among them instead."""
    kept: dict[Sample, Sample] = {}
    sought = group_label(engine.game, landscapes[0].members) if len(landscapes) == 1 else "lies"
    meter = Meter(f"Searching for {sought}", len(landscapes))

    def search(landscape: Landscape) -> tuple[Landscape, Array]:
        with on_progress(None), meter.part(sum(SimulationBudget.of(stage).usual_work for stage in stages(landscape))):
            return _best_plan(engine, landscape, kept)

    threaded = len(landscapes) > 1 and engine.is_costly and not engine.training.has_plugins
    return list(map_chunks(search, landscapes, threaded))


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


def _measured(engine: Simulator, found: list[tuple[Landscape, Array]]) -> list[tuple[Array, Comparison]]:
    """Each plan and its worth, or the incumbent where the plan is shown to be no better."""

    def compare(plans: dict[int, Array]) -> Iterator[tuple[int, SampledComparison]]:
        deviations = [(found[at][0].members[0], found[at][0].strategy(plan)) for at, plan in plans.items()]
        return zip(plans, engine.compare_all(deviations, profile, statements=len(found)), strict=True)

    profile = found[0][0].profile if found else None
    lies = {at: plan for at, (landscape, plan) in enumerate(found) if not np.array_equal(plan, landscape.incumbent)}
    measured: dict[int, tuple[Array, Comparison]] = {}
    for at, comparison in compare(lies):
        # Judged by its own interval, so that the witness does not depend on who else is asked for.
        most = comparison.estimate.interval(engine.game.simulation.confidence)[1]
        if comparison.diverged or (most if math.isfinite(most) else comparison.gain) > comparison.tolerance:
            measured[at] = lies[at], comparison
    staying = {at: landscape.incumbent for at, (landscape, _) in enumerate(found) if at not in measured}
    if np.all(profile == 1):
        measured |= {at: (plan, NO_SAMPLED_CHANGE) for at, plan in staying.items()}
    else:
        measured |= {at: (staying[at], replace(each, gain=0.0, reward_gain=0.0)) for at, each in compare(staying)}
    return [measured[at] for at in range(len(found))]


def _best_plan(engine: Simulator, landscape: Landscape, kept: dict[Sample, Sample]) -> tuple[Landscape, Array]:
    """A landscape and a plan in it: the incumbent, unless one gains more on the search's seeds without diverging."""
    budget = _budget_for(engine, landscape, kept)
    plan = _Search(landscape, budget).run([])
    if (wider := stages(landscape)[-1]) is not landscape:
        budget = _budget_for(engine, wider, kept)
        landscape = replace(wider, bias_limit=_bias_limit(wider, budget.coarse))
        plan = _Search(landscape, budget).run([_widened(landscape, plan, budget.fine)])
    return landscape, without_gradient(landscape, budget, plan) if may_jump(landscape.game) else plan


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


def _budget_for(engine: Simulator, landscape: Landscape, kept: dict[Sample, Sample]) -> SimulationBudget:
    """Plans keep well clear of diverging, unless the incumbent itself does not. Equal samples share their draws."""
    tilt = engine.tilt_for(landscape.members)

    def budget_with(**changes: Any) -> SimulationBudget:
        def shared(sample: Sample) -> Sample:
            sample = replace(sample, tilt=tilt, kept={}, **changes)
            return kept.setdefault(sample, sample) if tilt in (None, engine.training.tilt) else sample

        return SimulationBudget.of(landscape).with_samples(shared)

    budget, last = budget_with(), landscape.game.rounds - 1
    is_clear = np.isfinite(landscape.slopes(landscape.incumbent, budget.coarse, backward=False, since=last).reward)
    return budget if is_clear else budget_with(caution=1.0)


def _smoothed(plan: Array) -> Array:
    """A moving average over the rounds."""
    ends = np.pad(plan, ((0, 0), (0, 0), (_SMOOTHING_REACH,) * 2), mode="symmetric")
    return sliding_window_view(ends, 2 * _SMOOTHING_REACH + 1, axis=-1).mean(axis=-1)


class _Search:
    def __init__(self, landscape: Landscape, budget: SimulationBudget) -> None:
        self._landscape, self._budget = landscape, budget
        game = landscape.game
        self._climbing_blocks = block_edges(game.rounds, budget.blocks)
        blocks = budget.candidates // (2 * MOVES_PER_BLOCK * len(landscape.movers))
        self._jumping_blocks = block_edges(game.rounds, 1 if game.lies.is_constant else max(blocks, 1))

    def run(self, given: list[Array]) -> Array:
        """The ``given`` plans count as the best of those screened."""
        landscape, budget = self._landscape, self._budget
        if landscape.is_search_short and landscape.sampler.is_smooth:
            return self._run_short(given)
        screened = [*(plan for plan in given if not np.array_equal(plan, landscape.home)), *self._screen()]
        starts = [landscape.home, *screened[: budget.starts - 1]]
        summits = [self._explore(start) for start in starts]
        shortlist = self._ranked([*summits, *self._slid(summits), *screened[:2]], budget.fine)
        polished = [self._climb(plan, budget.fine) for plan in shortlist[: 1 + budget.starts // 4]]
        polished += [each for plan in polished[:1] for each in self._less_fitted(plan, starts[:2])]
        finalists = self._ranked([*polished, *shortlist[:2], *screened[:1]], budget.final, above=0.0)
        return finalists[0] if finalists else landscape.incumbent

    def _run_short(self, given: list[Array]) -> Array:
        """One climb from the truth, or from what is ``given``, and more only where a screened plan promises more."""
        landscape, budget, edges = self._landscape, self._budget, self._climbing_blocks
        start = [*given, landscape.home][0]
        summit, gain, onward = climb(landscape, start, edges, budget.coarse, budget)
        screened = self._screen()
        # Each pattern of signs has a summit of its own, which may be the highest though its start is not.
        if landscape.actions.low < 0 and not budget.is_costly:
            summits = [summit, *(self._climb(plan, budget.coarse) for plan in screened[:3])]
            summit = self._jumped(self._best_of(summits, budget.coarse), _MOST_JUMPS)
        elif (rival := self._best_of([summit, *screened[:1]], budget.screening)) is not summit:
            summit = self._best_of([summit, self._climb(rival, budget.coarse)], budget.coarse)
        finalists = [summit, *onward]
        if may_be_random(landscape.game) and not np.array_equal(summit, landscape.incumbent):
            since = with_margin(landscape.departure(summit), landscape.game.rounds)
            polished, _, onward = climb(landscape, summit, edges, budget.fine, budget, since=since, gained=gain)
            finalists = [polished, *onward, *self._less_fitted([*onward, polished][0], [start]), *given]
        return [*self._ranked(finalists, budget.final, above=0.0), landscape.incumbent][0]

    def _less_fitted(self, plan: Array, starts: list[Array]) -> list[Array]:
        """Plans that undo some of what a climb has fitted to the noise of its sample."""
        landscape = self._landscape
        smoothed = [] if landscape.game.lies.is_constant else [landscape.legal(_smoothed(plan))]
        # A bias has so many entries that part of the way may be better.
        return smoothed + [(plan + start) / 2 for start in starts if landscape.is_biased]

    def _screen(self) -> list[Array]:
        """The best plan of each family, and after those the best that is far from it."""
        landscape = self._landscape
        leaders, runners_up = [], []
        most = self._budget.candidates
        for plans in [simple_biases(landscape)] if landscape.is_biased else families(landscape, most).values():
            gains = landscape.gains(plans, self._budget.screening)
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
        return climb(self._landscape, plan, self._climbing_blocks, sample, self._budget).plan

    def _jumped(self, summit: Array, most: int) -> Array:
        """Jump and climb in turn, while a jump gains."""
        for _ in range(most):
            landed = jump(self._landscape, summit, self._jumping_blocks, self._budget.coarse, stride=1.0)
            if landed is None:
                break
            summit = self._climb(landed, self._budget.coarse)
        return summit

    def _explore(self, plan: Array) -> Array:
        landscape, coarse = self._landscape, self._budget.coarse
        plan = self._jumped(self._climb(plan, coarse), min(self._budget.starts - 1, _MOST_JUMPS))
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

    def _best_of(self, plans: list[Array], sample: Sample) -> Array:
        return [*self._ranked(plans, sample), plans[0]][0]

    def _ranked(self, plans: list[Array], sample: Sample, above: float = -np.inf) -> list[Array]:
        """The distinct plans that gain more than ``above``, best first."""
        distinct = list({plan.tobytes(): plan for plan in plans}.values())
        if not distinct:
            return []
        gains = self._landscape.gains(np.array(distinct), sample)
        return [distinct[index] for index in np.argsort(-gains, kind="stable") if gains[index] > above]
