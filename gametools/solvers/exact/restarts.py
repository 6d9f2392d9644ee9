"""Further starts for the ascent, for a client whose first witness may be only a local best."""

import dataclasses

import numpy as np

from gametools.base.arrays import Array, Mask
from gametools.engines.exact.baseline import Baseline, Play
from gametools.engines.exact.batches import batches, take_rows
from gametools.engines.exact.recursions import Advantage, Prospects, advantage_of
from gametools.game.actions import ActionSet
from gametools.solvers.exact.ascent import ascend, sweep, with_jitter
from gametools.solvers.exact.bracket import repeated
from gametools.solvers.exact.relaxation import Relaxation
from gametools.solvers.exact.semidefinite import Proposal

_RANDOM_STARTS = 8
_HELD_SWEEPS, _ROUGH_SWEEPS = 3, 12
_EXTRA_NOISE = (1.0, 1e-2, 1e-4)


def _patterns(baseline: Baseline, actions: ActionSet, witness: Array) -> tuple[Array, Mask]:
    """Starts (T, count), and the rounds of each that the first sweeps must leave as they are."""
    view, rounds = baseline.view, baseline.view.rounds
    base, times = view.base[:, 0], np.arange(rounds)
    # Scalings near this one throw the model past the client's optimum, which reverses its gradient.
    overshoot = 1 / (view.rates[:, 0] * baseline.sizes.curvature[0, 0] + 1e-300)
    overshoot = np.minimum(overshoot, 1e100)
    cuts = sorted({0, rounds // 4, rounds // 2, max(rounds - 8, 0), max(rounds - 3, 0), max(rounds - 2, 0)})
    sizes = [2.0, 8.0] + [-2.0] * (actions.low < 0)
    starts = [np.where(times == cut, size * overshoot, base) for cut in cuts for size in sizes]
    if not actions.is_bounded:
        starts += [np.where(times == cut, 1e3 * overshoot, base) for cut in cuts[:2]]
    for end in {max(actions.low, -1.0), min(actions.high, 10.0)} - {1.0}:
        starts += [np.where(window, end, base) for cut in cuts for window in (times >= cut, times <= cut)]
    random = np.random.default_rng(0)
    for _ in range(_RANDOM_STARTS):
        picked = random.random(rounds) < min(0.5, 4 / rounds)
        starts.append(np.where(picked, overshoot * random.lognormal(0, 1, rounds), witness))
        if actions.low < 1:
            starts.append(np.where(random.random(rounds) < 0.3, -witness, witness))
    distinct = np.unique(actions.nearest(np.array(starts)), axis=0).T
    return distinct, (distinct != base[:, None]) & (distinct != witness[:, None])


def _through_fading_noise(baseline: Baseline, actions: ActionSet) -> Array:
    """Noise smooths the gain, so follow its best response as the noise is turned down."""
    view, scalings = baseline.view, baseline.view.base
    variance = np.max(view.gradient**2)
    for share in _EXTRA_NOISE:
        noisier = dataclasses.replace(view, noise=view.noise + share * variance)
        scalings = ascend(noisier, actions, scalings, _HELD_SWEEPS + 1)
    return scalings


def climb(baseline: Baseline, actions: ActionSet, starts: Array, held: Mask | None = None) -> Array:
    """A rough ascent of one client from each start."""
    reached = np.empty_like(starts)
    view = with_jitter(baseline.view, baseline.sizes)
    for batch in batches(starts.shape[1], baseline.of_reward.curvature.size):
        copies, scalings = take_rows(view, np.zeros_like(batch)), starts[:, batch]
        if held is not None:
            scalings = ascend(copies, actions, scalings, _HELD_SWEEPS, held[:, batch])
        reached[:, batch] = ascend(copies, actions, scalings, _ROUGH_SWEEPS)
    return reached


def restart(baseline: Baseline, actions: ActionSet, witness: Array) -> Array:
    starts, held = _patterns(baseline, actions, witness)
    smooth = _through_fading_noise(baseline, actions)
    climbed = climb(baseline, actions, np.hstack([starts, smooth]), np.pad(held, ((0, 0), (0, 1))))
    # Under huge payments rounding hides a sign flip from the ascent, though not from the gain's sum.
    # And the jitter hides a real gain that needs an enormous scaling of a faint gradient.
    return np.hstack([climbed, starts, ascend(baseline.view, actions, witness[:, None], _HELD_SWEEPS)])


def relaxed_advantage(play: Play, relaxation: Relaxation, value: Array) -> Advantage:
    """The advantage over ``play`` if the rest of the game were worth a part's Π more."""
    view, size, unit = play.view, play.view.dimension, relaxation.position_unit
    curvature = value[1:, None, :size, :size] / unit / unit
    if view.algebra.axes == 1:
        curvature = np.diagonal(curvature, axis1=-2, axis2=-1)
    slope = value[1:, None, :size, size] / unit if value.shape[-1] > size else 0
    slope = slope - view.algebra.apply(curvature, play.moments.mean[1:])
    return advantage_of(
        view, play.scalings, Prospects(play.prospects.curvature + curvature, play.prospects.slope + slope)
    )


def near_relaxed_strategy(
    play: Play, actions: ActionSet, relaxation: Relaxation, proposal: Proposal, values: list[Array]
) -> Array:
    """Legal starts: the relaxed strategy's mean scalings, draws around them, and greedy play against Π."""
    main, moments = relaxation.parts[0], proposal.occupancy
    controls = moments[:, main.states :]
    square = np.einsum("tij,tjk,tik->t", main.gradient, moments, main.gradient) + 1e-300
    change = np.einsum("tij,tij->t", controls, main.gradient) / square
    variance = np.trace(controls[:, :, main.states :], axis1=1, axis2=2) / square - change**2
    draws = np.random.default_rng(0).normal(size=(len(change), _RANDOM_STARTS))
    draws[:, 0] = 0
    drawn = play.scalings + change[:, None] + np.sqrt(np.abs(variance))[:, None] * draws
    for_mean, for_spread = (relaxed_advantage(play, relaxation, value) for value in (values[0], values[-1]))
    starts = actions.nearest(np.hstack([drawn, sweep(for_mean, for_spread, actions)[0]]))
    return np.where(np.isfinite(starts), starts, play.scalings)


def best_columns(baseline: Baseline, candidates: Array, count: int) -> Array:
    """The ``count`` strategies of one client that gain most."""
    gains = np.empty(candidates.shape[1])
    for batch in batches(len(gains), baseline.of_reward.curvature.size):
        copies = repeated(baseline, len(batch))
        play = Play(copies.view, candidates[:, batch])
        gains[batch] = copies.gains(play) - 2 * copies.tolerances(play)
    return candidates[:, np.argsort(-np.nan_to_num(gains, nan=-np.inf))[:count]]
