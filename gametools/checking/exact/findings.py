"""Best responses on the exact engine: which methods run, for whom, and within what work."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from gametools.base.arrays import Array
from gametools.base.progress import announce
from gametools.checking.exact import work
from gametools.checking.exact.adaptive import measure_policies
from gametools.checking.exact.bracket import Bracket
from gametools.checking.exact.branching import branch
from gametools.checking.exact.constant import bound_constants, search_constants
from gametools.checking.exact.intervals import split_intervals
from gametools.checking.exact.messages import settle_messages
from gametools.checking.exact.open_loop import settle
from gametools.checking.exact.priced import bound_by_even_prices, bound_by_program, bound_by_tether
from gametools.checking.exact.restarts import restart
from gametools.checking.precision import settled
from gametools.checking.response import BestResponses, Group, Response, response_of, revised
from gametools.engines.exact.algebra import batches
from gametools.engines.exact.engine import ExactEngine
from gametools.engines.exact.rounding import comparisons
from gametools.game.lies import AdaptiveScalings, AnyMessage, Biases, ConstantScaling, Scalings
from gametools.proofs.floor import Floor
from gametools.proofs.identities import NoInfluence, ScoreIdentity
from gametools.proofs.problem import BestResponseProblem

_SEARCHED = {
    Scalings: "every round's scaling, by exact ascent, with further starts where no proof closed the bracket",
    ConstantScaling: "one scaling for all rounds, on a grid refined around its peaks",
    AdaptiveScalings: "every round's scaling, then feedback policies built on the best of those and on the bound",
    Biases: "every round's bias, by a Riccati recursion on the means",
    AnyMessage: "every message that is linear in what the client has seen, by a Riccati recursion",
}
_TIGHTENING = "Tightening the bounds"
_FLOOR_TAILS = (0, 4, 12, 24)


@dataclass(frozen=True)
class _Step:
    stage: str
    run: Callable[[Bracket], object]
    work: Callable[[BestResponseProblem], float]
    applies: Callable[[BestResponseProblem], object] = lambda problem: True


def _couple(bracket: Bracket) -> None:
    settle([bracket], bracket.problem.coupled.baseline, bracket.scalings[:, None], prove=True)


def _branch(bracket: Bracket) -> None:
    budget = work.BUDGET_TO_DECIDE / 20 if bracket.is_undecided else work.BUDGET_TO_NARROW / 3
    branch(bracket, work.most_leaves(bracket.problem, budget))


def _split(bracket: Bracket) -> None:
    can_decide = bracket.is_undecided and bracket.problem.game.epsilon > 0  # no split bound is exactly 0
    budget = work.BUDGET_TO_DECIDE / 10 if can_decide else work.BUDGET_TO_NARROW / 4
    split_intervals(bracket, int(min(4 * work.MOST_LEAVES, budget / 2 / work.of_intervals(bracket.problem))))


def _can_tether(problem: BestResponseProblem) -> bool:
    is_noisy = problem.game.population.noise_std[list(problem.members)].all()
    return bool(is_noisy) and problem.engine.mechanism.messages.tensor is None


def _can_split(problem: BestResponseProblem) -> bool:
    """Without a payment, no part that reaches to infinity has a bound below the loss floor."""
    return problem.game.actions.is_bounded or problem.game.charges_messages(len(problem.members))


def _is_alone(problem: BestResponseProblem) -> bool:
    return len(problem.members) == 1


_COUPLED = _Step(_TIGHTENING, _couple, work.of_certificates, lambda each: each.engine.mechanism.blocks > 1)
_SIGNS = _Step("Bounding the lies that flip a sign", _branch, work.of_branching, lambda each: each.game.actions.has_gap)
_RESTARTS = _Step("Searching for better lies", restart, work.of_restarts)
_PROGRAM = _Step(_TIGHTENING, bound_by_program, work.of_program)
_TETHER = _Step(_TIGHTENING, bound_by_tether, work.of_program, _can_tether)
_INTERVALS = _Step(_TIGHTENING, _split, lambda each: 16 * work.of_intervals(each), _can_split)
_EVEN_PRICES = _Step(_TIGHTENING, bound_by_even_prices, work.of_even_prices)
_POLYNOMIAL = _Step("Bounding the constant scalings", bound_constants, work.of_polynomial, _is_alone)


class _Run:
    def __init__(self, engine: ExactEngine, groups: Sequence[Group], profile: Array | None, prove: bool) -> None:
        self.engine, self.game, self.groups, self.profile, self.prove = engine, engine.game, groups, profile, prove
        self.played = engine.game.played(profile)
        self.skipped: set[Group] = set()

    def put_aside(self, bracket: Bracket) -> Bracket:
        """Only one bracket's recursions are held at a time."""
        if len(self.groups) > 1:
            bracket.problem.forget()
        return bracket

    def opened(self, members: Group) -> Bracket:
        """The bracket before any search, with the proofs that need none."""
        bracket = Bracket(
            BestResponseProblem.on(self.engine, members, self.profile), self.played[list(members)].T.ravel()
        )
        if np.any(bracket.scalings != 1):
            bracket.comparison = comparisons(bracket.problem.baseline.staying())[0]
        if self.prove:
            bracket.offer_proof(NoInfluence())
            bracket.offer_proof(ScoreIdentity())
            if not self.game.charges_messages(len(members)):
                for tail in _FLOOR_TAILS[: None if not bracket.problem.joint.form.is_additive else 1]:
                    bracket.offer_proof(Floor(tail))
        return bracket

    def one_by_one(self, settle_one: Callable[[Bracket], None]) -> list[Bracket]:
        brackets: list[Bracket] = []
        for members in self.groups:
            announce("Finding best responses", len(brackets), len(self.groups))
            brackets.append(self.opened(members))
            settle_one(brackets[-1])
            self.put_aside(brackets[-1])
        return brackets

    def ascents(self, *, prove: bool) -> list[Bracket]:
        brackets = [self.put_aside(self.opened(members)) for members in self.groups]
        done = 0
        for size, alike in itertools.groupby(brackets, key=lambda bracket: len(bracket.problem.members)):
            wanting = [bracket for bracket in alike if bracket.bound > 0]
            for batch in batches(len(wanting), self.engine.entries_per_client * size**3 + self.game.clients):
                announce("Finding best responses", done, len(brackets))
                chosen, done = [wanting[row] for row in batch], done + len(batch)
                baseline = self.engine.baseline([bracket.problem.members for bracket in chosen], self.profile)
                settle(chosen, baseline, chosen[0].problem.limits.nearest(baseline.form.base[..., 0]), prove=prove)
        return brackets

    def narrow(self, brackets: list[Bracket], *steps: _Step) -> None:
        """Run costly steps on the brackets that need them, the widest gains first, as far as the budget goes."""
        for step in steps:
            wanting = [each for each in brackets if each.needs_work and step.applies(each.problem)]
            if step is _EVEN_PRICES and not self.game.lies.is_adaptive:
                wanting = [each for each in wanting if each.proved is None]
            wanting.sort(key=lambda each: -each.gain)
            affordable = work.affordable(
                brackets, wanting, max((step.work(each.problem) for each in wanting), default=1)
            )
            self.skipped |= {each.problem.members for each in wanting if each not in affordable}
            for done, bracket in enumerate(affordable):
                announce(step.stage, done, len(affordable))
                step.run(bracket)
                self.put_aside(bracket)

    def per_round(self) -> list[Bracket]:
        brackets = self.ascents(prove=self.prove)
        if self.prove:
            self.narrow(brackets, _COUPLED, _SIGNS)
            before = {bracket: bracket.gain for bracket in brackets}
            self.narrow(brackets, _RESTARTS)
            self.narrow([each for each in brackets if each.has_risen_from(before[each])], _SIGNS)
            self.narrow(brackets, _TETHER, _PROGRAM, _INTERVALS, _EVEN_PRICES)
        return brackets

    def constant(self) -> list[Bracket]:
        brackets = self.one_by_one(search_constants)
        if self.prove:
            self.narrow(brackets, _POLYNOMIAL)
        return brackets

    def widened(self, brackets: list[Bracket]) -> None:
        """A constant is one sequence among all, so a bound on those holds for it too."""
        game = dataclasses.replace(self.game, lies=Scalings(self.game.actions))
        wider = _Run(ExactEngine(game), [each.problem.members for each in brackets], self.profile, prove=True)
        for bracket, other in zip(brackets, wider.per_round(), strict=True):
            bracket.offer_bound(other.proved)

    def adaptive(self) -> list[Bracket]:
        brackets = self.ascents(prove=False)
        self.narrow(
            brackets,
            _EVEN_PRICES,
            dataclasses.replace(_PROGRAM, run=partial(bound_by_program, search=False), applies=_is_alone),
        )
        self.narrow(
            [each for each in brackets if each.proved is None or each.is_undecided],
            dataclasses.replace(_RESTARTS, run=partial(restart, prove=False)),
        )
        return brackets


@np.errstate(all="ignore")
def exact_responses(
    engine: ExactEngine, groups: Sequence[Group], profile: Array | None, *, prove: bool, rigorous: bool = False
) -> BestResponses:
    run, game, utilities = _Run(engine, groups, profile, prove), engine.game, engine.outcome(profile).utilities
    policies, notes = {}, []
    if not game.lies.only_scales:
        brackets = run.one_by_one(partial(settle_messages, prove=prove))
    elif game.lies.is_constant and game.rounds > 1:
        run.prove = prove and not rigorous
        brackets = run.constant()
        if prove and (wanting := [bracket for bracket in brackets if bracket.needs_work]):
            run.widened(wanting)
        if rigorous:
            notes.append("--rigorous bounds all per-round scalings, which can be far above the best constant's gain.")
    elif game.lies.is_adaptive and engine.is_random:
        brackets = run.adaptive()
        wanting = [bracket for bracket in brackets if bracket.needs_work and _is_alone(bracket.problem)]
        policies = measure_policies(wanting, game, len(brackets))
    else:
        brackets = run.per_round()
    responses = []
    for bracket in brackets:
        if not bracket.unbounded and bracket.bound < bracket.sure_gain:
            raise AssertionError(f"a witness of {bracket.problem.members} beats its bound, {bracket.proved}")
        witness, comparison = policies.get(bracket, (bracket.witness, bracket.comparison))
        if witness.members and bracket.other_lie is None and comparison.gain:  # as a replay will value it
            (comparison,) = comparisons(engine.play(witness.members[0], witness, profile))
        responses.append(response_of(game, bracket.problem.members, utilities, witness, comparison, bracket.proved))
    if profile is None:
        _revisit_swamped(engine, brackets, responses)
    if skipped := sum(each.problem.members in run.skipped and each.needs_work for each in brackets):
        alone = " With --client, one client gets a larger budget." if len(brackets) > 1 else ""
        notes.append(f"To bound the work, the costliest methods were left out for {skipped} of them.{alone}")
    searched = _SEARCHED[type(game.lies)]
    return BestResponses(tuple(responses), f"Searched {searched}.", tuple(notes))


def _revisit_swamped(engine: ExactEngine, brackets: list[Bracket], responses: list[Response]) -> None:
    """Unless the verdict is violated already, put in the first swamped lie that stays above ε in higher precision."""
    game = engine.game
    if any(each.gain > game.epsilon + each.tolerance for each in responses):
        return
    for row, bracket in enumerate(brackets):
        if bracket.swamped is not None and bracket.is_undecided:
            response = settled(engine, revised(game, responses[row], *bracket.swamped, bracket.proved))
            if response.gain > game.epsilon:
                responses[row] = response
                return
