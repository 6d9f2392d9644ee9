"""Decide one step of a paper: prove it from ever more premises, or show that it fails under all, and mend it.

This runs in the solver's process. Each finding is yielded as it improves, so that the time limit loses little.
"""

import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import import_module

from gametools.formulas.evaluation import IndexValues
from gametools.formulas.operators import requirements
from gametools.formulas.printing import latex
from gametools.formulas.tree import SCALAR, Node, apply
from gametools.latex.document import Unposed
from gametools.latex.names import letter_of
from gametools.latex.premises import Posed, Premise, Premises
from gametools.latex.problem import CLIENT_LETTERS, Given, StepProblem
from gametools.latex.statements import Statement, letters_in, subjects_of
from gametools.latex.tokens import Unreadable, place
from gametools.prover.algebraic.normal_form import MaybeUndefined
from gametools.prover.algebraic.polynomials import Unsupported
from gametools.prover.algebraic.prover import QUICK, Prover, proves, proves_by_induction
from gametools.prover.caveats import caveats
from gametools.prover.decision import decide_step
from gametools.prover.hints import missing_hypothesis
from gametools.prover.instances.description import describe
from gametools.prover.instances.instance import World
from gametools.prover.instances.search import Refuter
from gametools.prover.questions import Decision
from gametools.prover.steps.corrections import correction
from gametools.prover.worker import interrupted_after

_GRANTED = "granted"
"""The source of a given that no one stated."""
_NO_PROOF = "no proof was found, and no counterexample"
_NO_TIME = "no proof was found in time. Raise the time limit, or split the step"
_NO_INSTANCE = "no instance of what is in force was found: it may be contradictory"
_MATRICES = re.compile(
    r"\\(?:in|to) \\mathbb \{?(?:S\}?[_^]|R\}?\^\{[^{}]*\\times[^{}]*\}$)|\\succ|\$ (?:be|are|is) (?:\w+ ){0,3}matri"
)
_SEARCHES = 4
_EFFORT = 0.25  # the share of the time limit for proofs. One proof has half of it
_CORRECTION_EFFORT = 0.4  # likewise for a correction. Few edits survive the instances, so those deserve more


@dataclass(frozen=True)
class Finding:
    """``verdict`` is "holds" for a proof, whose ``uses`` decide whether it is proved or only follows.

    ``givens`` are the sources of the `% given:` comments that it uses, and ``granted`` what it takes for granted.
    """

    verdict: str = "unknown"
    reading: str | None = None
    reason: str | None = None
    uses: tuple[Statement, ...] = ()
    givens: tuple[str, ...] = ()
    granted: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()
    """What else it takes for granted, each as a clause."""
    unread: tuple[tuple[int, str], ...] = ()
    correction: str | None = None
    counterexample: Mapping[str, str] | None = None
    missing: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    pending: tuple[int, ...] = ()
    """The steps that bear on a refutation, and that its counterexample may not meet. Each must be decided."""
    offered: frozenset[int] = frozenset()
    """The numbers of the claims that the finding may depend on."""


@dataclass(eq=False)
class _Attempt:
    """``problem`` is the first of ``posed``, with what was granted."""

    posed: Posed
    problem: StepProblem
    holds: bool = False
    failure: tuple[World, IndexValues] | None = None
    reason: str = _NO_PROOF


def examine(unposed: Unposed, seconds: float) -> Iterator[Finding]:
    """Ever better findings on a step among prose."""
    for module in ("sympy", "scipy.optimize", "mpmath"):  # before the clock starts
        import_module(module)
    try:
        if unposed.written.obstacle:
            raise Unreadable(unposed.written.obstacle)
        yield from _Examination(unposed, seconds).findings()
    except Unreadable as error:
        yield Finding(reason=str(error))
    except RecursionError:
        yield Finding(reason="it is nested too deeply")


class _Examination:
    def __init__(self, unposed: Unposed, seconds: float) -> None:
        assert unposed.setting
        self.unposed, self.setting, self.seconds = unposed, unposed.setting, seconds
        self.deadline = time.process_time() + _EFFORT * seconds
        self.premises = Premises(unposed, unfolds=False)
        self.tried: dict[tuple[Node | None, frozenset[Given]], _Attempt] = {}
        self.reading = latex(self.premises.step)

    def has_time(self) -> bool:
        return time.process_time() < self.deadline

    def findings(self) -> Iterator[Finding]:
        attempt = self._attempt(self.premises.background([], is_whole=False))
        self.reading = latex(attempt.problem.step or self.premises.step)
        yield self._finding(attempt, reason=attempt.reason)
        if not attempt.holds and self.premises.has_functions:
            with suppress(Unreadable):
                self.premises = Premises(self.unposed, unfolds=True)
        premises, best = self.premises, attempt if attempt.holds else None
        stipulated, claims = [*premises.definitions, *premises.facts], [*premises.claims, *premises.facts_of_claims]
        for chosen in [], stipulated:  # a proof with no claim rests on less, and one that grants nothing on least
            if not best or _granted(best.problem):
                attempt = self._attempt([*premises.background(chosen), *chosen])
                best = attempt if attempt.holds and not (best and _granted(attempt.problem)) else best
        failing = attempt
        cited = [each for each in (*stipulated, *claims) if each.statement.number in self.setting.cited]
        for chosen in (
            cited,
            [*premises.facts, *claims],
            premises.equations,
            [*stipulated, *premises.equations, *claims],
        ):
            if not best and chosen and self.has_time():
                attempt = self._attempt([*premises.background(chosen, has_claims=True), *chosen])
                best = attempt if attempt.holds else None
        tried = list(self.tried.values())
        for each in dict.fromkeys([failing, attempt]) if not best else ():
            if not best and each.reason != _NO_TIME and (usual := premises.conventional(each.problem)):
                tried.append(other := self._attempt([*each.posed.premises, *usual]))
                best = other if other.holds else None
        best = best or self._by_induction(tried)
        if best and self._is_vacuous(best, stipulated):
            yield self._finding(best, reason="what is in force is contradictory, so anything would follow")
        elif best and (line := self._matrices_taken_as_numbers(best.problem)):
            yield self._finding(best, reason=f"it holds of numbers, but {place(line)} may make them matrices")
        elif best:
            yield self._finding(best, "holds")
            yield self._finding(self._with_fewer_premises(best), "holds")
        else:
            yield self._finding(attempt, reason=attempt.reason)
            failed = [each for each in tried if each.failure and failing.reason != _NO_INSTANCE]
            yield from self._without_a_proof(attempt, failed)

    def _by_induction(self, tried: list[_Attempt]) -> _Attempt | None:
        """On a sum's limit, under the fewest premises that leave no counterexample."""
        for attempt in [each for each in tried if each.reason == _NO_PROOF and not each.failure][:1]:
            with interrupted_after(_EFFORT * self.seconds / 3):
                if proves_by_induction(attempt.problem) and Refuter(attempt.problem).givens_can_hold():
                    return replace(attempt, holds=True)
        return None

    def _is_vacuous(self, proof: _Attempt, stipulated: list[Premise]) -> bool:
        """Whether the hypotheses that it uses contradict others in force. A given overrules those."""
        premises = [*self.premises.background(stipulated), *stipulated]
        is_bare = all(each.statement.is_declaration for each in proof.posed.premises)
        if is_bare or self.unposed.givens or {*premises} <= {*proof.posed.premises}:
            return False
        with interrupted_after(_EFFORT * self.seconds / 2), suppress(Unreadable, MaybeUndefined, Unsupported):
            problem = replace(self.premises.posed(premises).problems[0], step=None)
            return Prover(problem).finds_contradiction()
        return False

    def _matrices_taken_as_numbers(self, problem: StepProblem) -> int | None:
        """The line of an unread declaration of matrices, if the step multiplies two of them as numbers."""
        assert problem.step
        lines = {
            letter: each.line
            for each in self.setting.in_force
            if not each.stated and _MATRICES.search(each.text)
            for letter in each.subject_letters or each.letters
        }

        def declared(factor: Node) -> set[Node]:
            terms = (node for node in factor.walk() if node.shape == SCALAR and node.symbol)
            return {node for node in terms if letter_of(node.symbol.stem) in lines}

        for node in (node for node in problem.step.walk() if node.op in ("multiply", "power")):
            factors = list(map(declared, node.args[: 1 if node.op == "power" else None]))
            if all(factors) and len(terms := set().union(*factors)) > 1:
                return min(lines[letter_of(term.symbol.stem)] for term in terms)
        return None

    def _attempt(self, premises: list[Premise]) -> _Attempt:
        attempt = self._decided(self.premises.posed(premises))
        stated = {stem for each in self.unposed.givens for stem in subjects_of(each)}
        kept = [each for each in premises if not each.statement.subjects & stated]
        if attempt.reason == _NO_INSTANCE and kept != premises:  # a given overrules the text
            return self._decided(self.premises.posed(kept))
        return attempt

    def _decided(self, posed: Posed) -> _Attempt:
        problem = posed.problems[0]
        if (key := (problem.step, frozenset(problem.givens))) not in self.tried:
            attempt = self._attempted(posed, problem)
            wider = (each for _, each in problem.other_readings if each and each.step != problem.step)
            for reading in wider if not attempt.holds and self._has_open_sum(problem) else ():
                other = self._attempted(posed, reading)
                attempt = other if other.holds or _is_stray(problem) else attempt
            self.tried[key] = attempt
        return self.tried[key]

    def _attempted(self, posed: Posed, problem: StepProblem) -> _Attempt:
        with interrupted_after(_EFFORT * self.seconds / 2):
            return _attempted(posed, problem)
        return _Attempt(posed, problem, reason=_NO_TIME)

    def _has_open_sum(self, problem: StepProblem) -> bool:
        return any(each.reason.startswith("a sum may take in more") for each in problem.other_readings)

    def _with_fewer_premises(self, attempt: _Attempt) -> _Attempt:
        """Without those that would keep the step from being proved, and that it does not need."""
        doubtful = (each.statement for each in attempt.posed.premises if each.statement.role == "claim" or each.caveat)
        self.deadline = time.process_time() + _EFFORT * self.seconds / 2
        statements = list(dict.fromkeys(doubtful))[::-1]
        guesses = [each for each in statements if each.role != "claim"]
        for dropped in [*[guesses] * (len(guesses) > 1), *([each] for each in statements)]:
            if self.has_time() and any(each.statement in dropped for each in attempt.posed.premises):
                fewer = self._attempt([each for each in attempt.posed.premises if each.statement not in dropped])
                attempt = (
                    fewer if fewer.holds and len(_granted(fewer.problem)) <= len(_granted(attempt.problem)) else attempt
                )
        return attempt

    def _without_a_proof(self, attempt: _Attempt, failed: list[_Attempt]) -> Iterator[Finding]:
        """``attempt`` has all the premises. The ``failed`` attempts are those that have a counterexample."""
        is_whole = all(each.steps and each.stated for each in self._unread(attempt))
        is_whole &= not self.setting.excuse and self._describes_all(attempt)
        is_whole &= bool(self.unposed.givens) or not self.setting.remark
        self.deadline = time.process_time() + _EFFORT * self.seconds
        if (is_whole or self.unposed.givens) and attempt.reason != _NO_INSTANCE:
            attempt = replace(attempt, problem=attempt.posed.problems[0])
            decision = decide_step(attempt.posed.problems)
            if decision.verdict == "proved":
                yield self._finding(attempt, "holds")
                return
            if decision.verdict == "refuted" and is_whole:
                yield from self._refuted(attempt, decision)
                return
            if decision.verdict != "refuted":
                yield replace(self._finding(attempt, reason=decision.reason), missing=decision.missing)
        if failed:
            yield from self._failing(max(reversed(failed), key=lambda each: len(each.posed.premises)), attempt)

    def _refuted(self, attempt: _Attempt, decision: Decision) -> Iterator[Finding]:
        reason = "the left side is {} and the right side is {}".format(*decision.sides)
        found = replace(self._finding(attempt, "refuted", reason), counterexample=decision.counterexample)
        yield (found := replace(found, pending=tuple(step for each in self._unread(attempt) for step in each.steps)))
        if attempt.failure and (edit := self._correction(attempt, is_all_read=True)):
            yield (found := replace(found, correction=latex(edit)))
        if hypothesis := missing_hypothesis(attempt.problem):
            yield replace(found, missing=(hypothesis,))

    def _correction(self, attempt: _Attempt, is_all_read: bool = False) -> Node | None:
        assert attempt.failure
        bare = next((each.problem for each in self.tried.values() if each.problem.step == attempt.problem.step), None)
        with interrupted_after(_CORRECTION_EFFORT * self.seconds):
            return correction(
                _where_defined(attempt.problem),
                attempt.failure[0].instance,
                bare and _where_defined(bare),
                _CORRECTION_EFFORT * self.seconds / 2,
                is_all_read=is_all_read,
            )
        return None

    def _failing(self, attempt: _Attempt, fullest: _Attempt) -> Iterator[Finding]:
        """If it holds for positive constants, that is all it lacks. If not, it may be a slip."""
        problem, excuse = attempt.problem, self._excuse(attempt)
        reason = f"it fails as it was read, but {excuse or 'not all that bears on it was read'}"
        reason = reason if fullest.failure else fullest.reason
        yield (found := replace(self._finding(fullest, reason=reason)))
        if borrowed := self.premises.borrowed:
            attempt = self._attempt([*attempt.posed.premises, *borrowed])
            problem = attempt.problem
            if attempt.holds:
                yield replace(found, missing=tuple(each.statement.text for each in borrowed))
                return
        usual = self._attempted(attempt.posed, _with(problem, signs)) if (signs := _usual_signs(problem)) else attempt
        if usual.holds:
            for sign in signs if self.has_time() else ():
                fewer = [each for each in signs if each != sign]
                signs = fewer if self.has_time() and proves(_where_defined(_with(problem, fewer)), QUICK) else signs
            yield replace(found, missing=tuple(map(latex, signs)))
        elif usual.failure and not excuse and (edit := self._correction(usual)) and not self._evades(edit, usual):
            is_plain = usual is attempt or proves(replace(_where_defined(problem), step=edit), QUICK)
            values, sides = describe(*usual.failure)
            reason = "at an instance of what was read, the left side is {} and the right side is {}".format(*sides)
            found = self._finding(attempt if is_plain else usual, "suspect", reason)
            yield replace(found, correction=latex(edit), counterexample=values)

    def _evades(self, edit: Node, attempt: _Attempt) -> bool:
        """Whether ``edit`` only undoes a guess or a gap of the reading, or turns the step to agree with a claim."""
        assert attempt.problem.step
        written = self.unposed.written
        known = letters_in([*written.left, *written.right]).union(*(e.letters for e in self.setting.in_force))
        added = Counter(node.symbol.stem for node in edit.walk())
        added.subtract(node.symbol.stem for node in attempt.problem.step.walk())
        if any(added[count] > 0 for count in {*attempt.problem.counts} - known):  # the N of a sum with no limits
            return True
        if edit.op != attempt.problem.step.op:
            return any(each.statement.role == "claim" for each in attempt.posed.premises)
        gone = {*attempt.problem.step.stems()} - {*edit.stems()}
        premises = attempt.posed.premises
        read = {each.statement.number for each in premises if all(node.op != "opaque" for node in each.given.nodes())}
        definitions = (each for each in self.setting.in_force if each.role == "definition" and each.subjects & gone)
        return any(each.number not in read for each in definitions)

    def _excuse(self, attempt: _Attempt) -> str:
        """Why a counterexample is too weak even to suspect the step."""
        step = attempt.problem.step
        assert step
        left, right = ({node for node in side.walk() if node.op == "opaque"} for side in step.args)
        if left != right:
            return f"{min(node.text for node in left ^ right)} is not read"
        if any(not each.is_aside for each in self.unposed.written.conditions if not each.is_certain):
            return "a condition beside it is not read"
        if any(each.is_aside and each.relates for each in self.unposed.written.conditions):
            return "the reason beside it is not read"
        return self.setting.excuse

    def _unread(self, attempt: _Attempt) -> list[Statement]:
        """What bears on the step, and is not a premise as a whole."""
        problem, written = attempt.problem, self.unposed.written
        letters = {letter_of(symbol.stem) for node in problem.nodes for symbol in node.symbols()[:1]}
        letters |= letters_in([*written.left, *written.right]) - {*CLIENT_LETTERS}
        whole = {
            each.statement.number
            for each in attempt.posed.premises
            if each.statement.is_declaration
            or (
                each.given.kind != "member"
                and (each.statement.every | each.statement.generic) & each.statement.letters <= problem.ranges.keys()
            )
        }
        found = (each for each in (*self.setting.in_force, *self.setting.doubts) if each.number not in whole)
        bearing = [e for e in found if e.letters & letters or (e.role == "unread" and letters and not e.letters)]
        return sorted(bearing, key=lambda each: (each.role == "mention", bool(each.stated), -each.number))

    def _describes_all(self, attempt: _Attempt) -> bool:
        """Whether something that was read says what each name is. Otherwise the words must, in whatever language."""
        described = {symbol.stem for each in attempt.posed.premises for symbol in each.given.symbols()}
        names = {node.symbol.stem for node in attempt.problem.nodes if node.op == "name"}
        return bool(self.unposed.givens) or names - attempt.problem.ranges.keys() <= described

    def _caveats(self, problem: StepProblem) -> tuple[str, ...]:
        """Where givens say what is random, the rest is fixed by the manual's rule, and by no guess."""
        if any(each.given.kind in ("random", "independent") for each in self.unposed.givens):
            return ()
        with interrupted_after(_EFFORT * self.seconds):
            return caveats(problem)
        return ("there was no time to check what its reading guesses",)

    def _finding(self, attempt: _Attempt, verdict: str = "unknown", reason: str | None = None) -> Finding:
        problem = attempt.problem
        unread = [(node.start, node.text) for node in problem.unread]
        if verdict != "holds":
            unread += [(each.line, each.text) for each in self._unread(attempt) if not each.stated][:8]
        notes = [
            *self.unposed.notes(problem),
            *(guess[:1].upper() + guess[1:] if guess[1:2].isalpha() else guess for guess in problem.guesses),
        ]
        is_wider = problem.step != attempt.posed.problems[0].step and problem.step is not None
        uses = dict.fromkeys([*(each.statement for each in attempt.posed.premises), *self.premises.unfolded])
        guesses = [each.caveat for each in attempt.posed.premises if each.caveat]
        guesses += [
            f"{each.text} at {place(each.line)} does not fit, and is ignored" for each in attempt.posed.overruled
        ]
        guesses += self._caveats(problem) if verdict == "holds" else ()
        if verdict == "holds" and self.setting.gloss:
            guesses.append(f'the words "{self.setting.gloss}" are taken not to change its meaning')
        rests = verdict != "unknown"
        return Finding(
            verdict,
            latex(problem.step) if is_wider and problem.step else self.reading,
            reason,
            tuple(uses) if rests else (),
            tuple(dict.fromkeys(given.source for given in problem.givens)) if rests else (),
            tuple(latex(given.terms[0]) for given in _granted(problem)) if rests else (),
            tuple(dict.fromkeys(guesses)) if rests else (),
            tuple(dict.fromkeys(unread)),
            offered=frozenset(each.statement.number for each in attempt.posed.premises),
            notes=(*notes, *["A sum is taken to hold the terms after it"] * is_wider),
        )


def _attempted(posed: Posed, problem: StepProblem) -> _Attempt:
    """There is no proof without an instance of the premises. That the step's terms are defined is granted."""
    refuter = Refuter(problem)
    has_signs = any(each.caveat and not each.statement.stated for each in posed.premises) or _granted(problem)
    for _ in range(_SEARCHES if has_signs else 1):  # signs seldom mend a step, and a proof that fails costs far more
        if failure := refuter.counterexample(thorough=False):
            return _Attempt(posed, problem, failure=failure)
    try:
        try:
            prover = Prover(problem)
        except MaybeUndefined:
            prover = Prover(problem := _where_defined(problem))
            if failure := (refuter := Refuter(problem)).counterexample(thorough=False):
                return _Attempt(posed, problem, failure=failure)
        holds = prover.proves(QUICK)
    except MaybeUndefined as error:
        return _Attempt(posed, problem, reason=f"it was not shown that {error}")
    except Unsupported as error:
        return _Attempt(posed, problem, reason=f"no counterexample was found, and the prover stops because {error}")
    givens = (
        other for other in posed.problems[1:] if any(each.source.startswith("the given") for each in other.givens)
    )
    if (holds or refuter.example is None) and not all(
        each.givens_can_hold() for each in (refuter, *map(Refuter, givens))
    ):
        return _Attempt(posed, problem, reason=_NO_INSTANCE)
    return _Attempt(posed, _needed(problem) if holds else problem, holds)


def _where_defined(problem: StepProblem) -> StepProblem:
    assert problem.step
    known = {given.terms[0] for given in problem.of_kind("relation")}
    needs = dict.fromkeys(part for need in requirements(problem.step) for part in _factored(need))
    return _with(problem, [need for need in needs if need not in known])


def _factored(need: Node) -> Iterator[Node]:
    """That a product is not 0, said of each factor, as the prover finds their signs one by one."""
    term = need.args[0]
    if need.op == "!=" and (term.op in ("multiply", "divide") or (term.op == "power" and term.args[1].number)):
        for factor in term.args[: 1 if term.op == "power" else None]:
            yield from _factored(need.over(factor, need.args[1]))
    elif need.symbols():
        yield need


def _needed(problem: StepProblem) -> StepProblem:
    """``problem`` without what was granted, and follows from the rest."""
    stated = replace(problem, givens=tuple(given for given in problem.givens if given.source != _GRANTED))
    needs: list[Node] = []
    for need in (given.terms[0] for given in _granted(problem)):
        needs += [] if proves(replace(_with(stated, needs), step=need), 0) else [need]
    return _with(stated, needs)


def _with(problem: StepProblem, relations: list[Node]) -> StepProblem:
    return replace(
        problem, givens=(*problem.givens, *(Given("relation", (), (r,), source=_GRANTED) for r in relations))
    )


def _granted(problem: StepProblem) -> list[Given]:
    return [given for given in problem.givens if given.source == _GRANTED]


def _is_stray(problem: StepProblem) -> bool:
    """Whether an index of a sum also stands outside it, so that the literal reading is hardly meant."""
    return bool(problem.step and {node.index for node in problem.step.walk()} & problem.step.free_letters)


def _usual_signs(problem: StepProblem) -> list[Node]:
    """That each constant is positive, as authors take step sizes and bounds to be."""
    assert problem.step
    points = {node for call in problem.nodes if call.op in ("call", "gradient", "map") for node in call.walk()}
    stated = {
        side
        for given in problem.of_kind("relation")
        for side in given.terms[0].args
        if given.terms[0].op != "!=" and (given.defines or not all(s.symbols() for s in given.terms[0].args))
    }
    names = (node for node in dict.fromkeys(problem.nodes) if node.op == "name" and node.shape == SCALAR)
    return [
        apply(">", name, 0)
        for name in names
        if name not in stated
        and not (name in points and name.symbol.slots)
        and not problem.is_random(name)
        and name.symbol.stem not in (*problem.counts, *problem.ranges)
        and "*" not in name.symbol.stem
    ]
