"""The best bias, and the best of all messages. Both come from the Riccati recursion that also bounds them.

Where its pivots hold, one recursion settles a whole batch of clients. The rest are taken one by one: coalitions, ties,
gains without a limit, and states that a prior hides.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from gametools.base.arrays import Array, NestedView, nested
from gametools.base.progress import announce
from gametools.checking.exact.bracket import Bracket
from gametools.checking.exact.runaway import follow
from gametools.checking.response import Group
from gametools.engines.exact.algebra import batches, congruence, joined, lifted, norm, product, solve, take_rows, trace
from gametools.engines.exact.engine import ExactEngine, loop_of
from gametools.engines.exact.form import at
from gametools.engines.exact.loop import Loop
from gametools.engines.exact.mechanism import Mechanism
from gametools.engines.exact.play import Baseline, Play
from gametools.engines.exact.rounding import comparisons
from gametools.game.strategy import Feedback, Strategy, cases_of, from_blocks
from gametools.proofs.problem import BestResponseProblem
from gametools.proofs.relaxation import FreeMessages, Relaxation
from gametools.proofs.riccati import Solution

ENTRIES_PER_ENTRY = 4
"""About how much larger the recursion's arrays are than the state's, for the size of a batch."""
_RELUCTANCES = (1e-10, 1e-5, 1e-4, 1e-3, 1e-1, 10.0)
"""A cost on the lie's size, as a share of its stiffness, that picks one of the best lies where several tie."""


class _Control:
    """The relaxation's best u, as maps of the state and of the own noise, for each row of its solution.

    It starts after the last round that is not concave in some row. In that round it has a ``kick``, for the first row.
    """

    def __init__(self, solution: Solution) -> None:
        states = solution.cost_to_go.shape[-1]
        self.failed = int(np.flatnonzero(~solution.holds.all(axis=1)).max(initial=-1))
        gains = solve(solution.pivots, solution.coupling)
        gains[: self.failed + 1] = 0
        self.on_state = gains[..., :states]
        self.on_noise = gains[..., states:] if gains.shape[-1] > states else 0 * solution.pivots
        self.kick = np.zeros((*gains.shape[:-1], 1))
        if self.failed >= 0 and np.isfinite(solution.pivots[self.failed]).all():
            eigenvalues, vectors = np.linalg.eigh(solution.pivots[self.failed, 0])
            block = eigenvalues[:, 0].argmin()
            self.kick[self.failed, 0, block] = vectors[block, :, :1]

    @classmethod
    def reluctant(cls, play: Play, reluctance: float, *, of_means: bool) -> "_Control":
        relaxation, form = Relaxation.of(play, of_means=of_means, with_margins=False), play.form
        size = relaxation.stage.shape[-1]
        scale = norm(play.stakes.stiffness)
        scale = scale if scale.any() else norm(play.stakes.coupling)
        is_free = not np.any(form.constants) or not np.any(form.charges)
        cost = lifted(reluctance * np.maximum(scale, scale.max() * is_free + 1e-300))
        return cls(relaxation.solve(-cost * np.diag(1.0 * (np.arange(size) >= size - form.controls))))

    def along_the_means(self, play: Play, kick: float = 0.0) -> Array:
        """u in each round and row, where nothing is random."""
        form, mean, added = play.form, play.form.start[0], []
        for t in range(form.rounds):
            added.append(product(self.on_state[t], mean) + kick * self.kick[t])
            mean = product(at(play.loop.transition, t), mean) + product(at(form.leverage, t), added[-1])
        return np.array(added)

    def as_message(self, play: Play) -> tuple[Array, Array]:
        """m as maps of the state and of the true message."""
        form = play.form
        on_state = self.on_state - product(self.on_noise, form.gradient)
        return on_state, self.on_noise + play.loop.scaling * np.eye(form.controls)


def _biased(problem: BestResponseProblem, play: Play, control: _Control, kick: float) -> Strategy:
    return _as_bias(problem, play.form.base[:, 0], control.along_the_means(play, kick)[:, 0])


def _as_bias(problem: BestResponseProblem, base: Array, added: Array) -> Strategy:
    """From one row's base scalings and u."""
    biases = from_blocks(added[..., 0], len(problem.members)) / problem.engine.mechanism.message_scale
    rows = zip(base.T, biases.swapaxes(0, 1), strict=True)
    is_free = problem.game.lies.is_unrestricted
    return Strategy.joint(problem.members, [Strategy.of(row if is_free else row**0, bias=bias) for row, bias in rows])


def _as_feedback(problem: BestResponseProblem, on_state: Array, on_gradient: Array) -> Strategy:
    """From m = on_state · z + on_gradient · g. A hidden part of z is taken at its mean, or estimated."""
    mechanism, game = problem.engine.mechanism, problem.game
    if game.prior_std and game.participation is None and on_state[..., _first_hidden(mechanism) :].any():
        feedback = _filtered(problem, on_state, on_gradient)
    else:
        reads = tuple(problem.game.readings)
        known = on_state[..., : 1 + mechanism.width * sum(mechanism.memory[name] for name in reads)]
        to_state: Array = np.linalg.inv(mechanism.readings(reads)[..., : known.shape[-1]]).astype(float)
        maps = product(known, to_state) / mechanism.message_scale
        by_presence = on_state.shape[-2] > mechanism.width * len(problem.members)
        cases = cases_of(len(problem.members), mechanism.width, by_presence)
        on_gradient = on_gradient * (cases[:, None] == cases)  # the rest is rounding
        views: Any = NestedView(maps[:, 0]), NestedView(on_gradient[:, 0])
        feedback = Feedback(reads=reads, on_state=views[0], on_gradient=views[1], by_presence=by_presence)
    truth = np.ones(game.rounds)
    return Strategy.joint(
        problem.members, [Strategy.of(truth, feedback=feedback), *[Strategy.of(truth)] * (len(problem.members) - 1)]
    )


def _filtered(problem: BestResponseProblem, on_state: Array, on_gradient: Array) -> Feedback:
    """m = on_state · ẑ + on_gradient · g, where ẑ is Kalman's estimate of a state that a prior partly hides.

    The strategy's memory is ẑ less the first state, without its constant.
    """
    mechanism, form = problem.engine.mechanism, problem.joint.form
    states, width, unit = form.states, mechanism.width, mechanism.frame.unit
    theta = mechanism.part("theta")[0]
    estimate = joined([np.zeros((states, width)), np.eye(states, states - 1, -1), form.start[0, 0]], -1)
    # The same, but with θ read rather than remembered.
    seen = joined([np.eye(width), np.zeros((width, states - 1)), -mechanism.frame.column(mechanism.frame.centre)], -1)
    estimate = estimate + theta.T @ (seen - theta @ estimate)
    loop = Loop(form, on_gradient, on_state)
    inputs = loop.input_moment(loop.moments().second[:-1])[0]
    error, updates = form.start_covariance[0, 0], []
    for t in range(form.rounds):
        drift, leverage = at(form.drift, t)[0], at(form.leverage, t)[0]
        noise = sum((channel.covariance(inputs[t], t) for channel in form.channels), at(form.disturbance, t))[0]
        error = congruence(drift, error) + noise
        gain = error @ theta.T @ np.linalg.pinv(theta @ error @ theta.T, rcond=1e-9, hermitian=True)
        gain = gain * (np.abs(theta @ error @ theta.T).max() > 1e-20 * unit * unit)
        kept = np.eye(states) - gain @ theta
        error = congruence(kept, error)
        predicted = kept @ drift @ estimate
        predicted[..., -1:] -= gain @ mechanism.frame.column(mechanism.frame.centre) + form.start[0, 0]
        updates.append(joined([predicted, kept @ leverage * form.message_scale, gain], -1)[:, 1:])
    maps = on_state[:, 0] @ estimate / form.message_scale
    return Feedback(
        reads=("theta",), on_state=nested(maps), on_gradient=nested(on_gradient[:, 0]), update=nested(updates)
    )


def _first_hidden(mechanism: Mechanism) -> int:
    return 1 + mechanism.width * sum(mechanism.memory.get(name, 0) for name in ("theta", "velocity", "previous"))


def _reacting(
    problem: BestResponseProblem, play: Play, control: _Control, kick: float, *, sees_all: bool = True
) -> Strategy:
    on_state, on_gradient = control.as_message(play)
    on_state[..., :1] += kick * control.kick / play.form.start[0, 0, 0, 0, 0]
    if not sees_all:
        on_state[..., _first_hidden(problem.engine.mechanism) :] = 0
    return _as_feedback(problem, on_state, on_gradient)


def _without_own_noise(problem: BestResponseProblem, play: Play) -> Strategy:
    """Send the gradient's mean. A member's own shift is zero."""
    form, theta = play.form, np.arange(play.form.states) <= problem.engine.mechanism.width
    on_state = np.broadcast_to(form.gradient * theta, (form.rounds, *form.gradient.shape[1:]))
    return _as_feedback(problem, on_state, np.zeros((*on_state.shape[:-1], form.controls)))


def settle_in_a_batch(brackets: Sequence[Bracket], baseline: Baseline, *, prove: bool) -> list[Bracket]:
    """For clients who lie alone among truthful ones, a row of the ``baseline`` each. Gives those that it settles."""
    engine, play = brackets[0].problem.engine, baseline.staying()
    reacts = engine.game.lies.is_unrestricted and engine.is_random
    bounds, solution = FreeMessages().solved(play, of_means=brackets[0].problem.only_adds_a_bias)
    holding = [row for row, bound in enumerate(bounds) if bound is not None]
    if not holding:
        return []
    if len(holding) < len(brackets):
        play, solution = play.of_rows(np.array(holding)), take_rows(solution, holding)
    problems, control = [brackets[row].problem for row in holding], _Control(solution)
    if reacts:
        on_state, on_gradient = control.as_message(play)
        lies = [_as_feedback(each, on_state[:, [row]], on_gradient[:, [row]]) for row, each in enumerate(problems)]
        loops = [loop_of(play.form, engine.mechanism, lie) for lie in lies]  # as a replay will value them
        loop = Loop(play.form, on_gradient, np.concatenate([each.feedback for each in loops], axis=1))
    else:
        added = control.along_the_means(play)
        lies = [_as_bias(each, play.form.base[:, 0], added[:, row]) for row, each in enumerate(problems)]
        loop = Loop(play.form, play.loop.scaling, added * engine.mechanism.readings(()))
    settled = []
    for row, lie, comparison in zip(holding, lies, comparisons(Play(play.baseline, loop)), strict=True):
        bracket, bound = brackets[row], bounds[row]
        assert bound is not None
        bracket.offer_witness(lie, comparison)
        bracket.offer_bound(bound if prove else None)
        settled += [bracket] * (bound.value <= bracket.target)
    return settled


def _is_exact(bracket: Bracket) -> bool:
    """Whether the witness attains the bound."""
    return (
        bracket.proved is not None and not bracket.needs_work and bracket.bound - bracket.gain <= 1e-9 * bracket.bound
    )


def settle_messages(bracket: Bracket, *, prove: bool) -> None:
    if _is_exact(bracket):
        return
    problem, game = bracket.problem, bracket.problem.game
    play, reacts = problem.joint.staying(), game.lies.is_unrestricted
    # A bias is the same whoever is present, so its form has one message for each member.
    fixed = problem.engine.joint(problem.members, problem.profile).staying()
    if prove and bracket.needs_work:
        bracket.offer_proof(FreeMessages())
        if bracket.proved is None:
            bracket.offer_proof(FreeMessages(in_fractions=True))
    size = float(np.sqrt(trace(play.moments.second).max()))
    if reacts and problem.engine.is_random and game.rule.accounts:
        bracket.offer_strategy(_without_own_noise(problem, play))
    for reluctance in _RELUCTANCES:
        if _is_exact(bracket):
            return
        control = _Control.reluctant(fixed, reluctance, of_means=True)
        if (
            control.failed >= 0
            and bracket.proved is None
            and follow(bracket, partial(_biased, problem, fixed, control), size)
        ):
            return
        bracket.offer_strategy(_biased(problem, fixed, control, 0.0))
        if reacts and problem.engine.is_random:
            control = _Control.reluctant(play, reluctance, of_means=False)
            blind = partial(_reacting, problem, play, control, sees_all=not game.prior_std)
            if control.failed >= 0 and bracket.proved is None and follow(bracket, blind, size):
                return
            bracket.offer_strategy(_reacting(problem, play, control, 0.0))
        if control.failed < 0:
            break
    if prove and bracket.proved is None:  # the gain may be exactly linear
        timid = _biased(problem, fixed, _Control.reluctant(fixed, 1.0, of_means=True), 0.0)
        follow(bracket, partial(_stretched, timid), 1.0)


def _stretched(lie: Strategy, factor: float) -> Strategy:
    parts = [Strategy.of(part.scalings, bias=part.bias and factor * np.array(part.bias)) for part in lie.parts]
    return Strategy.joint(lie.members or (0,), parts)


@np.errstate(all="ignore")
def most_tempted(engine: ExactEngine, clients: Sequence[Group]) -> list[Group]:
    """Those whose best message may gain most: the one with the highest bound, and any that have none.

    One recursion serves a whole batch of clients, which is far quicker than finding each one's witness.
    """
    bounds: list[float] = []
    for batch in batches(len(clients), ENTRIES_PER_ENTRY * engine.entries_per_client + engine.game.clients):
        announce("Looking beyond the allowed lies", len(bounds), len(clients))
        relaxation = Relaxation.of(engine.baseline([clients[row] for row in batch]).staying(), with_margins=False)
        bounds += relaxation.worths(relaxation.solve()).tolist()
    is_finite = np.isfinite(bounds)
    highest = np.argmax(np.where(is_finite, bounds, -np.inf))
    return [client for row, client in enumerate(clients) if row == highest or not is_finite[row]]
