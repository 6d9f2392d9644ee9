"""The best multipliers for a relaxation, from a semidefinite program.

In each round and part, Π − (next Π) − form − multipliers must be positive semidefinite; minimise Σ ⟨entry, Π⟩.
The solver only proposes: ``riccati_bound`` works the bound out again from its multipliers.
"""

from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.solvers.exact.conic import Program, basis, packed
from gametools.solvers.exact.multipliers import Multipliers, priced, tether_slope
from gametools.solvers.exact.relaxation import Part, Relaxation

_MARGIN = 1e-6
"""Keeps the Riccati recursion's pivots away from zero, in units of each round's scale."""
_RETREATS = (0.0, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 0.5)


@dataclass(frozen=True, eq=False)
class Proposal:
    multipliers: list[Multipliers]
    occupancy: Array
    """The second moment of the first part's (state, control) in each round, under the relaxed strategy."""

    def candidates(self) -> list[list[Multipliers]]:
        """The best multipliers lie on the edge of those that prove anything, so retreat from it by steps."""
        return [[each.shrunk(share) for each in self.multipliers] for share in _RETREATS]


def _root(matrices: Array) -> Array:
    eigenvalues, vectors = np.linalg.eigh(matrices)
    return vectors * np.sqrt(np.maximum(eigenvalues, 0))[:, None, :]


class _Prices:
    """The variables of one set of multipliers: D's coordinates, then Ω's."""

    def __init__(self, program: Program, size: int, constrained: bool) -> None:
        symmetric, skew = basis(size)[: None if constrained else 0], basis(size, skew=True)
        self.definite, self.skew = (np.concatenate([symmetric, 0 * skew]), np.concatenate([0 * symmetric, skew]))
        self.variables = program.new_variables(len(self.skew))
        if constrained:
            rows = program.require_semidefinite(np.zeros((program.rounds, size, size)))
            program.add(rows, self.variables, packed(self.definite))

    def forms(self, part: Part, coefficients: Array) -> Array:
        return priced(part, coefficients, self.definite, self.skew)

    def read(self, solution: Array, scales: Array, weight: Array | None) -> Multipliers:
        coordinates = solution[self.variables] * scales[:, None]
        definite, skew = (np.tensordot(coordinates, matrices, 1) for matrices in (self.definite, self.skew))
        return Multipliers(_root(definite), skew / 2, weight)


def _tie(
    program: Program, relaxation: Relaxation, rows: list[Indices], prices: _Prices, coefficients: Array
) -> Indices:
    """Add a tethered part's terms, with ρβ ≥ ‖N z‖² for the coefficient ρ of b². Returns β's variables."""
    mean, spread = relaxation.parts
    assert spread.tether is not None
    scales, size = relaxation.round_scales, mean.form.shape[-1]
    constant, change = np.eye(size)[mean.states - 1], np.eye(size)[-1]
    fixed, forms = (spread.form / scales[:, None, None])[:, None], prices.forms(spread, coefficients)
    linear = packed(np.outer(constant, change) + np.outer(change, constant))
    program.shift(rows[0], -tether_slope(spread, fixed) * linear)
    program.add(rows[0], prices.variables, -tether_slope(spread, forms)[..., None] * linear)
    weight, square = program.new_variables(1), program.new_variables(1)
    program.add(rows[0], square, -packed(np.outer(change, change)))
    program.add(rows[1], weight, -packed(spread.gradient.mT @ spread.gradient)[:, None])
    root = _root(spread.tether)[:, None]

    def couplings(matrices: Array) -> Array:
        entries = 2 * matrices[..., spread.states :, : spread.states] @ root
        return entries.reshape(*entries.shape[:2], spread.states**2)

    cone = program.require_first_above_norm(np.pad(couplings(fixed)[:, 0], ((0, 0), (2, 0))))
    program.add(cone[:, :2], np.hstack([weight, square]), np.array([[1.0, 1.0], [1.0, -1.0]]))
    program.add(cone[:, 2:], prices.variables, couplings(forms))
    return weight


def propose(relaxation: Relaxation, coefficients: Array) -> Proposal | None:
    parts, scales = relaxation.parts, relaxation.round_scales
    program = Program(len(scales))
    bases = [basis(part.states) for part in parts]
    values = [program.new_variables(len(matrices)) for matrices in bases]
    sizes = {part.multipliers: part.controls for part in parts}
    prices = [_Prices(program, size, bool(coefficients.any())) for size in sizes.values()]
    growth = (scales[1:] / scales[:-1])[:, None, None, None]
    rows = []
    for part, value, matrices in zip(parts, values, bases, strict=True):
        margin = np.diag(_MARGIN * (np.arange(part.form.shape[-1]) >= part.states))
        own = program.require_semidefinite(-part.form / scales[:, None, None] - margin)
        program.add(own, value, packed(np.pad(matrices, ((0, 0), (0, part.controls), (0, part.controls)))))
        dynamics = part.dynamics[:-1, None]
        carried = dynamics.mT @ bases[part.successor] @ dynamics
        program.add(own[:-1], values[part.successor][1:], -packed(growth * carried))
        if part.spill is not None:
            traces = np.trace(bases[1], axis1=1, axis2=2)[:, None, None]
            program.add(own[:-1], values[1][1:], -packed(growth * traces * part.spill[:-1, None]))
        chosen = prices[part.multipliers]
        program.add(own, chosen.variables, -packed(chosen.forms(part, coefficients)))
        rows.append(own)
    weights = None if parts[-1].tether is None else _tie(program, relaxation, rows, prices[1], coefficients)

    cost = np.zeros(program.variables)
    for part, value in zip(parts, values, strict=True):
        cost[value] = packed(part.entry) * (scales / scales.max())[:, None]
    solved = program.solve(cost)
    if solved is None:
        return None
    primal, dual = solved
    weight = None if weights is None else np.maximum(primal[weights[:, 0]], 1e-12) * scales
    occupancy = np.tensordot(dual[rows[0]] * (scales.max() / scales)[:, None], basis(parts[0].form.shape[-1]), 1)
    return Proposal([each.read(primal, scales, weight) for each in prices], occupancy)
