"""The derivative of the members' summed utility in every entry of their plan, by one backward pass.

The last rounds are kept whole on the way forward, as many as fit. Of the others only the server's vectors and the draws
are kept, and they are played again on the way back.
"""

from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array
from gametools.engines.simulation.draws import Draws, RoundDraws
from gametools.engines.simulation.plays import BIAS, EXPECTED, NOISE, SCALING, Plays
from gametools.engines.simulation.rounds import Round, State
from gametools.engines.simulation.training import Opening, Training

_TAPED_BYTES = 1 << 26


@dataclass(frozen=True, eq=False)
class PlanSlopes:
    """Each field is a weighted sum over replicates, and each array has the rounds on its last axis."""

    weight: float
    reward: float
    """Less what is paid at the end; NaN if a replicate diverged."""
    payments: Array
    energies: Array
    """(2, M, T): ‖g_i − e‖² and ‖e‖², where e is E[g_i | θ] if that is asked for, and else 0."""
    means: Array
    """(M + 1, d, T): each g_i, and the aggregate. Only for a plan with a bias."""
    in_plan: Array

    def __add__(self, other: "PlanSlopes") -> "PlanSlopes":
        return PlanSlopes(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def mean(self) -> "PlanSlopes":
        return PlanSlopes(*(total / self.weight for total in vars(self).values()))


def slopes_of(
    training: Training,
    plays: Plays,
    draws: Draws,
    share: float,
    opening: Opening | None,
    *,
    backward: bool,
    biased: bool,
    expecting: bool,
) -> PlanSlopes:
    """For a single plan, with each replicate counted ``share`` times its weight.

    The plan has rows for a bias if ``biased``. Its row for E[g | θ] gets a slope only if ``expecting``.
    Everything is 0 in the rounds of the ``opening``.
    """
    game, rounds, members = training.game, training.rounds, len(plays.members)
    payments, energies = np.zeros((game.rounds, draws.count)), np.zeros((2, members, game.rounds, draws.count))
    vectors = np.zeros((game.rounds, members + 1, draws.count, game.dimension * biased))
    in_plan = np.zeros((members, BIAS.start + game.dimension if biased else EXPECTED, game.rounds))
    tape: list[Round | tuple[int, State, RoundDraws]] = []
    per_round = draws.count * game.local_steps * (training.clients.footprint + training.clients.gathered)
    first_kept = game.rounds - _TAPED_BYTES // training.clients.precision.itemsize // per_round

    def factors(played: Round) -> dict[int, Array | None]:
        """What each row of the plan multiplies, (R, M, d)."""
        expected = rounds.expectations.at(played.number, plays.members, played.before.theta[0]) if expecting else None
        return {SCALING: played.truths[0], EXPECTED: expected, NOISE: played.draws.message_noise}

    def record(played: Round) -> None:
        payments[played.number] = played.payments[0][:, plays.own].sum(axis=-1)
        own = played.truths[0]
        if (expected := factors(played)[EXPECTED]) is not None:
            own, energies[1, :, played.number] = own - expected, np.vecdot(expected, expected).T
        energies[0, :, played.number] = np.einsum("rmd,rmd->mr", own, own)
        if biased:
            vectors[played.number, :-1] = played.truths[0].swapaxes(0, 1)
            vectors[played.number, -1] = played.after.previous[0]
        if backward and played.number >= first_kept:
            tape.append(played)
        elif backward:
            tape.append((played.number, played.before._replace(accounts=None), played.draws))

    ending = training.run(plays, draws, record, opening)
    shares = share * ending.weights
    kept = (game.rewards(ending.losses) - ending.settlement)[0][:, plays.own].sum(axis=-1)
    reward = np.nan if ending.diverged.any() else kept @ shares
    if backward and np.isfinite(reward):
        payers = -np.isin(range(game.clients), plays.members).astype(float)
        cotangent = training.final_cotangent(plays, ending, payers)
        while tape:
            taped = tape.pop()
            played = taped if isinstance(taped, Round) else rounds.play(*taped[:2], plays, taped[2])
            number = played.number
            cotangent, on_own = rounds.back_through(plays, played, cotangent, payers)
            on_own = on_own * shares[:, None, None]
            for row, factor in factors(played).items():
                if factor is not None:
                    in_plan[:, row, number] = np.einsum("rmd,rmd->m", on_own, factor)
            if biased:
                in_plan[:, BIAS, number] = on_own.sum(axis=0)
    means = (shares @ vectors).transpose(1, 2, 0)
    return PlanSlopes(shares.sum(), float(reward), payments @ shares, energies @ shares, means, in_plan)
