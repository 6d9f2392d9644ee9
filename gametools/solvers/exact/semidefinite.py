"""The best multipliers D and Ω for a relaxation, from a semidefinite program.

In each round, V − (next V) − stage − multipliers must be positive semidefinite, once in the state and the control,
and once in the own noise and the control. The solver only proposes: the proof works the bound out again.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.engines.exact.algebra import congruence, norm, power_of_two
from gametools.engines.exact.play import Play
from gametools.proofs.limits import Limits
from gametools.proofs.relaxation import PricedScalings, Relaxation
from gametools.solvers.exact.conic import Program, basis, packed

_MARGIN = 1e-6
"""Keeps the Riccati recursion's pivots away from zero, in units of each round's scale."""
_RETREATS = (0.0, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 0.5)


@dataclass(frozen=True, eq=False)
class Proposal:
    proof: PricedScalings
    changes: Array
    spreads: Array
    """The mean and the deviation of each round's b under the relaxed strategy."""

    def candidates(self) -> Iterator[PricedScalings]:
        """The best multipliers lie on the edge of those that prove anything, so retreat from it by steps."""
        best = self.proof
        for share in _RETREATS:
            yield PricedScalings(best.reference, best.price, best.root * np.sqrt(1 - share), best.twist * (1 - share))


def propose(play: Play, limits: Limits) -> Proposal | None:
    """For one row of one block."""
    relaxation, inequality = Relaxation.of(play), limits.inequality(play.scalings, play.form.numbers)
    form, size = relaxation.form, relaxation.stage.shape[-1]
    states, controls, free = form.states, form.controls, size - form.controls
    scales = power_of_two(norm(play.stakes.stiffness)[:, 0])
    # Units in which the solver sees numbers near 1.
    message = power_of_two(np.sqrt(play.slopes.energy.mean()))
    position = message * power_of_two(np.sqrt(norm(form.leverage).mean()))
    units = (
        np.concatenate([form.start[0, 0, 0, 0], np.full(states - 1, position), np.full(size - states, message)])
        / message
    )
    recentre = np.tile(np.eye(size), (form.rounds + 1, 1, 1, 1, 1))
    recentre[..., 1:states, :1] = play.moments.mean[..., 1:, :] / form.start[0, 0, 0, 0, 0]
    local = recentre * units
    inverse = np.linalg.inv(local[..., :states, :states])

    program = Program(form.rounds)
    symmetric, skew = basis(controls)[: None if np.any(inequality) else 0], basis(controls, skew=True)
    definite, twisted = (np.concatenate(pair)[None, :, None] for pair in ((symmetric, 0 * skew), (0 * symmetric, skew)))
    prices = program.new_variables(definite.shape[1])
    if len(symmetric):
        program.add(
            program.require_semidefinite(np.zeros((form.rounds, controls, controls))), prices, packed(definite[:, :, 0])
        )
    on_state, on_noise = basis(states), basis(free - states)
    values, noise_values = program.new_variables(len(on_state)), program.new_variables(len(on_noise))
    natural = congruence(inverse.mT, on_state[None, :, None])
    later = congruence((form.dynamics @ relaxation.inputs).mT, natural[1:])
    later = later + congruence(relaxation.inputs.mT, form.scatter(natural[1:]) + np.zeros((1, 1, 1, 1, 1)))
    growth = (scales[1:] / scales[:-1])[:, None, None]
    pad_state, pad_noise = np.eye(size, states), np.eye(size, free - states, -states)
    rows = []
    for kept in [np.r_[:states, free:size]] + [np.r_[states:size]] * (free > states):

        def terms(forms: Array, kept: Indices = kept) -> Array:
            return congruence(local[:-1].mT, forms)[:, :, 0][..., kept, :][..., kept]

        own = program.require_semidefinite(
            -terms(relaxation.stage)[:, 0] / scales[:, None, None] - np.diag(_MARGIN * (kept >= free))
        )
        program.add(own, values, packed(terms(congruence(pad_state, natural[:-1]))))
        program.add(own[:-1], values[1:], -growth * packed(terms(later))[:-1])
        program.add(own, prices, -packed(terms(relaxation.priced(inequality, definite, twisted))))
        if free > states:
            each = on_noise[None, :, None]
            program.add(
                own,
                noise_values,
                packed(
                    terms(
                        pad_noise @ each @ pad_noise.T
                        - congruence(pad_state, form.sample_cost(each) + 0 * natural[:1, :1])
                    )
                ),
            )
        rows.append(own)

    entering = np.concatenate(
        [play.moments.second[:1], np.broadcast_to(form.disturbance, (form.rounds, 1, 1, states, states))[:-1]]
    )
    cost, shares = np.zeros(program.variables), (scales / scales.max())[:, None] / message**2
    cost[values] = packed(congruence(inverse[:-1], entering))[:, 0, 0] * shares
    if free > states:
        cost[noise_values] = packed(form.sample_noise)[:, 0, 0] * shares
    solved = program.solve(cost)
    if solved is None:
        return None
    primal, dual = solved
    chosen, turned = (np.tensordot(primal[prices] * scales[:, None], each[0, :, 0], 1) for each in (definite, twisted))
    eigenvalues, vectors = np.linalg.eigh(chosen)
    root = vectors * np.sqrt(np.maximum(eigenvalues, 0))[:, None, :]
    moments = np.tensordot(dual[rows[0]], basis(states + controls), 1)
    gradient = (form.gradient @ local[:-1, ..., :states, :states])[:, 0, 0]
    energy = np.einsum("tij,tjk,tik->t", gradient, moments[:, :states, :states], gradient) + 1e-300
    changes = np.einsum("tij,tij->t", moments[:, states:, :states], gradient) / energy
    spreads = np.sqrt(np.abs(np.trace(moments[:, states:, states:], axis1=1, axis2=2) / energy - changes**2))
    return Proposal(
        PricedScalings(play.scalings[:, 0].copy(), np.zeros(form.rounds), root, turned / 2), changes, spreads
    )
