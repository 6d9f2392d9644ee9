"""Further starts for the ascent, for a bracket whose first witness may be only a local best."""

import numpy as np

from gametools.base.arrays import Array, Mask
from gametools.checking.exact.ascent import ascend, with_jitter
from gametools.checking.exact.bracket import Bracket, sure_gains
from gametools.checking.exact.certificates import ascend_and_certify
from gametools.checking.exact.semidefinite import RelaxedStrategy
from gametools.engines.exact.algebra import batches, take_rows
from gametools.engines.exact.play import Baseline
from gametools.proofs.limits import Limits

_RANDOM_STARTS = 8
_HELD_SWEEPS, _ROUGH_SWEEPS = 3, 12
_FINALISTS, _PROMISING = 3, 8
_LARGE = 20_000
_POLISH = 1e-9
"""A witness that gains no more than this share more is the same one, and would fail the same certificate."""


def overshoot(baseline: Baseline) -> Array:
    """Per round, about the scaling that throws the model past the client's optimum, which reverses its gradient."""
    form = baseline.form
    response = (form.gradient @ form.leverage)[:, 0]
    strength = np.linalg.matrix_norm(response, ord=2).max(axis=-1) * np.ones(form.rounds)
    return 1 / np.maximum(np.where(strength > 0, strength, strength.max()), 1e-50)


def _patterns(baseline: Baseline, limits: Limits, witness: Array) -> tuple[Array, Mask]:
    """Starts (T, count), and the rounds of each that the first sweeps must leave as they are."""
    base, rounds, far = baseline.form.base[:, 0, 0], baseline.form.rounds, overshoot(baseline)
    times, low, high = np.arange(rounds), limits.low.min(), limits.high.max()
    cuts = sorted({0, rounds // 4, rounds // 2, max(rounds - 8, 0), max(rounds - 3, 0), max(rounds - 2, 0)})
    starts = [np.where(times == cut, size * far, base) for cut in cuts for size in [2.0, 8.0] + [-2.0] * int(low < 0)]
    if np.isinf(high - low):
        starts += [np.where(times == cut, 1e3 * far, base) for cut in cuts[:2]]
    for end in {max(low, -1.0), min(high, 10.0)} - {1.0}:
        starts += [np.where(window, end, base) for cut in cuts for window in (times >= cut, times <= cut)]
    random = np.random.default_rng(0)
    for _ in range(_RANDOM_STARTS):
        picked = random.random(rounds) < min(0.5, 4 / rounds)
        starts.append(np.where(picked, far * random.lognormal(0, 1, rounds), witness))
        if low < 1:
            starts.append(np.where(random.random(rounds) < 0.3, -witness, witness))
    distinct = np.unique(limits.nearest(np.transpose(starts)), axis=1)
    return distinct, (distinct != base[:, None]) & (distinct != witness[:, None])


def _climb(baseline: Baseline, limits: Limits, starts: Array, held: Mask | None = None) -> Array:
    """A rough ascent of one row from each start. In a large game, only the most promising go all the way."""
    form = with_jitter(baseline)

    def ascended(scalings: Array, allowed: Limits, sweeps: int) -> Array:
        parts = batches(scalings.shape[1], form.entries)
        return np.hstack([ascend(form, take_rows(allowed, part), scalings[:, part], sweeps) for part in parts])

    if held is not None:
        low, high = (np.where(held, starts, end) for end in (limits.low, limits.high))
        starts = ascended(starts, Limits(low, high, limits.gap * ~held), _HELD_SWEEPS)
    if form.entries > _LARGE:
        starts = _best_columns(baseline, ascended(starts, limits, 1), _PROMISING)
    return ascended(starts, limits, _ROUGH_SWEEPS)


def _best_columns(baseline: Baseline, candidates: Array, count: int) -> Array:
    return candidates[:, np.argsort(-sure_gains(baseline, candidates))[:count]]


def restart(bracket: Bracket, *, prove: bool = True) -> None:
    """From patterns that the first ascent seldom reaches: lone large lies, long ones and flipped signs."""
    baseline, limits = bracket.problem.baseline, bracket.problem.limits
    starts, held = _patterns(baseline, limits, bracket.scalings)
    climbed = _climb(baseline, limits, starts, held)
    # Under huge payments rounding hides a sign flip from the ascent, though not from the gain's sum.
    # And the jitter hides a real gain that needs an enormous scaling of a faint gradient.
    unjittered = ascend(baseline.form, limits, bracket.scalings[:, None], _HELD_SWEEPS)
    _ascend_from_the_best(bracket, np.hstack([climbed, starts, unjittered]), prove=prove)


def restart_from(bracket: Bracket, relaxed: RelaxedStrategy) -> None:
    """From the mean scalings of the multiplier bound's relaxed strategy, and from draws around them."""
    baseline, limits, witness = bracket.problem.baseline, bracket.problem.limits, bracket.scalings[:, None]
    draws = np.random.default_rng(0).normal(size=(len(witness), _RANDOM_STARTS)) * (np.arange(_RANDOM_STARTS) > 0)
    drawn = witness + relaxed.changes[:, None] + relaxed.spreads[:, None] * draws
    starts = limits.nearest(np.where(np.isfinite(drawn), drawn, witness))
    _ascend_from_the_best(bracket, _climb(baseline, limits, starts), prove=True)


def _ascend_from_the_best(bracket: Bracket, candidates: Array, *, prove: bool) -> None:
    """With ``prove``, a new witness gets a new certificate."""
    baseline, before = bracket.problem.baseline, bracket.gain
    finalists = _best_columns(baseline, candidates, _FINALISTS)
    bracket.offer_scalings(finalists[:, 0])
    ascend_and_certify([bracket] * finalists.shape[1], baseline, finalists, prove=False)
    if prove and bracket.gain - before > _POLISH * abs(before):
        ascend_and_certify([bracket], baseline, bracket.scalings[:, None], prove=True)
