"""The open-loop certificate: no fixed sequence of scalings beats a witness by more than a slack.

Run the witness a and a rival a + b on the same noise, with inner products in L². Let g be the witness's true message,
δ and Δ the gaps between the two states and the two true messages, and u = b (g + Δ). The rival gains

    Σ_t 2⟨u, K z − a R g⟩ + 2⟨u, K δ − a R Δ⟩ − ⟨u, R u⟩.

1. Where a is at an end of its interval, 2c₁b + c₂b² ≥ 0. Add ``price`` · (2c₁⟨u, g + Δ⟩ + c₂‖u‖²), and call the
   whole coefficient of the linear term y.
2. Take a ``probe`` w with ⟨w, g⟩ = 1, and put l = ⟨y, g⟩, r = y − l w, φ = ⟨u, w⟩ and χ = ⟨Δ, w⟩. As b is not
   random, exactly

       ⟨u, y⟩ = l φ + φ ⟨r, Δ⟩ − χ ⟨r, u⟩,      and      2c₁φ (1 + χ) + c₂φ² ≥ 0.

3. If l c₁ < 0, a ``multiplier`` of that inequality cancels l. What is left of l costs the round's ``slack`` and a
   ``margin`` · φ². A round that is not ``aligned`` treats all of y so, as its g may be too faint to have a direction.
4. The rest is homogeneous in (δ, u). Let u be free, and the Riccati recursion shows that it is at most 0.
5. In round 1 δ = 0, so its best b is found exactly.

The probe is g/‖g‖², and the products of step 2 are bounded by Cauchy–Schwarz and Young, at the cost of an
``allowance`` · ‖u‖². A ``directional`` certificate does that only to the random parts of δ and u. It gives the means a
recursion of their own, in which the products are kept whole, and where it can, leaves the part of g that comes from
the state's spread out of the probe. Any multipliers are valid; a failure proves nothing.
"""

from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array, Mask
from gametools.engines.exact.algebra import congruence, diagonal, inner, joined, lifted, norm, trace
from gametools.engines.exact.play import Play
from gametools.engines.exact.rounding import RoundingErrors
from gametools.proofs.limits import Limits
from gametools.proofs.one_round import best_gain_in_one_round
from gametools.proofs.riccati import Solution, riccati
from gametools.proofs.rounds import Multipliers, Rounds


@dataclass(frozen=True, eq=False)
class Certified:
    slack: Array
    """Per row; infinite where the proof fails."""
    holds: Mask
    """Per round and row, whether that round's step went through."""


def _plain(rounds: Rounds) -> Solution:
    """φ⟨r, Δ⟩ − χ⟨r, u⟩ is a skew form of norm ‖r‖/√n, as r is orthogonal to g; and |φ| ≤ ‖u‖/√n."""
    form, upper = rounds.form, rounds.form.numbers.upper
    size = rounds.root(rounds.remainder_square / rounds.energy * rounds.aligned)
    on_control, on_gap = rounds.young(upper(abs(rounds.multiplier * rounds.linear) / rounds.energy + size))
    along = np.maximum(upper((rounds.multiplier * rounds.square + rounds.margin) / rounds.energy), 0)
    stage, inputs = rounds.stage(bool(form.sample_channels), on_control + along, on_gap)
    return riccati(form.between_paths(), stage, inputs, form.controls)


def _directional(rounds: Rounds) -> tuple[Solution, Solution]:
    """The recursions of the means and of the random parts.

    The means' controls are E u; b itself, which scales additive noise; and the components of the random parts of u and
    Δ along those of g and r. Each component is at most the part's norm, which its ``weight`` moves between the two.
    """
    play, form, numbers = rounds.play, rounds.form.between_paths(), rounds.form.numbers
    lumped, exactly, aligned = bool(form.sample_channels), numbers.exactly, rounds.aligned
    mean, spread, on_noise = rounds.remainder
    noise = trace(form.sample_noise) + 0 * rounds.energy
    of_gradient = rounds.spread + exactly(rounds.errors.covariance) + (trace(play.sample_covariance) if lumped else 0)
    of_gradient = of_gradient * rounds.probes_spread
    lengths = [rounds.root(each * aligned) for each in (of_gradient, spread + (rounds.fresh_square if lumped else 0))]
    length, along = rounds.root(rounds.energy), numbers.upper(rounds.multiplier * rounds.square + rounds.margin)
    size = rounds.root(rounds.remainder_square) + np.abs(numbers.midpoint(rounds.multiplier * rounds.linear)) / length
    sizes = np.array([lengths[0] * size / length, lengths[1]]) / length
    weights = list(map(rounds.young, sizes, 1e-6 + sizes / (sizes.sum(axis=0) + 1e-300)))
    on_control = [weights[0][0] + exactly(2 * np.maximum(along, 0) * lengths[0] / length**3), weights[1][0]]
    on_gap = [weights[0][1], weights[1][1]]
    stage, inputs = rounds.stage(lumped, sum(on_control), sum(on_gap))
    random = riccati(form, stage, inputs, form.controls)

    states, sent = form.states, form.states + form.controls
    scale = np.where(numbers.upper(noise) > 0, np.sqrt(numbers.upper(noise)), 1.0)
    fresh = inner(on_noise, form.sample_noise) / scale

    def row(on_state: Array | None, on_mean: Array | None, **scalars: Array) -> Array:
        entries = np.zeros((*rounds.energy.shape, 1, 1, sent + 5), dtype=stage.dtype)
        for place, part in (np.s_[:states], on_state), (np.s_[states:sent], on_mean):
            entries[..., place] = 0 if part is None else part
        for index, name in enumerate(("b", "u_g", "u_r", "gap_g", "gap_r")):
            entries[..., 0, 0, sent + index] = scalars.get(name, 0)
        return entries * lifted(aligned)

    energy = lifted(rounds.energy)
    phi = row(None, play.gradient.mT, b=noise / scale, u_g=lengths[0]) / energy
    chi = row(play.gradient.mT @ form.gradient, None, gap_g=lengths[0]) / energy
    r_control, r_gap = row(None, mean.mT, b=fresh, u_r=lengths[1]), row(mean.mT @ form.gradient, None, gap_r=lengths[1])
    with_phi = r_gap + lifted(rounds.multiplier * rounds.linear) * chi + lifted(exactly(along) / 2) * phi
    half = joined([phi, -chi], -2).mT @ joined([with_phi, r_control], -2)
    whole = half + half.mT
    stage, inputs = rounds.stage(False, 0, 0)
    whole[..., :sent, :sent] += stage
    if form.channels:
        whole[..., :sent, :sent] += congruence(inputs.mT, form.scatter(random.cost_to_go[1:]))
    if lumped:
        whole[..., :states, :states] += form.sample_cost(random.on_noise)
    of_scaling = (inner(random.pivots, form.sample_noise) + sum(on_control) * noise) / scale / scale
    of_scaling = np.where(numbers.upper(noise) > 0, of_scaling, exactly(rounds.allowance))
    diagonal(whole)[..., 0, sent:] -= np.stack([of_scaling, *on_control, *on_gap], axis=-1)
    return riccati(form.without_noise(), whole, inputs @ np.eye(sent, sent + 5), form.controls + 5), random


def _first_round(play: Play, errors: RoundingErrors, limits: Limits, means: Solution, random: Solution) -> Array:
    """The lie b g starts the gap at b B g, whose cost-to-go takes something off the round's curvature."""
    form, numbers, slopes = play.form.between_paths(), play.form.numbers, play.slopes
    own, gradient = play.form.gradient[0], play.gradient[0]
    spread = congruence(own, play.moments.covariance[0]) + play.sample_covariance[0]
    on_means, on_random = (congruence(form.leverage[0].mT, each.cost_to_go[1]) for each in (means, random))
    scattered = form.scatter(random.cost_to_go[1], 0)[..., form.states :, form.states :]
    later = inner(on_means + scattered, gradient * gradient.mT) + inner(on_random + scattered, spread)
    error = errors.slopes.curvature[0] + 1e3 * (norm(on_means + scattered) + norm(on_random)) * errors.slopes.energy[0]
    slope, slope_error = slopes.slope[0], errors.slopes.slope[0]
    cases = np.broadcast_arrays(
        *(numbers.lower(slope) - slope_error, numbers.upper(slope) + slope_error),
        *(numbers.lower(slopes.curvature[0] - later) - error, numbers.midpoint(play.scalings[0])),
        *(limits.low[0], limits.high[0], limits.gap[0]),
    )
    return np.array([best_gain_in_one_round((low, high), *rest) for low, high, *rest in np.transpose(cases).tolist()])


def certify(play: Play, errors: RoundingErrors, limits: Limits, chosen: Multipliers, directional: bool) -> Certified:
    """A directional certificate needs a form of one block."""
    rounds, numbers = Rounds(play, errors, limits, chosen, directional), play.form.numbers
    means, random = _directional(rounds) if directional else (_plain(rounds),) * 2
    opening = np.where(play.form.starts_silent[0], 0, _first_round(play, errors, limits, means, random))
    holds = rounds.is_valid & means.holds & random.holds
    holds[0] = opening < np.inf
    slack = numbers.upper(rounds.slack[1:].sum(axis=0) + numbers.exactly(np.where(holds[0], opening, 0)))
    return Certified(np.where(holds.all(axis=0), slack, np.inf), holds)
