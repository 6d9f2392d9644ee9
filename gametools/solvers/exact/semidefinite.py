"""The best multipliers for a relaxation, from a semidefinite program.

In each round and part, form + multipliers + (next Π) − Π must be negative semidefinite; minimise Σ ⟨entry, Π⟩.
The solver only proposes: ``riccati_bound`` works the bound out again from its multipliers.
"""

from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.solvers.exact.relaxation import Multipliers, Relaxation, priced

_MARGIN = 1e-6
"""Keeps the Riccati recursion's pivots away from zero, in units of each round's scale."""


@dataclass(frozen=True, eq=False)
class Proposal:
    multipliers: list[Multipliers]
    occupancy: list[Array]
    """Per part, the second moment of (state, control) in each round under the relaxed strategy."""


def program_work(relaxation: Relaxation) -> float:
    """Roughly proportional to the solver's time."""
    sizes = (part.form.shape[-1] * (part.form.shape[-1] + 1) / 2 for part in relaxation.parts)
    return len(relaxation.round_scales) * sum(size**2 * (1 + size / 100) + 150 for size in sizes)


def _packed(matrices: Array) -> Array:
    """Lower triangles as vectors, weighted so that inner products are kept."""
    rows, columns = np.tril_indices(matrices.shape[-1])
    return matrices[..., rows, columns] * np.where(rows == columns, 1, np.sqrt(2))


def _basis(size: int, skew: bool = False) -> Array:
    """An orthonormal basis of the symmetric (or skew) matrices, in the order of ``_packed``."""
    rows, columns = np.tril_indices(size, -1 if skew else 0)
    basis = np.zeros((len(rows), size, size))
    weights = np.where(rows == columns, 1, np.sqrt(0.5))
    basis[np.arange(len(rows)), columns, rows] = -weights if skew else weights
    basis[np.arange(len(rows)), rows, columns] = weights
    return basis


class _Program:
    """min cost·x such that bounds − matrix x lies in a product of semidefinite cones."""

    def __init__(self) -> None:
        self.variables = 0
        self.cones: list[int] = []
        self.bounds: list[Array] = []
        self.entries: list[tuple[Indices, Indices, Array]] = []

    def new_variables(self, rounds: int, each: int) -> Indices:
        self.variables += rounds * each
        return np.arange(self.variables - rounds * each, self.variables).reshape(rounds, each)

    def require_negative(self, constant: Array) -> Indices:
        """One inequality per round, constant + (terms added later) ⪯ 0. Returns its rows."""
        first = sum(bound.size for bound in self.bounds)
        self.cones += [constant.shape[-1]] * len(constant)
        self.bounds.append(-_packed(constant))
        return first + np.arange(self.bounds[-1].size).reshape(self.bounds[-1].shape)

    def add(self, rows: Indices, variables: Indices, matrices: Array) -> None:
        """Add Σ_k x[variables[t, k]] · matrices[t, k] to round t's inequality."""
        at_rows, at_columns, values = np.broadcast_arrays(
            rows[:, None, :], variables[:, :, None], _packed(matrices)
        )
        present = values != 0
        self.entries.append((at_rows[present], at_columns[present], values[present]))

    def solve(self, cost: Array) -> tuple[Array, Array] | None:
        import clarabel
        from scipy import sparse

        bounds = np.concatenate([bound.ravel() for bound in self.bounds])
        rows, columns, values = (np.concatenate(part) for part in zip(*self.entries, strict=True))
        if not all(np.isfinite(numbers).all() for numbers in (bounds, values, cost)):
            return None
        matrix = sparse.csc_matrix((values, (rows, columns)), shape=(len(bounds), self.variables))
        cones = [
            clarabel.PSDTriangleConeT(size) if size > 1 else clarabel.NonnegativeConeT(1)
            for size in self.cones
        ]
        settings = clarabel.DefaultSettings()
        settings.verbose, settings.max_iter, settings.max_threads = False, 60, 1
        settings.chordal_decomposition_enable = False
        no_square = sparse.csc_matrix((self.variables, self.variables))
        try:
            solution = clarabel.DefaultSolver(no_square, cost, matrix, bounds, cones, settings).solve()
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # how the solver reports a failed factorisation
                raise
            return None
        primal, dual = np.array(solution.x), np.array(solution.z)
        return (primal, dual) if np.isfinite(primal).all() and np.isfinite(dual).all() else None


def propose(relaxation: Relaxation, coefficients: Array) -> Proposal | None:
    parts, scales = relaxation.parts, relaxation.round_scales
    rounds, program = len(scales), _Program()
    state_bases = [_basis(part.states) for part in parts]
    values = [program.new_variables(rounds, len(basis)) for basis in state_bases]
    sizes = {part.multipliers: part.controls for part in parts}
    constrained = bool(coefficients.any())
    definite = [program.new_variables(rounds, len(_basis(size)) * constrained) for size in sizes.values()]
    skew = [program.new_variables(rounds, len(_basis(size, skew=True))) for size in sizes.values()]
    growth = (scales[1:] / scales[:-1])[:, None, None, None]

    inequalities = []
    for part, value, basis in zip(parts, values, state_bases, strict=True):
        is_control = np.arange(part.form.shape[-1]) >= part.states
        rows = program.require_negative(part.form / scales[:, None, None] + np.diag(_MARGIN * is_control))
        inequalities.append(rows)
        program.add(rows, value, -np.pad(basis, ((0, 0), (0, part.controls), (0, part.controls))))
        dynamics = part.dynamics[:-1, None]
        program.add(
            rows[:-1],
            values[part.successor][1:],
            growth * (dynamics.mT @ state_bases[part.successor] @ dynamics),
        )
        if part.spill is not None:
            traces = np.trace(state_bases[1], axis1=1, axis2=2)[:, None, None]
            program.add(rows[:-1], values[1][1:], growth * traces * part.spill[:-1, None])
        gradient, terms = part.gradient[:, None], coefficients[:, None]
        symmetric, twisted = _basis(part.controls), _basis(part.controls, skew=True)
        program.add(rows, skew[part.multipliers], priced(gradient, terms, 0 * twisted, twisted))
        if constrained:
            program.add(rows, definite[part.multipliers], priced(gradient, terms, symmetric, 0 * symmetric))
    if constrained:
        for variables, size in zip(definite, sizes.values(), strict=True):
            program.add(program.require_negative(np.zeros((rounds, size, size))), variables, -_basis(size))

    cost = np.zeros(program.variables)
    for part, value in zip(parts, values, strict=True):
        cost[value] = _packed(part.entry) * scales[:, None]
    cost_unit = scales.max()
    solved = program.solve(cost / cost_unit)
    if solved is None:
        return None
    primal, dual = solved
    multipliers = []
    for on_definite, on_skew, size in zip(definite, skew, sizes.values(), strict=True):
        matrices = np.tensordot(
            primal[on_definite] * scales[:, None], _basis(size)[: on_definite.shape[1]], 1
        )
        eigenvalues, vectors = np.linalg.eigh(matrices)
        twist = np.tensordot(primal[on_skew] * scales[:, None], _basis(size, skew=True), 1) / 2
        multipliers.append(Multipliers(vectors * np.sqrt(np.maximum(eigenvalues, 0))[:, None, :], twist))
    occupancy = [
        np.tensordot(dual[rows] * (cost_unit / scales[:, None]), _basis(part.form.shape[-1]), 1)
        for part, rows in zip(parts, inequalities, strict=True)
    ]
    return Proposal(multipliers, occupancy)
