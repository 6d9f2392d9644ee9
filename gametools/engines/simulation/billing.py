"""What the clients pay in each round, and at the end."""

import numpy as np

from gametools.base.arrays import Array
from gametools.game.operators import Context, Cotangents, Operator
from gametools.game.payments import above_the_others, charge_operator
from gametools.game.plugins import own_operator, plugin_name
from gametools.game.rules import Game
from gametools.game.score import ScoreRule


class Scoring:
    """The score rule on arrays (..., N, d). Its accounts (..., 2, N, d) hold each y_j and each Σ_t r_t^j."""

    def __init__(self, game: Game, rule: ScoreRule) -> None:
        self._rule, self._start, self._units = rule, game.start, game.message_units

    def charges(self, messages: Array, context: Context) -> Array:
        reports = self._reports(messages, context)
        weighted = _times(reports, self._rule.round_weights[context.round - 1])
        return above_the_others(np.einsum("...d,...d->...", weighted, reports))

    def charges_adjoint(self, messages: Array, context: Context, weights: Array) -> Cotangents:
        weighted = _times(self._reports(messages, context), self._rule.round_weights[context.round - 1])
        return self._reports_adjoint(context, 2 * above_the_others(weights)[..., None] * weighted)

    def entries(self, messages: Array, context: Context) -> Array:
        """What a round adds to the accounts."""
        reports = self._reports(messages, context)
        return np.stack([_times(reports, self._rule.influence[context.round - 1].T), reports], axis=-3)

    def entries_adjoint(self, context: Context, weights: Array) -> Cotangents:
        on_totals, on_sums = np.unstack(weights, axis=-3)
        return self._reports_adjoint(context, _times(on_totals, self._rule.influence[context.round - 1]) + on_sums)

    def settlement(self, accounts: Array) -> Array:
        totals, sums = np.moveaxis(accounts, (-3, -2), (0, 1))[..., None]
        return np.moveaxis(self._rule.final_payments(totals, sums)[..., 0, 0], 0, -1)

    def settlement_adjoint(self, accounts: Array, weights: Array) -> Array:
        """Under ``weights`` (N,), the pair's charge c_jk counts payer_j + payee_k times."""
        rule, (totals, sums) = self._rule, np.unstack(accounts, axis=-3)
        own, payee = above_the_others(weights)[:, None], weights[:, None] / (len(weights) - 2)
        payer = weights[:, None] + payee - payee.sum()

        def curve(vectors: Array) -> Array:
            return np.matvec(rule.curvature, vectors)

        def others(vectors: Array) -> Array:
            return vectors.sum(axis=-2, keepdims=True) - vectors

        curved = curve(totals)
        pairs = curve(payer * others(totals) + others(payee * totals)) + others(payer * curved) + payee * others(curved)
        on_totals = own * (totals @ rule.pooled_weight - curved) - pairs
        return rule.scale * np.stack([on_totals, -own * sums * rule.floor / len(self._units)], axis=-3)

    def _reports(self, messages: Array, context: Context) -> Array:
        moved = np.tensordot(context.theta - self._start, self._rule.curvature, (-1, -1))
        return messages / self._units[context.round - 1] - moved

    def _reports_adjoint(self, context: Context, weights: Array) -> Cotangents:
        return Cotangents(weights / self._units[context.round - 1], -np.tensordot(weights, self._rule.curvature, 2))


def _times(vectors: Array, matrix: Array) -> Array:
    """One product for all the leading axes, where ``@`` would make a small one for each entry."""
    return np.dot(vectors.reshape(-1, len(matrix)), matrix).reshape(vectors.shape)


def round_rule(game: Game, scoring: Scoring | None) -> tuple[Operator | None, Array]:
    """What charges each round's messages, if anything does, and the factor on it in each round."""
    if scoring is not None:
        return Operator(scoring.charges, scoring.charges_adjoint), np.ones(game.rounds)
    if callable(game.rule):
        return own_operator(plugin_name("payment.rule", game.rule), game.rule, -1, game.dimension), game.constants
    return None if game.charge is None else charge_operator(game.charge), game.constants
