"""Further starts for the ascent, for a bracket whose first witness may be only a local best."""

import numpy as np

from gametools.base.arrays import Array, Mask
from gametools.checking.exact.ascent import ascend, with_jitter, with_noise
from gametools.checking.exact.bracket import Bracket, sure_gains
from gametools.checking.exact.open_loop import settle
from gametools.engines.exact.algebra import batches, take_rows
from gametools.engines.exact.play import Baseline
from gametools.proofs.limits import Limits

_RANDOM_STARTS = 8
_HELD_SWEEPS, _ROUGH_SWEEPS = 3, 12
_EXTRA_NOISE = (1.0, 1e-2, 1e-4)
_FINALISTS, _PROMISING = 3, 8
_LARGE = 20_000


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


def _through_fading_noise(baseline: Baseline, limits: Limits) -> Array:
    """Noise smooths the gain, so follow its best response as the noise is turned down."""
    gradient, scalings = baseline.staying().gradient, limits.nearest(baseline.form.base[..., 0])
    for share in _EXTRA_NOISE:
        noisier = with_noise(baseline.form, share * np.max(gradient**2) * np.ones((1, 1)))
        scalings = ascend(noisier, limits, scalings, _HELD_SWEEPS + 1)
    return scalings


def climb(baseline: Baseline, limits: Limits, starts: Array, held: Mask | None = None) -> Array:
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


def settle_best_of(bracket: Bracket, candidates: Array, *, prove: bool = True) -> None:
    baseline = bracket.problem.baseline
    finalists, before = _best_columns(baseline, candidates, _FINALISTS), bracket.gain
    bracket.offer_scalings(finalists[:, 0])
    settle([bracket] * finalists.shape[1], baseline, finalists, prove=False)
    if prove and bracket.has_risen_from(before):
        settle([bracket], baseline, bracket.scalings[:, None], prove=True)


def restart(bracket: Bracket, *, prove: bool = True) -> None:
    baseline, limits, witness = bracket.problem.baseline, bracket.problem.limits, bracket.scalings
    starts, held = _patterns(baseline, limits, witness)
    smooth = _through_fading_noise(baseline, limits)
    climbed = climb(baseline, limits, np.hstack([starts, smooth]), np.pad(held, ((0, 0), (0, 1))))
    # Under huge payments rounding hides a sign flip from the ascent, though not from the gain's sum.
    # And the jitter hides a real gain that needs an enormous scaling of a faint gradient.
    unjittered = ascend(baseline.form, limits, witness[:, None], _HELD_SWEEPS)
    settle_best_of(bracket, np.hstack([climbed, starts, unjittered]), prove=prove)
