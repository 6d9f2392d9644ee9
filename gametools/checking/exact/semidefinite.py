"""The best multipliers for the multiplier bound and the tethered bound, from semidefinite programs.

Each bound is a Riccati recursion, whose cost-to-go V is here a variable. In each round, V − (next V) − stage −
multipliers must be positive semidefinite, and the first V as small as can be. Clarabel only proposes: the proof
works the bound out again.
"""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.engines.exact.algebra import congruence, inner, norm, power_of_two
from gametools.engines.exact.play import Play
from gametools.proofs.limits import Limits
from gametools.proofs.relaxation import PricedScalings, Relaxation
from gametools.proofs.tethered import Tethered, TetheredRelaxations

_MARGIN = 1e-7
"""Keeps the Riccati recursion's pivots away from zero, in units of each round's scale."""
_RETREATS = (0.0, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 0.5)


@dataclass(frozen=True, eq=False)
class RelaxedStrategy:
    """The strategy that attains the multiplier bound, as if it added a random b to each round's scaling."""

    changes: Array
    spreads: Array
    """The mean and the standard deviation of b."""
    energies: Array
    """E‖g‖², up to a factor."""


def retreats(proof: PricedScalings | Tethered) -> Iterator[PricedScalings | Tethered]:
    """The best multipliers lie on the edge of those that prove anything, so retreat from it by steps."""
    for share in _RETREATS:
        factors = {"root": np.sqrt(1 - share), "twist": 1 - share}
        held = vars(proof).items()
        shrunk = {name: value * factors[end] for name, value in held if (end := name.split("_")[-1]) in factors}
        yield dataclasses.replace(proof, **shrunk)


def _packed(matrices: Array) -> Array:
    """Lower triangles as vectors, weighted so that inner products are kept."""
    rows, columns = np.tril_indices(matrices.shape[-1])
    return matrices[..., rows, columns] * np.where(rows == columns, 1, np.sqrt(2))


def _basis(size: int, *, skew: bool = False) -> Array:
    """An orthonormal basis of the symmetric (or skew) matrices, in the order of ``_packed``."""
    rows, columns = np.tril_indices(size, -1 if skew else 0)
    matrices = np.zeros((len(rows), size, size))
    weights = np.where(rows == columns, 1, np.sqrt(0.5))
    matrices[np.arange(len(rows)), columns, rows] = -weights if skew else weights
    matrices[np.arange(len(rows)), rows, columns] = weights
    return matrices


class _ConicProgram:
    """Minimise cost·x such that each constraint's constant plus its terms in x lies in a cone, in every round."""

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
        """Its rows, (T, ·), which take ``_packed`` terms."""
        size, solver = constant.shape[-1], self._clarabel
        return self._require(
            solver.PSDTriangleConeT(size) if size > 1 else solver.NonnegativeConeT(1), _packed(constant)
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


class _Inequality:
    """One matrix inequality a round, in the variables ``local`` · x, so that the solver sees numbers near 1."""

    def __init__(self, program: "_Program", relaxation: Relaxation, local: Array) -> None:
        self.program, self.local, size = program, local, local.shape[-1]
        controls = np.arange(size) >= size - relaxation.gradient.shape[-2]
        stage = congruence(local.mT, relaxation.stage)[:, 0, 0] / program.scales[:, None, None]
        self.rows = program.require_semidefinite(-stage - np.diag(_MARGIN * controls))

    def add(self, variables: Indices, forms: Array, *, later: bool = False) -> None:
        """Σ_k x_k forms_k joins the stage. With ``later``, the variables are the next round's."""
        terms = -_packed(congruence(self.local.mT, forms)[:, :, 0])
        terms = np.broadcast_to(terms, (len(self.rows), *terms.shape[1:]))
        if later:
            self.program.add(self.rows[:-1], variables[1:], terms[:-1] * self.program.growth)
        else:
            self.program.add(self.rows, variables, terms)

    def add_values(self, relaxation: Relaxation, variables: Indices, values: Array) -> None:
        """``values`` is a basis for V in each of the T + 1 rounds, or in all."""
        form, (now, later) = relaxation.form, (values, values) if len(values) == 1 else (values[:-1], values[1:])
        self.add(variables, -congruence(np.eye(self.local.shape[-2], form.states), now))
        carried = congruence((form.dynamics @ relaxation.inputs).mT, later)
        self.add(variables, carried + congruence(relaxation.inputs.mT, form.scatter(later)), later=True)


class _Prices:
    """The variables of one D and one Ω."""

    def __init__(self, program: "_Program", size: int, inequality: tuple[Array, Array, Array]) -> None:
        symmetric, skew = _basis(size)[: None if np.any(inequality) else 0], _basis(size, skew=True)
        pairs = (symmetric, 0 * skew), (0 * symmetric, skew)
        self.definite, self.skew = (np.concatenate(pair)[None, :, None] for pair in pairs)
        self.program, self.variables = program, program.new_variables(self.skew.shape[1])
        if len(symmetric):
            rows = program.require_semidefinite(np.zeros((program.rounds, size, size)))
            program.add(rows, self.variables, _packed(self.definite[:, :, 0]))

    def read(self, solution: Array) -> tuple[Array, Array]:
        """A root and a twist."""
        coordinates = solution[self.variables] * self.program.scales[:, None]
        definite, skew = (np.tensordot(coordinates, each[0, :, 0], 1) for each in (self.definite, self.skew))
        return _root(definite), skew / 2


class _Program(_ConicProgram):
    """With the units of a play, in which the solver sees numbers near 1."""

    def __init__(self, play: Play) -> None:
        super().__init__(play.form.rounds)
        self.scales = power_of_two(norm(play.stakes.stiffness)[:, 0])
        self.growth = (self.scales[1:] / self.scales[:-1])[:, None, None]
        self.position = float(power_of_two(np.sqrt(norm(play.form.leverage).mean())))
        """A typical gap in the state, per unit of message."""


def _root(matrices: Array) -> Array:
    eigenvalues, vectors = np.linalg.eigh(matrices)
    return vectors * np.sqrt(np.maximum(eigenvalues, 0))[..., None, :]


def _relaxed_strategy(gradient: Array, dual: Array, noise: Array | None = None) -> RelaxedStrategy:
    """``dual`` holds the second moments of the state and the control, ``noise`` of the own noise and the control."""
    controls, states = gradient.shape[-2:]
    moments = np.tensordot(dual, _basis(states + controls), 1)
    fresh = (
        np.tensordot(noise, _basis(2 * controls), 1) if noise is not None else np.zeros((1, 2 * controls, 2 * controls))
    )
    energy = np.einsum("tij,tjk,tik->t", gradient, moments[:, :states, :states], gradient) + 1e-300
    energy = energy + np.einsum("tii->t", fresh[:, :controls, :controls])
    along = np.einsum("tij,tij->t", moments[:, states:, :states], gradient)
    along = along + np.einsum("tii->t", fresh[:, controls:, :controls])
    squares = np.einsum("tii->t", moments[:, states:, states:]) + np.einsum("tii->t", fresh[:, controls:, controls:])
    changes = along / energy
    return RelaxedStrategy(
        changes, np.sqrt(np.abs(squares / energy - changes**2)), energy / (moments[:, 0, 0] + 1e-300)
    )


def propose_prices(play: Play, limits: Limits) -> tuple[PricedScalings, RelaxedStrategy] | None:
    """For one row of one block. The state and the own noise each get an inequality with the control."""
    relaxation, inequality = Relaxation.of(play), limits.inequality(play.scalings, play.form.numbers)
    program, form, size = _Program(play), play.form, relaxation.stage.shape[-1]
    states, free, message = form.states, size - form.controls, power_of_two(np.sqrt(play.slopes.energy.mean()))
    local = np.tile(np.diag(np.where(np.arange(size) < states, program.position, 1)), (form.rounds + 1, 1, 1, 1, 1))
    local[..., :states, :1] = play.moments.mean / message
    inverse = np.linalg.inv(local[..., :states, :states])
    on_state, on_noise = congruence(inverse.mT, _basis(states)[None, :, None]), _basis(free - states)[None, :, None]
    values, noise_values = (program.new_variables(each.shape[1]) for each in (on_state, on_noise))
    prices, parts = _Prices(program, form.controls, inequality), []
    for kept in [np.r_[:states, free:size]] + [np.r_[states:size]] * (free > states):
        parts.append(_Inequality(program, relaxation, local[:-1][..., kept]))
        parts[-1].add_values(relaxation, values, on_state)
        parts[-1].add(prices.variables, relaxation.priced(inequality, prices.definite, prices.skew))
        if free > states:
            carried = congruence(np.eye(size, states), form.sample_cost(on_noise))
            parts[-1].add(noise_values, carried - congruence(np.eye(size, free - states, -states), on_noise))
    arriving = np.broadcast_to(form.disturbance, play.moments.second[1:].shape)
    cost, shares = np.zeros(program.variables), (program.scales / program.scales.max())[:, None] / message**2
    cost[values] = _packed(congruence(inverse, np.concatenate([play.moments.second[:1], arriving])))[:-1, 0, 0] * shares
    if free > states:
        cost[noise_values] = _packed(form.sample_noise)[:, 0, 0] * shares
    if (solved := program.solve(cost)) is None:
        return None
    primal, dual = solved
    proof = PricedScalings(play.scalings[:, 0].copy(), np.zeros(form.rounds), *prices.read(primal))
    duals, gradient = [dual[part.rows] for part in parts], form.gradient @ local[:-1, ..., :states, :states]
    return proof, _relaxed_strategy(gradient[:, 0, 0], *duals)


def propose_tether(play: Play, limits: Limits, tether: float) -> Tethered | None:
    """For one row of one block. Beside β there is a ρ with ρβ ≥ ‖N z‖², which is the coefficient of b²."""
    parts, program, states, controls = (
        TetheredRelaxations(play, limits, tether),
        _Program(play),
        play.form.states,
        play.form.controls,
    )
    units = np.concatenate([[1 / parts.unit], np.full(states - 1, program.position), np.ones(controls + 1)])
    means = _Inequality(program, parts.means, np.diag(units)[None, None, None])
    spread = _Inequality(program, parts.spread, np.diag(units[1:-1])[None, None, None])
    on_means, on_spread = (
        congruence(np.diag(1 / each), _basis(len(each)))[None, :, None] for each in (units[:states], units[1:states])
    )
    mean_values, spread_values = (program.new_variables(each.shape[1]) for each in (on_means, on_spread))
    means.add_values(parts.means, mean_values, on_means)
    spread.add_values(parts.spread, spread_values, on_spread)
    noise, carried = parts.from_spread(on_spread)
    means.add(spread_values, carried, later=True)
    mean_prices, prices = _Prices(program, controls + 1, parts.inequality), _Prices(program, controls, parts.at_ends)
    means.add(mean_prices.variables, parts.means.priced(parts.inequality, mean_prices.definite, mean_prices.skew))
    priced, square = parts.spread.priced(parts.at_ends, prices.definite, prices.skew), parts.unit**2 * np.ones((1, 1))
    if prices.variables.size:
        spread.add(prices.variables, priced)
        means.add(prices.variables, parts.on_scaling(parts.crossed(priced), 0 * square))

    weight, length, relief = (program.new_variables(1) for _ in range(3))
    gradient = parts.spread.gradient @ np.eye(states - 1, states - 1 + controls)
    spread.add(weight, gradient.mT @ gradient)
    means.add(length, parts.on_scaling(0 * square, square))
    root = _root(parts.covariance) * 2 / parts.unit
    fixed, varying = (
        (parts.coupling(each) @ root).reshape(*each.shape[:2], controls * (states - 1))
        for each in (parts.spread.stage, priced)
    )
    cone = program.require_first_above_norm(np.pad(fixed[:, 0] / program.scales[:, None], ((0, 0), (2, 0))))
    program.add(cone[:, :2], np.hstack([weight, length]), np.array([[1.0, 1.0], [1.0, -1.0]]))
    program.add(cone[:, 2:], prices.variables, varying)
    means.add(relief, parts.on_scaling(parts.signs * square, 0 * square))
    least, most = (program.require_semidefinite(np.full((program.rounds, 1, 1), end)) for end in (0, _MARGIN))
    program.add(np.hstack([least, most]), relief, np.array([[1.0, -1.0]]))
    program.add(
        most[:-1],
        spread_values[1:],
        (np.broadcast_to(noise, spread_values.shape)[:-1] / square)[..., None] * program.growth,
    )

    cost = np.zeros(program.variables)
    first = inner(on_spread, play.form.start_covariance[..., 1:, 1:])[0] * (parts.loose / parts.unit) ** 2
    cost[mean_values[0, 0]], cost[spread_values[0]] = 1, first
    cost *= program.scales[0] / program.scales.max()
    if (solved := program.solve(cost)) is None:
        return None
    primal, _ = solved
    weights = np.maximum(primal[weight[:, 0]], _MARGIN / 100) * program.scales
    reliefs = np.maximum(primal[relief[:, 0]], 0) * program.scales * parts.unit**2
    return Tethered(
        play.scalings[:, 0].copy(), *mean_prices.read(primal), *prices.read(primal), weights, reliefs, tether
    )
