"""`derive`: the paper's topics, or a game file of one's own."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from gametools.base.errors import InputError, suggest
from gametools.files.examples import bundled_games
from gametools.formulas.printing import prose_text
from gametools.one_round.deriving.derivation import Derivation, DerivationStep, derivation
from gametools.one_round.deriving.incentives import derive_game
from gametools.one_round.deriving.premises import Unproved
from gametools.paper import mean_game, scalar_game
from gametools.prover.questions import as_texts

_TOPICS = {
    "proposition-3": "Proposition 3: client `i` scales its sample by `c` in the mean game, "
    "and the others are truthful.",
    "payment": "The mean game under Rule (1) with constant `C`: client `i` scales by `c`, and the others are truthful.",
    "equilibrium": "The mean game's interior equilibrium under Rule (1) with constant `C`: client `i` scales by `c`.",
    "budget-balance": "The sum of Rule (1)'s payments in one round.",
    "two-rounds": "Two clients with losses `(theta - mu_j)^2 / 2` play two rounds from `theta = 0`, with step `gamma`, "
    "noise `sigma` and constants `C_1`, `C_2`. Client 0 scales by `a_1`, then by `a_2`.",
}
_ON_BUNDLED_GAMES = {
    "proposition-3": ("proposition-3", mean_game.proposition_3),
    "payment": ("payment", mean_game.payment),
    "equilibrium": ("payment", mean_game.equilibrium),
}
_WITHOUT_A_GAME = {
    "budget-balance": (("N >= 2",), mean_game.budget_balance),
    "two-rounds": ((), scalar_game.two_rounds),
}


def derive(topic: str | os.PathLike[str] | None = None, assume: str | Iterable[str] | None = ()) -> Derivation:
    """Work out a game's formulas: take expectations, differentiate, solve, and prove the second order.

    Parameters
    ----------
    topic
        The path of a game file, the name of a bundled game, or one of "proposition-3" (the default), "payment",
        "equilibrium", "budget-balance" and "two-rounds".
    assume
        One assumption or several, besides the game's own.
    """
    name, assumed = "proposition-3" if topic is None else str(topic), as_texts(assume)
    if name in _ON_BUNDLED_GAMES:
        file, work = _ON_BUNDLED_GAMES[name]
        game = mean_game.bundled(file, assumed)
        try:
            return _of_topic(name, game.premises.assumptions, work(game))
        except Unproved as error:
            raise InputError(f"Under these assumptions {prose_text(str(error))}. Leave one out.") from None
    if name in _WITHOUT_A_GAME:
        if assumed:
            raise InputError(f"The topic {name} proves no condition, so it takes no assumption.")
        assumptions, steps = _WITHOUT_A_GAME[name]
        return _of_topic(name, assumptions, steps())
    if not os.path.exists(name) and name in (games := bundled_games()):
        return replace(derive_game(str(games[name]), assumed), topic=name)
    if not (os.path.exists(name) or Path(name).suffix or os.sep in name):
        raise InputError(f"There is no topic or game file {name[:100]!r}. {suggest(name, _TOPICS)}")
    return derive_game(name, assumed)


def _of_topic(name: str, assumptions: Sequence[str], steps: list[DerivationStep]) -> Derivation:
    others = f"Other topics: {', '.join(other for other in _TOPICS if other != name)}."
    return replace(derivation(name, [_TOPICS[name]], assumptions, steps), see_also=(others,))
