"""A conic program with one copy of each constraint per round, solved by Clarabel."""

from typing import Any

import numpy as np

from gametools.base.arrays import Array, Indices


def packed(matrices: Array) -> Array:
    """Lower triangles as vectors, weighted so that inner products are kept."""
    rows, columns = np.tril_indices(matrices.shape[-1])
    return matrices[..., rows, columns] * np.where(rows == columns, 1, np.sqrt(2))


def basis(size: int, *, skew: bool = False) -> Array:
    """An orthonormal basis of the symmetric (or skew) matrices, in the order of ``packed``."""
    rows, columns = np.tril_indices(size, -1 if skew else 0)
    matrices = np.zeros((len(rows), size, size))
    weights = np.where(rows == columns, 1, np.sqrt(0.5))
    matrices[np.arange(len(rows)), columns, rows] = -weights if skew else weights
    matrices[np.arange(len(rows)), rows, columns] = weights
    return matrices


class Program:
    """Minimise cost·x such that each constraint's constant plus its terms in x lies in a cone."""

    def __init__(self, rounds: int) -> None:
        import clarabel

        self._clarabel = clarabel
        self.rounds, self.variables = rounds, 0
        self._cones: list[Any] = []
        self._constants = np.zeros(0)
        self._entries: list[tuple[Indices, Indices, Array]] = []

    def new_variables(self, each: int) -> Indices:
        """(T, each) indices into x."""
        self.variables += self.rounds * each
        return np.arange(self.variables - self.rounds * each, self.variables).reshape(self.rounds, each)

    def _require(self, cone: Any, constant: Array) -> Indices:
        first = len(self._constants)
        self._cones += [cone] * self.rounds
        self._constants = np.append(self._constants, constant)
        return first + np.arange(constant.size).reshape(constant.shape)

    def require_semidefinite(self, constant: Array) -> Indices:
        """Its rows, (T, ·), which take ``packed`` terms."""
        size, solver = constant.shape[-1], self._clarabel
        return self._require(
            solver.PSDTriangleConeT(size) if size > 1 else solver.NonnegativeConeT(1), packed(constant)
        )

    def require_first_above_norm(self, constant: Array) -> Indices:
        """The first entry of each vector must be at least the norm of the others."""
        return self._require(self._clarabel.SecondOrderConeT(constant.shape[-1]), constant)

    def add(self, rows: Indices, variables: Indices, terms: Array) -> None:
        """Add Σ_k x[variables[t, k]] · terms[t, k] to ``rows[t]``."""
        at_rows, at_columns, values = np.broadcast_arrays(rows[:, None, :], variables[:, :, None], terms)
        present = values != 0
        self._entries.append((at_rows[present], at_columns[present], values[present]))

    def solve(self, cost: Array) -> tuple[Array, Array] | None:
        """The solver's last x and dual, however it ended; ``None`` if they are not finite."""
        from scipy import sparse

        constants = self._constants
        rows, columns, values = (np.concatenate(part) for part in zip(*self._entries, strict=True))
        if not all(np.isfinite(numbers).all() for numbers in (constants, values, cost)):
            return None
        matrix = sparse.csc_matrix((-values, (rows, columns)), shape=(len(constants), self.variables))
        settings = self._clarabel.DefaultSettings()
        settings.verbose, settings.max_iter, settings.max_threads = False, 50, 1
        settings.chordal_decomposition_enable = settings.iterative_refinement_enable = False
        no_square = sparse.csc_matrix((self.variables, self.variables))
        try:
            solution = self._clarabel.DefaultSolver(no_square, cost, matrix, constants, self._cones, settings).solve()
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # how the solver reports a failed factorisation
                raise
            return None
        primal, dual = np.array(solution.x), np.array(solution.z)
        return (primal, dual) if np.isfinite(primal).all() and np.isfinite(dual).all() else None
