"""Gains over a profile, for a batch of deviators."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.base.errors import InputError
from gametools.engines.exact.recursions import (
    Advantage,
    Moments,
    Prospects,
    advantage_of,
    moments_under,
    prospects_under,
)
from gametools.engines.exact.rounding import Doubts, PathSizes, Sizes, doubts_about, gain_tolerance
from gametools.engines.exact.system import MeanPath
from gametools.engines.exact.views import View
from gametools.engines.interface import Comparison

OVERFLOW_MEND = "Lower payment.constant or protocol.step_size, or rescale the problem."


@dataclass(frozen=True, eq=False)
class Play:
    """One strategy per row, (T, rows), with what follows from it."""

    view: View
    scalings: Array

    @cached_property
    def moments(self) -> Moments:
        return moments_under(self.view, self.scalings)

    @cached_property
    def prospects(self) -> Prospects:
        return prospects_under(self.view, self.scalings)

    @cached_property
    def advantage(self) -> Advantage:
        return advantage_of(self.view, self.scalings, self.prospects)

    @cached_property
    def gradient_square(self) -> Array:
        return self.moments.gradient_square(self.view)

    @cached_property
    def pull_and_resistance(self) -> tuple[Array, Array]:
        return self.advantage.along(self.moments)

    def doubts(self, sizes: Sizes) -> Doubts:
        return doubts_about(self.view, sizes, self.scalings, self.prospects, self.moments)

    def own_payments(self) -> Array:
        """What each round's lie adds to that round's payment, per unit of C_t: exactly 0 for a sign flip."""
        return self._squares_change * self.gradient_square

    def later_gain(self, prospects: Prospects) -> Array:
        """What the lies gain through the model that they move, given the base strategy's prospects."""
        algebra, shift = self.view.algebra, self._shift
        slope = algebra.apply(prospects.curvature, 2 * self.moments.mean[1:] - shift) + 2 * prospects.slope
        noise = self.view.rates**2 * self._squares_change * self.view.noise * algebra.trace(prospects.curvature)
        return np.sum(algebra.dot(shift, slope) + algebra.inner(prospects.curvature, self._respread) + noise, axis=0)

    @cached_property
    def _squares_change(self) -> Array:
        return (self.scalings - self.view.base) * (self.scalings + self.view.base)

    @cached_property
    def _shift(self) -> Array:
        """What each round's lie adds to the next mean."""
        return (self.view.rates * (self.view.base - self.scalings))[..., None] * self.moments.gradient(self.view)

    @cached_property
    def _respread(self) -> Array:
        """Its symmetric part is what each round's lie adds to the next covariance, fresh noise aside."""
        view, algebra = self.view, self.view.algebra
        carried = algebra.product(view.transition((self.scalings + view.base) / 2), self.moments.covariance[:-1])
        carried *= algebra.lift(2 * view.rates * (view.base - self.scalings))
        return algebra.product(carried, view.curvature)


def gain_parts(play: Play, of_reward: Prospects, of_payments: Prospects) -> tuple[Array, Array]:
    """The reward gained and the payments added, given each part's prospects under the base strategy."""
    own_payments = np.sum(play.view.constants * play.own_payments(), axis=0)
    return play.later_gain(of_reward), own_payments - play.later_gain(of_payments)


def split_prospects(view: View) -> tuple[Prospects, Prospects]:
    """Of the reward and of the payments, apart, so that neither drowns the other."""
    return prospects_under(view.without_payments(), view.base), prospects_under(view.without_reward(), view.base)


@dataclass(frozen=True, eq=False)
class Baseline:
    view: View
    sizes: Sizes
    of_reward: Prospects
    of_payments: Prospects

    @classmethod
    def of(cls, view: View, sizes: Sizes) -> "Baseline":
        return cls(view, sizes, *split_prospects(view))

    @cached_property
    def prospects(self) -> Prospects:
        reward, payments = self.of_reward, self.of_payments
        return Prospects(reward.curvature + payments.curvature, reward.slope + payments.slope)

    def gains(self, play: Play) -> Array:
        reward, payments = gain_parts(play, self.of_reward, self.of_payments)
        return reward - payments

    def tolerances(self, play: Play) -> Array:
        return gain_tolerance(self.view, self.sizes, play.scalings, play.moments, self.prospects, play.prospects)

    def compare(self, play: Play) -> list[Comparison]:
        reward, payments = gain_parts(play, self.of_reward, self.of_payments)
        distortion = np.max(np.abs(play.scalings - 1) * np.sqrt(np.maximum(play.gradient_square, 0)), axis=0)
        columns = (part.tolist() for part in (reward + 0.0, payments + 0.0, distortion, self.tolerances(play)))
        return [
            Comparison(
                gain=reward_gain - payment_change,
                gain_interval=None,
                reward_gain=reward_gain,
                payment_change=payment_change,
                max_distortion=max_distortion,
                tolerance=tolerance,
            )
            for reward_gain, payment_change, max_distortion, tolerance in zip(*columns, strict=True)
        ]


class Deviators:
    """The baselines of the clients that may leave one profile."""

    def __init__(self, path: MeanPath) -> None:
        self.path = path
        self.sizes = PathSizes(path)

    def baseline(self, clients: Sequence[int] | Indices) -> Baseline:
        chosen = np.asarray(clients, dtype=np.intp)
        view = View.of(self.path, chosen)
        baseline = Baseline.of(view, self.sizes.of(view, chosen))
        if not all(np.isfinite(part).all() for part in vars(baseline.prospects).values()):
            raise InputError(f"The effect of a lie on later payments is beyond float64. {OVERFLOW_MEND}")
        return baseline
