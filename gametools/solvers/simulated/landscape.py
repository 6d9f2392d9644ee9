"""One client's gain as a function of its plan, while the others keep their rows of a profile.

A plan is an array (2, T): the scaling in each round, and the norm of the noise added in it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gametools.base.arrays import Array
from gametools.engines.simulation.adjoint import Slopes
from gametools.engines.simulation.draws import Sample
from gametools.engines.simulation.sampler import Sampler
from gametools.game.actions import ActionSet
from gametools.game.rules import Game


@dataclass(frozen=True, eq=False)
class Landscape:
    sampler: Sampler
    client: int
    profile: Array

    @property
    def game(self) -> Game:
        return self.sampler.game

    @cached_property
    def actions(self) -> ActionSet:
        """The scalings that are searched."""
        return self.game.actions.capped(self.game.simulation.max_scaling)

    @cached_property
    def incumbent(self) -> Array:
        return np.stack([self.profile[self.client], np.zeros(self.game.rounds)])

    @cached_property
    def home(self) -> Array:
        """The searched plan that is nearest to the incumbent."""
        plan = self.incumbent.copy()
        if self.game.schedule == "constant":
            plan[0] = np.median(plan[0])
        return self.legal(plan)

    def legal(self, plans: Array) -> Array:
        scalings, noise = (self.actions.nearest(plans[..., 0, :]), plans[..., 1, :].clip(0, self.game.max_noise))
        return np.stack([scalings, noise], axis=-2)

    def gains(self, plans: Array, sample: Sample, over: Array | None = None) -> Array:
        """What each plan gains over the incumbent, or over another plan; −∞ if a replicate diverges."""
        stacked = np.concatenate([(self.incumbent if over is None else over)[None], plans])
        return self.sampler.gains(self.profile, (self.client,), stacked[:, None], sample)[1:]

    def slopes(self, plan: Array, sample: Sample, backward: bool) -> Slopes:
        return self.sampler.slopes(self.profile, (self.client,), plan[None], sample, backward=backward)
