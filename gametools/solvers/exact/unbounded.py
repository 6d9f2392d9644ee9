"""Gains with no upper limit.

With all other rounds fixed, the gain is 2 b·pull − b²·resistance in one round's change b. On an unbounded action
set a negative resistance proves it infinite, and so does a pull where the resistance is exactly zero.
"""

from fractions import Fraction

import numpy as np

from gametools.base.arrays import Array, Mask
from gametools.engines.exact.baseline import Baseline, Play
from gametools.engines.exact.rounding import Doubts, Sizes
from gametools.game.actions import ActionSet
from gametools.game.rules import Game
from gametools.solvers.exact.bracket import Bracket
from gametools.solvers.exact.certificate import doubts_of_slopes

_SAFETY = 1e3
_CHANGES = np.outer(2.0 ** np.arange(400), [1, -1]).ravel()


def utility_is_linear(game: Game, client: int) -> bool:
    """Whether nothing is paid and the curvatures in the client's reward cancel exactly."""
    scored = game.population.scored_quadratics
    if game.constants.any() or game.reward_weights is None or scored is None:
        return False
    terms = [(Fraction(weight), other) for other, weight in enumerate(game.reward_weights[client]) if weight]
    columns = scored.curvature.reshape(game.clients, -1).T
    return all(sum(weight * Fraction(entries[other]) for weight, other in terms) == 0 for entries in columns)


def runaway_rounds(play: Play, actions: ActionSet, sizes: Sizes, linear: Mask) -> Mask:
    """The rounds (T, rows) whose scaling alone can raise the gain without limit, beyond any doubt of rounding."""
    pull, resistance = play.pull_and_resistance
    if actions.is_bounded or np.all(resistance > 0):
        return np.zeros(play.scalings.shape, dtype=bool)
    pull_doubt, resistance_doubt = doubts_of_slopes(play, play.doubts(sizes))
    free_to_follow = np.where(pull > 0, actions.high, -actions.low) == np.inf
    sloped = linear & free_to_follow & (np.abs(pull) > _SAFETY * pull_doubt)
    return sloped | (resistance < -_SAFETY * resistance_doubt)


def stretch(bracket: Bracket, baseline: Baseline, play: Play, rounds: Mask, game: Game) -> None:
    """Raise one of ``rounds`` until the gain is well above ε. ``play`` is a single row."""
    pull, resistance = (part[:, 0, None] for part in play.pull_and_resistance)
    gain = float(baseline.gains(play)[0])
    goal = max(10 * game.epsilon, 2 * abs(gain), 2 * bracket.gain) + 100 * float(baseline.tolerances(play)[0])
    changed = np.round(play.scalings + _CHANGES)
    changes = changed - play.scalings
    values = gain + changes * (2 * pull - changes * resistance)
    enough = rounds[:, None] & game.actions.contains(changed) & (values > goal) & (values < np.inf)
    if not enough.any():
        return
    column = np.argmax(enough.any(axis=0))
    round_index = np.argmax(np.where(enough[:, column], values[:, column], -np.inf))
    scalings = play.scalings.copy()
    scalings[round_index] = changed[round_index, column]
    bracket.offer_scalings(scalings[:, 0], baseline)


def constant_gain_is_unbounded(play: Play, actions: ActionSet, doubts: Doubts) -> bool:
    """Whether the gain of one scaling a for all rounds has a positive leading term, in a^2T."""
    view, algebra = play.view, play.view.algebra
    first = view.gradient[0]
    moment = algebra.outer(first) + algebra.lift(view.noise[0]) * view.identity
    reach: Array = algebra.trace(moment)
    trusted = np.sqrt(reach) > 1e6 * doubts.gradient[0]
    unit = view.curvature[0] / algebra.lift(np.abs(algebra.eigenvalues(view.curvature[0])).max(axis=-1))
    for _ in range(view.rounds - 1):
        moment = algebra.product(algebra.product(unit, moment), unit)
    stiffness = play.advantage.stiffness[-1]
    doubt = (doubts.stiffness[-1] + 1e-8 * algebra.norm(stiffness)) * reach
    return not actions.is_bounded and bool(trusted & (algebra.inner(stiffness, moment) < -_SAFETY * doubt))
