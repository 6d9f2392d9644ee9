"""The summed gain of some members as a function of their plan, while the others keep their rows of a profile.

A plan is an array (M, C, T), as ``Plays`` reads it.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gametools.base.arrays import Array
from gametools.base.errors import require_at_most
from gametools.engines.simulation.adjoint import PlanSlopes
from gametools.engines.simulation.draws import Sample, batch_size, is_random
from gametools.engines.simulation.openings import Openings
from gametools.engines.simulation.plays import BIAS, EXPECTED, NOISE, SCALING, can_expect
from gametools.engines.simulation.sampler import Sampler
from gametools.engines.simulation.training import Opening
from gametools.game.actions import ActionSet
from gametools.game.game import Game
from gametools.game.strategy import Strategy

MAX_BIAS_NUMBERS = 2_000_000
"""Members × rounds × the model's dimension. A larger bias is not searched."""


@dataclass(frozen=True, eq=False)
class Landscape:
    sampler: Sampler
    members: tuple[int, ...]
    profile: Array
    bias_limit: Array | None = None
    """(T,), on each coordinate. Without it, plans have no rows beyond the noise."""
    is_search_short: bool = False
    openings: Openings | None = None
    """The profile's runs, which all who search from it share."""

    @property
    def game(self) -> Game:
        return self.sampler.game

    @property
    def is_biased(self) -> bool:
        return self.bias_limit is not None

    @property
    def can_react(self) -> bool:
        """Whether a message that depends on the draws is allowed, and may do what no bias can."""
        return self.game.lies.is_unrestricted and is_random(self.game, len(self.members))

    @cached_property
    def can_shed_noise(self) -> bool:
        game = self.game
        is_noisy = bool(batch_size(game) or game.population.noise_std[list(self.members)].any())
        return self.can_react and is_noisy and can_expect(game, len(self.members))

    @cached_property
    def actions(self) -> ActionSet:
        """The scalings that are searched."""
        return self._allowed.capped(self.game.simulation.max_scaling)

    @property
    def movers(self) -> list[slice]:
        """The members that one move changes: all together, or each alone."""
        count = len(self.members)
        return [slice(None), *(slice(place, place + 1) for place in range(count) if count > 1)]

    @cached_property
    def incumbent(self) -> Array:
        rows = BIAS.start + self.game.dimension if self.is_biased else EXPECTED
        plan = np.zeros((len(self.members), rows, self.game.rounds))
        plan[:, SCALING] = self.profile[self.members, :]
        return plan

    @cached_property
    def home(self) -> Array:
        """The searched plan that is nearest to the incumbent."""
        plan = self.incumbent.copy()
        if self.game.lies.is_constant:
            plan[:, SCALING] = np.median(plan[:, SCALING], axis=-1, keepdims=True)
        return self.legal(plan)

    def legal(self, plans: Array) -> Array:
        plans = plans.copy()
        plans[..., SCALING, :] = self.actions.nearest(plans[..., SCALING, :])
        plans[..., NOISE, :] = plans[..., NOISE, :].clip(0, self.game.lies.max_noise)
        return plans

    def gains(self, plans: Array, sample: Sample, over: Array | None = None) -> Array:
        """What each plan gains over the incumbent, or over another plan; −∞ if a replicate diverges."""
        stacked = np.concatenate([(self.incumbent if over is None else over)[None], plans])
        opening = self._opening(self.departure(stacked), sample)
        return self.sampler.gains(self.profile, self.members, stacked, sample, opening)[1:]

    def slopes(self, plan: Array, sample: Sample, backward: bool, since: int = 0) -> PlanSlopes:
        """They hold from the round ``since`` on, before which the plan must be the incumbent."""
        expecting, opening = self.is_biased and self.can_shed_noise, self._opening(since, sample)
        return self.sampler.slopes(
            self.profile, self.members, plan, sample, backward=backward, expecting=expecting, opening=opening
        )

    def departure(self, plans: Array) -> int:
        """The first round in which a plan, or any of several, differs from the incumbent; or else the last round."""
        differs = (plans != self.incumbent).reshape(-1, self.game.rounds).any(axis=0)
        return int(np.append(differs[:-1], True).argmax())

    def _opening(self, number: int, sample: Sample) -> Opening | None:
        return None if self.openings is None else self.openings.before(number, sample, self.members)

    def strategy(self, plan: Array) -> Strategy:
        parts = [Strategy.of(own[SCALING], own[NOISE], bias=own[BIAS].T) for own in plan]
        if plan[:, EXPECTED : BIAS.start].any():
            expectations, ones = self.sampler.training.rounds.expectations, np.ones(self.game.rounds)
            feedback = expectations.feedback(self.members, plan[:, SCALING], plan[:, EXPECTED], plan[:, BIAS])
            parts = [Strategy.of(ones, feedback=feedback), *[Strategy.of(ones)] * (len(plan) - 1)]
        return Strategy.joint(self.members, parts)

    def is_at_limit(self, plan: Array) -> bool:
        """Whether the plan is held back by a limit of the search that the game does not have."""
        scalings, cap = plan[:, SCALING], self.game.simulation.max_scaling
        at_top = cap < self._allowed.high and scalings.max() >= cap
        at_bottom = -cap > self._allowed.low and scalings.min() <= -cap
        at_bias = self.bias_limit is not None and np.any(np.abs(plan[:, BIAS]) >= (1 - 1e-9) * self.bias_limit)
        return bool(at_top or at_bottom or at_bias)

    @property
    def _allowed(self) -> ActionSet:
        if self.is_biased and not self.can_react:
            return ActionSet(1.0, 1.0)
        return ActionSet() if self.game.lies.may_bias else self.game.actions


def stages(landscape: Landscape) -> list[Landscape]:
    """The landscapes that are searched in turn. The limit on a bias is not yet known."""
    game = landscape.game
    if not game.lies.may_bias:
        return [landscape]
    size = len(landscape.members) * game.rounds * game.dimension
    if game.lies.is_unrestricted and size > MAX_BIAS_NUMBERS:
        return [landscape]  # every scaling is a message too
    require_at_most(
        size,
        MAX_BIAS_NUMBERS,
        "The size of a searched bias (members × rounds × the model's dimension)",
        'Lower protocol.rounds, use a smaller model, or set deviation.messages = "any".',
    )
    return [landscape, replace(landscape, bias_limit=np.zeros(game.rounds))]
