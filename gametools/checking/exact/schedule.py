"""The schedule of the search for best responses on the exact engine: what runs, in what order, and for whom.

Each client or coalition has a ``Bracket``, from the gain of its best witness to its best bound.

1. Every bracket gets a first search, which depends on the kind of lie. In most games that closes it.
2. Costlier stages then run in turn on the brackets that are still open, as far as the budget in ``work`` goes.
   Unless the search is thorough, they run only where they can change the verdict or the worst gain.
3. Each bracket becomes a response, and the verdict is drawn from those.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from gametools.base.arrays import Array
from gametools.base.progress import announce
from gametools.base.threads import thread_pools
from gametools.checking.exact import work
from gametools.checking.exact.adaptive import is_better, measure_policies
from gametools.checking.exact.bracket import Bracket
from gametools.checking.exact.branch_and_bound import branch_and_bound
from gametools.checking.exact.certificates import ascend_and_certify
from gametools.checking.exact.constant import bound_constants, search_constants
from gametools.checking.exact.messages import ENTRIES_PER_ENTRY, settle_in_a_batch, settle_messages
from gametools.checking.exact.noise import add_noise, bound_noise, bound_noise_by_program, restart_with_noise
from gametools.checking.exact.relaxations import bound_by_even_prices, bound_by_program, bound_by_tether
from gametools.checking.exact.restarts import restart
from gametools.checking.precision import settled
from gametools.checking.response import BestResponses, Group, Response, response_of, revised
from gametools.engines.exact.algebra import batches
from gametools.engines.exact.engine import ExactEngine
from gametools.engines.exact.rounding import comparisons
from gametools.engines.interface import Comparison
from gametools.game.lies import AdaptiveScalings, AnyMessage, Biases, ConstantScaling, Scalings
from gametools.game.strategy import Strategy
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
_FINDING, _RESTARTING, _TIGHTENING = "Finding best responses", "Searching for better lies", "Tightening the bounds"
_RIGOROUS_CONSTANTS = "--rigorous bounds all per-round scalings, which can be far above the best constant's gain."
_FLOOR_TAILS = (0, 4, 12, 24)
_LEAST_THREADED_DIMENSION = 200
_MOST_RISE = 1.5
"""Further searches seldom multiply a gain above ε by more than this."""


@np.errstate(all="ignore")
def exact_responses(
    engine: ExactEngine, groups: Sequence[Group], profile: Array | None, *, prove: bool, rigorous: bool, thorough: bool
) -> BestResponses:
    """Without ``prove``, fixed scalings get only the first search, and no bound."""
    # The first bound that settles a verdict may be one that balls cannot repeat.
    search, game = _Search(engine, groups, profile, prove, thorough or rigorous), engine.game
    with thread_pools(load_scipy=False).limit(limits=1 if game.dimension < _LEAST_THREADED_DIMENSION else None):
        search.run(rigorous)
        responses = search.responses()
    searched = _SEARCHED[type(game.lies.without_noise)] + "; then added noise, round by round" * bool(
        game.lies.max_noise
    )
    notes = *search.notes, *search.notes_on_work_left_out()
    return BestResponses(responses, f"Searched {searched}.", notes)


@dataclass(frozen=True)
class _Stage:
    """One way to narrow a bracket, with the estimate of its work."""

    progress: str
    run: Callable[[Bracket], object]
    work: Callable[[BestResponseProblem], float]
    applies: Callable[[Bracket], bool] = lambda bracket: True
    finds_lies: bool = False
    """Whether it often improves the witness, and not only the bound."""


def _certify_in_one_block(bracket: Bracket) -> None:
    """Separate coordinates allow only the plain certificate. Held together, they allow the directional one."""
    ascend_and_certify([bracket], bracket.problem.coupled.baseline, bracket.scalings[:, None], prove=True)


def _split_by_sign(bracket: Bracket) -> None:
    branch_and_bound(bracket, work.parts_by_sign(bracket), with_programs=False)


def _split_by_size(bracket: Bracket) -> None:
    branch_and_bound(bracket, work.parts_by_size(bracket), with_programs=True)


def _has_blocks(bracket: Bracket) -> bool:
    return bracket.problem.engine.mechanism.blocks > 1


def _has_gap(bracket: Bracket) -> bool:
    return bracket.problem.game.actions.has_gap


def _has_additive_noise(bracket: Bracket) -> bool:
    problem = bracket.problem
    is_noisy = problem.game.population.noise_std[list(problem.members)].all()
    return bool(is_noisy) and problem.engine.mechanism.messages.tensor is None


def _limits_large_lies(bracket: Bracket) -> bool:
    """Without a payment, no part that reaches to infinity has a bound below the loss floor."""
    game = bracket.problem.game
    return game.actions.is_bounded or game.charges_messages(len(bracket.problem.members))


def _is_alone(bracket: Bracket) -> bool:
    return len(bracket.problem.members) == 1


def _has_no_bound(bracket: Bracket) -> bool:
    return bracket.proved is None


def _is_in_doubt(bracket: Bracket) -> bool:
    return bracket.proved is None or bracket.is_undecided


_FIXED_STAGES = (
    _Stage(_TIGHTENING, _certify_in_one_block, work.of_certificates, _has_blocks),
    _Stage("Bounding the lies that flip a sign", _split_by_sign, work.of_sign_splits, _has_gap),
    _Stage(_RESTARTING, restart, work.of_restarts, finds_lies=True),
    _Stage(_TIGHTENING, bound_by_tether, work.of_program, _has_additive_noise),
    _Stage(_TIGHTENING, bound_by_program, work.of_program),
    _Stage(_TIGHTENING, _split_by_size, work.of_size_splits, _limits_large_lies),
    # This closes no bracket, but gives a bound where the game is too large for the programs.
    _Stage(_TIGHTENING, bound_by_even_prices, work.of_even_prices, _has_no_bound),
)
_ADAPTIVE_STAGES = (
    _Stage(_TIGHTENING, bound_by_even_prices, work.of_even_prices),
    _Stage(_TIGHTENING, partial(bound_by_program, search=False), work.of_program, _is_alone),
    _Stage(_RESTARTING, partial(restart, prove=False), work.of_restarts, _is_in_doubt),
)
_CONSTANT_STAGES = (
    _Stage("Bounding the constant scalings", bound_constants, work.of_polynomial, _is_alone, finds_lies=True),
)


class _Search:
    """The brackets of all ``groups``, with one method for each kind of lie."""

    def __init__(
        self, engine: ExactEngine, groups: Sequence[Group], profile: Array | None, prove: bool, thorough: bool
    ) -> None:
        self.engine, self.game, self.groups, self.profile, self.prove = engine, engine.game, groups, profile, prove
        self.played, self.utilities = engine.played(profile), engine.outcome(profile).utilities
        self.thorough = thorough
        self.brackets: list[Bracket] = []
        self.policies: dict[Bracket, tuple[Strategy, Comparison]] = {}
        self.over_budget: set[Bracket] = set()
        self.cut_short: set[Bracket] = set()
        self.notes: list[str] = []

    def run(self, rigorous: bool) -> None:
        lies = self.game.lies
        if lies.max_noise:
            self.over_noise(rigorous)
        elif not lies.only_scales:
            self.over_messages()
        elif lies.is_constant and self.game.rounds > 1:
            self.over_constants(rigorous)
        elif lies.is_adaptive and self.engine.is_random:
            self.over_adaptive_scalings()
        else:
            self.over_fixed_scalings()

    def over_fixed_scalings(self) -> None:
        self._ascend_in_batches(prove=self.prove)
        if self.prove:
            self._narrow(_FIXED_STAGES)

    def over_adaptive_scalings(self) -> None:
        """Policies are built on the best fixed scalings and on the bound, so all of that comes first."""
        self.thorough = True
        self._ascend_in_batches(prove=False)
        self._narrow(_ADAPTIVE_STAGES)
        self.policies = measure_policies(list(filter(_is_alone, self._wanting())), self.game, len(self.brackets))

    def over_constants(self, rigorous: bool) -> None:
        """A constant is one sequence among all, so a bound on those holds for it too. Balls can check no other."""
        self._search_one_by_one(search_constants, prove=self.prove and not rigorous)
        if self.prove and not rigorous:
            self._narrow(_CONSTANT_STAGES)
        if self.prove and (brackets := self._wanting()):
            engine = ExactEngine(dataclasses.replace(self.game, lies=Scalings(self.game.actions)))
            wider = _Search(
                engine, [each.problem.members for each in brackets], self.profile, prove=True, thorough=True
            )
            wider.over_fixed_scalings()
            for bracket, other in zip(brackets, wider.brackets, strict=True):
                bracket.offer_bound(other.proved)
        if rigorous:
            self.notes.append(_RIGOROUS_CONSTANTS)

    def over_noise(self, rigorous: bool) -> None:
        """The scalings are searched as if no noise could be added. Its witnesses and bounds are built on theirs."""
        quiet = _Search(self.engine.without_noise, self.groups, self.profile, self.prove, self.thorough)
        quiet.run(rigorous)
        scaled = {each.problem.members: each for each in quiet.brackets}

        def take_up(bracket: Bracket) -> None:
            found = scaled[bracket.problem.members]
            bracket.offer_witness(found.other_lie or found.scalings, found.comparison)
            bracket.swamped = bracket.swamped or found.swamped
            if found.unbounded:
                bracket.proved = found.proved
            add_noise(bracket)
            if self.prove:
                bound_noise(bracket, found.proved)

        def narrow_scalings(bracket: Bracket) -> None:
            again = _Search(quiet.engine, [bracket.problem.members], self.profile, prove=True, thorough=True)
            again.run(rigorous)
            scaled[bracket.problem.members] = again.brackets[0]
            take_up(bracket)

        def was_cut_short(bracket: Bracket) -> bool:
            found = scaled[bracket.problem.members]
            return found in quiet.cut_short and found.needs_work

        def by_program(bracket: Bracket) -> None:
            bound_noise_by_program(bracket, scaled[bracket.problem.members].proved)

        self._search_one_by_one(take_up, prove=self.prove)
        if self.prove:
            self._narrow(
                [
                    _Stage(_RESTARTING, restart_with_noise, work.of_restarts, finds_lies=True),
                    _Stage(_TIGHTENING, narrow_scalings, work.of_restarts, was_cut_short),
                    _Stage(_TIGHTENING, by_program, work.of_program),
                ]
            )
        self.notes += quiet.notes
        for bracket, found in zip(self.brackets, quiet.brackets, strict=True):
            if found in quiet.policies and is_better(quiet.policies[found][1], bracket):
                self.policies[bracket] = quiet.policies[found]

    def over_messages(self) -> None:
        """One recursion gives both the witness and the bound, so no stage follows."""
        is_plain = self.profile is None and not self.game.prior_std
        entries = ENTRIES_PER_ENTRY * self.engine.entries_per_client + self.game.clients
        for batch in batches(len(self.groups), entries):
            announce(_FINDING, int(batch[0]), len(self.groups))
            opened = [self._open(self.groups[row], prove=self.prove) for row in batch]
            settled = []
            if plain := [each for each in opened if is_plain and _is_alone(each) and _has_no_bound(each)]:
                baseline = self.engine.baseline([each.problem.members for each in plain])
                settled = settle_in_a_batch(plain, baseline, prove=self.prove)
            for row, bracket in zip(batch.tolist(), opened, strict=True):
                if bracket not in settled:
                    announce(_FINDING, row, len(self.groups))
                    settle_messages(bracket, prove=self.prove)
                self._put_aside(bracket)

    # 1. The first search

    def _open(self, members: Group, *, prove: bool) -> Bracket:
        """Add the group's bracket, with the proofs that need no search."""
        problem = BestResponseProblem.on(self.engine, members, self.profile)
        bracket = Bracket(problem, self.played[list(members)].T.ravel())
        self.brackets.append(bracket)
        if np.any(bracket.scalings != 1):
            bracket.comparison = comparisons(problem.baseline.staying())[0]
        if prove:
            bracket.offer_proof(NoInfluence())
            bracket.offer_proof(ScoreIdentity())
            if not self.game.charges_messages(len(members)):
                for tail in _FLOOR_TAILS[: 1 if problem.joint.form.is_additive else None]:
                    bracket.offer_proof(Floor(tail))
        return bracket

    def _put_aside(self, bracket: Bracket) -> None:
        """Only one bracket's recursions are held at a time."""
        if len(self.groups) > 1:
            bracket.problem.forget()

    def _search_one_by_one(self, search: Callable[[Bracket], None], *, prove: bool) -> None:
        for done, members in enumerate(self.groups):
            announce(_FINDING, done, len(self.groups))
            bracket = self._open(members, prove=prove)
            search(bracket)
            self._put_aside(bracket)

    def _ascend_in_batches(self, *, prove: bool) -> None:
        """Groups of one size share each pass of the ascent, and with ``prove`` of the certificate."""
        for done, members in enumerate(self.groups):
            announce("Trying the proofs that need no search", done, len(self.groups))
            self._put_aside(self._open(members, prove=self.prove))
        done = 0
        for size, alike in itertools.groupby(self.brackets, key=lambda bracket: len(bracket.problem.members)):
            wanting = [bracket for bracket in alike if bracket.bound > 0]
            for batch in batches(len(wanting), self.engine.entries_per_client * size**3 + self.game.clients):
                announce(_FINDING, done, len(self.brackets))
                chosen, done = [wanting[row] for row in batch], done + len(batch)
                baseline = self.engine.baseline([bracket.problem.members for bracket in chosen], self.profile)
                starts = chosen[0].problem.limits.nearest(baseline.form.base[..., 0])
                # A bracket that may hold the worst gain would otherwise go on to searches that cost more.
                worth_retrying = partial(self._wanting, finds_lies=True)
                ascend_and_certify(chosen, baseline, starts, prove=prove, worth_retrying=worth_retrying)

    # 2. The costlier stages

    def _wanting(self, *, finds_lies: bool = False) -> list[Bracket]:
        """Those that get more work. Everything after the first search asks here, and nowhere else."""
        still_open = [bracket for bracket in self.brackets if bracket.needs_work]
        if self.thorough:
            return still_open
        is_violated = any(bracket.is_violation for bracket in self.brackets)
        worst_gain = max(bracket.gain for bracket in self.brackets)
        wanting = [
            bracket
            for bracket in still_open
            if (bracket.is_undecided and not is_violated)
            or (finds_lies and min(_MOST_RISE * bracket.gain, bracket.bound) > worst_gain)
        ]
        self.cut_short |= set(still_open) - set(wanting)
        return wanting

    def _narrow(self, stages: Sequence[_Stage]) -> None:
        """Each stage takes the greatest gains first, in case its budget runs out."""
        for stage in stages:
            wanting = filter(stage.applies, self._wanting(finds_lies=stage.finds_lies))
            ranked = sorted(wanting, key=lambda each: -each.gain)
            work_each = max((stage.work(each.problem) for each in ranked), default=1)
            affordable = work.affordable(self.brackets, ranked, work_each)
            self.over_budget |= set(ranked) - set(affordable)
            for done, bracket in enumerate(affordable):
                # The bracket before this one may have settled the verdict.
                if self.thorough or bracket in self._wanting(finds_lies=stage.finds_lies):
                    announce(stage.progress, done, len(affordable))
                    stage.run(bracket)
                    self._put_aside(bracket)

    # 3. The responses

    def responses(self) -> tuple[Response, ...]:
        responses: list[Response] = []
        for bracket in self.brackets:
            announce("Writing down the witnesses", len(responses), len(self.brackets))
            members, proved = bracket.problem.members, bracket.proved
            if not bracket.unbounded and bracket.bound < bracket.sure_gain:
                raise AssertionError(f"a witness of {members} beats its bound, {proved}")
            witness, comparison = self.policies.get(bracket, (bracket.witness, bracket.comparison))
            if witness.members and bracket.other_lie is None and comparison.gain:  # as a replay will value it
                (comparison,) = comparisons(self.engine.play(witness.members[0], witness, self.profile))
            responses.append(response_of(self.game, members, self.utilities, witness, comparison, proved))
        if self.profile is None:
            _revisit_swamped(self.engine, self.brackets, responses)
        return tuple(responses)

    def notes_on_work_left_out(self) -> Iterator[str]:
        if skipped := sum(bracket.needs_work for bracket in self.over_budget):
            alone = " With --client, one client gets a larger budget." if len(self.brackets) > 1 else ""
            yield f"To bound the work, the costliest methods were left out for {skipped} of them.{alone}"
        if stopped := sum(bracket.needs_work for bracket in self.cut_short):
            yield (
                f"The work stopped where the verdict no longer hung on it, so {stopped} of these gains may not be the "
                "best, nor their bounds the least. --thorough narrows them."
            )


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
