"""Best-response dynamics: one iteration lets every client move once, until something ends the run."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field

import numpy as np

from gametools.base.arrays import Array
from gametools.base.errors import InputError
from gametools.base.progress import on_progress, step
from gametools.base.text import number
from gametools.checking.respond import first_responses, respond, searches_in_steps
from gametools.checking.response import Response
from gametools.checking.verdict import least_gain
from gametools.engines.interface import Engine, Outcome
from gametools.game.actions import ActionSet

RUNAWAY = 1e12
"""Past this scaling, rounding could hide a regret."""
_STEADY_GROWTH = 1e-11
_LEAP = 1e6
_CYCLE_CLOSENESS, _SAMPLED_CYCLE_CLOSENESS = 1e-9, 1e-5
_GROWTH_WINDOW = 9
"""Profiles that ``_keeps_growing`` looks at."""
_ROUNDING = 1e-14
_LEAST_AMPLITUDE = 1e-9


@dataclass(frozen=True)
class Stop:
    status: str
    reason: str
    period: int | None = None


_OVERFLOW = Stop("diverged", "the next best responses make training overflow")


def damped(row: Array, response: Array, damping: float, actions: ActionSet) -> Array:
    """Part of the way to the response. On |a| ≥ 1 a sign changes in one go, as nothing lies between."""
    mixed = response + damping * (row - response)
    return actions.nearest(np.where(row * response < 0, response, mixed) if actions.has_gap else mixed)


def _require_overflow(engine: Engine, error: InputError) -> None:
    """The exact engine refuses only what overflows. The simulator's refusals are real, as of a plug-in."""
    if not engine.is_exact:
        raise error


def outcome_of(engine: Engine, profile: Array) -> Outcome | None:
    """``None`` if training overflows."""
    try:
        outcome = engine.outcome(profile)
    except InputError as error:
        _require_overflow(engine, error)
        return None
    return None if outcome.diverged else outcome


def responses_to(
    engine: Engine, clients: Sequence[int], profile: Array, *, prove: bool, thorough: bool = True
) -> tuple[Response, ...] | None:
    """``None`` if training overflows, under the profile or under a response to it.

    With neither ``prove`` nor ``thorough``, they come from a first search, which is enough to move by.
    """
    try:
        # An exact response is too quick to be worth a line beside the count of iterations.
        with on_progress(None) if engine.is_exact and not prove else nullcontext():
            if prove or thorough:
                responses = respond(engine, clients, profile, prove=prove, thorough=thorough).responses
            else:
                responses = first_responses(engine, clients, profile).responses
    except InputError as error:
        _require_overflow(engine, error)
        return None
    return None if any(each.diverged or not math.isfinite(each.gain) for each in responses) else responses


@dataclass(eq=False)
class Iteration:
    """One iteration: the profile that it left, and each client's response when its turn came."""

    profile: Array
    responses: list[Response] = field(default_factory=list)
    stop: Stop | None = None


@dataclass(eq=False)
class Dynamics:
    engine: Engine
    simultaneous: bool
    damping: float
    tolerance: float
    path: list[Array]
    regrets: list[list[float]] = field(default_factory=list)
    final: Sequence[Response] | None = None
    """Everyone's response to the last profile, with whatever can be proved."""

    def run(self, max_iterations: int) -> Stop:
        if outcome_of(self.engine, self.path[0]) is None:
            return Stop("diverged", "training overflows under the starting scalings")
        stop = None
        while stop is None and len(self.path) <= max_iterations:
            with step("Playing best responses", len(self.path) - 1, max_iterations):
                stop = self._iterate()
        if self.final is None:
            # A regret that is surely above both ε and the tolerance needs no longer search.
            is_stepwise = searches_in_steps(self.engine) and self.tolerance <= self.engine.game.epsilon
            self.final = self._everyone(self.path[-1], prove=True, thorough=not is_stepwise)
        if stop is None or stop.status == "stopped":
            stop = self._judge_final() or stop
        return stop or Stop("stopped", "the limit on iterations was reached")

    def is_content(self, response: Response) -> bool:
        regret = response.gain if response.gain_interval is None else response.gain_interval[1]
        return regret <= self.tolerance and not response.unbounded

    def _everyone(self, profile: Array, *, prove: bool, thorough: bool = True) -> Sequence[Response] | None:
        return responses_to(self.engine, range(len(profile)), profile, prove=prove, thorough=thorough)

    def _iterate(self) -> Stop | None:
        profile = self.path[-1]
        iteration = self._everyone_moves(profile)
        if iteration.stop is None and all(map(self.is_content, iteration.responses)):
            # The proofs bring better starts for the search, and the whole search more: either may uncover a regret.
            exact = self.engine.is_exact
            is_final = not (exact or searches_in_steps(self.engine))
            self.final = iteration.responses if is_final else self._everyone(profile, prove=exact)
            if self.final is None or (stop := self._judge_final()):
                return _OVERFLOW if self.final is None else stop
            iteration = Iteration(profile.copy(), list(self.final))
            self._move(iteration.profile, max(self.final, key=lambda each: (not self.is_content(each), each.gain)))
        if np.array_equal(iteration.profile, profile):
            return iteration.stop or Stop("stopped", "the steps are too small to change the scalings")
        if outcome_of(self.engine, iteration.profile) is None:
            return _OVERFLOW
        gains = [response.gain for response in iteration.responses]
        self.path.append(iteration.profile)
        self.regrets.append(gains + [math.nan] * (len(profile) - len(gains)))
        self.final = None
        return iteration.stop or self._pattern()

    def _everyone_moves(self, start: Array) -> Iteration:
        iteration, clients = Iteration(start.copy()), range(len(start))
        for movers in [clients] if self.simultaneous else [[client] for client in clients]:
            responses = self._moves_of(movers, iteration.profile)
            iteration.responses += responses or ()
            iteration.stop = _OVERFLOW if responses is None else _unbounded(responses)
            if iteration.stop:
                break
            for response in responses or ():
                self._move(iteration.profile, response)
        return iteration

    def _moves_of(self, movers: Sequence[int], profile: Array) -> Sequence[Response] | None:
        """A short search will do, unless sampling error hides whether its move gains more than the tolerance."""
        if searches_in_steps(self.engine):
            responses = responses_to(self.engine, movers, profile, prove=False, thorough=False)
            if all(self.is_content(each) or least_gain(each) > self.tolerance for each in responses or ()):
                return responses
        return responses_to(self.engine, movers, profile, prove=False)

    def _move(self, profile: Array, response: Response) -> None:
        if not self.is_content(response):
            best, actions = np.array(response.witness.scalings), self.engine.game.actions
            profile[response.client] = damped(profile[response.client], best, self.damping, actions)

    def _judge_final(self) -> Stop | None:
        if self.final is None or not all(map(self.is_content, self.final)):
            return _unbounded(self.final or ())
        if limited := [response for response in self.final if response.at_search_limit]:
            reason = f"client {limited[0].label} is held back only by simulation.max_scaling; raise it to go on"
            return Stop("stopped", reason)
        return Stop("converged", "the search finds no move that gains more than the tolerance")

    def _pattern(self) -> Stop | None:
        if period := _period_of(self.path, (_CYCLE_CLOSENESS if self.engine.is_exact else _SAMPLED_CYCLE_CLOSENESS)):
            return Stop("cycling", f"play returns to the same scalings every {period} iterations", period)
        if self.engine.game.actions.is_bounded or not self.engine.is_exact:
            return None
        largest = _max_norm(self.path[-1])
        if largest > RUNAWAY:
            return Stop("diverged", f"the scalings have run away to {number(largest)}")
        if len(self.path) % _GROWTH_WINDOW == 0 and self._grows_for_ever():
            return Stop("diverged", f"the scalings grow without slowing, and have reached {number(largest)}")
        return None

    def _grows_for_ever(self) -> bool:
        """Steady growth may be a stretch on the way to an equilibrium, so it must go on far ahead too."""
        if not _keeps_growing(self.path, _STEADY_GROWTH * (1 - self.damping)):
            return False
        last, stride = self.path[-1], self.path[-1] - self.path[-3]
        actions = self.engine.game.actions
        ahead = [np.clip(last + _LEAP / (1 - self.damping) * stride, *actions.branch(last))]
        while len(ahead) <= _GROWTH_WINDOW:
            iteration = self._everyone_moves(ahead[-1])
            if iteration.stop:
                return False
            ahead.append(iteration.profile)
        here, there = (_max_norm(path[-1]) - _max_norm(path[-3]) for path in (self.path, ahead))
        return there >= (1 - 1e-4) * here and _keeps_growing(ahead, 0.01)


def _unbounded(responses: Sequence[Response]) -> Stop | None:
    for response in responses:
        if response.unbounded:
            return Stop("diverged", f"client {response.label} has no best response: its gain has no upper limit")
    return None


def _max_norm(profile: Array) -> float:
    return float(np.abs(profile).max())


def _period_of(path: Sequence[Array], closeness: float) -> int | None:
    """How many iterations ago play was here, to within ``closeness`` of how far it has been since.

    A shrinking oscillation misses its start by a fixed share of its amplitude, and so is no cycle.
    """
    amplitude, least = 0.0, _LEAST_AMPLITUDE * _max_norm(path[-1])
    for period in range(1, len(path)):
        distance = _max_norm(path[-1] - path[-1 - period])
        if amplitude > least and distance <= closeness * amplitude:
            return period
        amplitude = max(amplitude, distance)
    return None


def _keeps_growing(path: Sequence[Array], slowing: float) -> bool:
    """Whether the largest scaling has lately risen, by steps that shrank by at most the share ``slowing``.

    Steps span two iterations, since clients who move at once can take turns to lead.
    """
    if len(path) < _GROWTH_WINDOW:
        return False
    sizes = np.array([_max_norm(profile) for profile in path[-_GROWTH_WINDOW::2]])
    steps, rounding = np.diff(sizes), _ROUNDING * sizes[-1]
    return bool(np.all(steps > 1e3 * rounding) and np.all(steps[1:] >= (1 - slowing) * steps[:-1] - rounding))
