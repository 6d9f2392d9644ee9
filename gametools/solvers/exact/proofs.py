"""The kinds of proof, each able to check itself again in another arithmetic."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gametools.base.arrays import Array
from gametools.engines.exact.baseline import Play, gain_parts, split_prospects
from gametools.solvers.exact.arithmetic import Arithmetic
from gametools.solvers.exact.bracket import Setting
from gametools.solvers.exact.certificate import Tuning, certify
from gametools.solvers.exact.multipliers import Limits, Multipliers, riccati_bound
from gametools.solvers.exact.relaxation import Kind, relax


@dataclass(frozen=True)
class NoInfluence:
    """The client has one action, or a gradient that is always zero."""

    name: ClassVar[str] = "no influence"

    def bound(self, setting: Setting) -> float:
        view, midpoint = setting.view, setting.numbers.midpoint
        silent = np.all(view.gradient == 0) and np.all(view.noise == 0)
        at_rest = np.all(view.others_noise == 0) and (setting.sizes is None or not setting.sizes.gradient.any())
        powerless = silent and (at_rest or np.all(view.curvature == 0))
        fixed = setting.actions.is_single_point and np.all(midpoint(view.base) == 1)
        return 0.0 if powerless or fixed else math.inf


@dataclass(frozen=True, eq=False)
class OpenLoopCertificate:
    name: ClassVar[str] = "open-loop certificate"
    witness: Array
    tuning: Tuning
    scale: float

    def bound(self, setting: Setting) -> float:
        play, numbers = setting.play(self.witness), setting.numbers
        slack = certify(play, setting.actions, setting.doubts(play), np.array([self.scale]), self.tuning, numbers).slack
        return _gain_plus(play, slack[0], numbers)


@dataclass(frozen=True, eq=False)
class MultiplierBound:
    name: ClassVar[str] = "multiplier bound"
    anchor: Array
    kind: Kind
    limits: Limits
    multipliers: list[Multipliers]

    def bound(self, setting: Setting) -> float:
        play, numbers = setting.play(self.anchor), setting.numbers
        relaxation = relax(play, setting.doubts(play), self.kind, numbers)
        coefficients = self.limits.coefficients(play.scalings[:, 0], numbers)
        return _gain_plus(play, riccati_bound(relaxation, coefficients, self.multipliers, numbers)[0], numbers)


def _gain_plus(play: Play, slack: float, numbers: Arithmetic) -> float:
    if not math.isfinite(slack):
        return math.inf
    reward, payments = gain_parts(play, *split_prospects(play.view))
    return float(numbers.upper(reward - payments + numbers.exactly(np.array([slack])))[0])


@dataclass(frozen=True)
class LossFloor:
    """With no payments, nobody does better than to land on the best model but for the others' last noise."""

    name: ClassVar[str] = "loss floor"
    excess_loss: float
    """What the best model gains over the mean one, for a reward that is flat in some direction."""

    def bound(self, setting: Setting) -> float:
        view, numbers, algebra = setting.view, setting.numbers, setting.view.algebra
        if not np.all(view.constants == 0):
            return math.inf
        curvature, slope = -view.reward_curvature[0], view.reward_slope[0]
        covariance = setting.play().moments.covariance[-1]
        spread = algebra.inner(curvature, covariance)
        unavoidable = view.rates[-1] ** 2 * view.others_noise[-1] * algebra.trace(curvature)
        size, slope_doubt = np.zeros((2, 1))
        if setting.sizes is not None:
            size, slope_doubt = (setting.sizes.reward_curvature[0], numbers.unit * setting.sizes.reward_slope[0])
        if algebra.is_definite(curvature - algebra.lift(1e-6 * size) * view.identity)[0]:
            column = slope if algebra.axes == 1 else slope[..., None]
            excess = algebra.inner(column, algebra.solve(curvature, column))
            if numbers.unit:
                excess = (np.sqrt(excess * (1 + 1e7 * numbers.unit)) + slope_doubt / np.sqrt(1e-6 * size)) ** 2
        elif numbers.unit:
            excess = np.array([self.excess_loss])
        else:
            return math.inf
        rounding = numbers.unit * view.rounds * size * numbers.midpoint(algebra.trace(covariance))
        return float(numbers.upper(excess + spread - unavoidable + rounding)[0])
