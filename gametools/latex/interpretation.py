"""Pose a step under the conditions that its display states, with the rival readings that a refutation must meet."""

from contextlib import suppress
from dataclasses import replace

from gametools.latex.conditions import Condition
from gametools.latex.indices import Indices, differing
from gametools.latex.posing import pose
from gametools.latex.printing import latex
from gametools.latex.problem import Problem, Rival
from gametools.latex.restating import restated
from gametools.latex.rivals import Doubt, doubts, with_wider_sums
from gametools.latex.tokens import Unreadable
from gametools.latex.tree import INDEX_LETTERS, Given, Node

BESIDE = "the remark"
"""The source of a given that stands beside its step."""
Conditions = dict[Condition, tuple[Given, ...] | None]


def interpret(step: Node, givens: list[Given], nearby: list[Node], conditions: Conditions) -> list[Problem]:
    """The problems of ``step`` under ``givens``; see `pose`.

    ``nearby`` are the sums in its chain. ``conditions`` has those of its display, each with its givens if it has any.
    """
    certain = {each: own for each, own in conditions.items() if each.is_certain and own}
    with suppress(Unreadable):
        if certain:
            rest = {each: own for each, own in conditions.items() if each not in certain}
            step_there, more = _under(step, [given for own in certain.values() for given in own])
            problems = _with_rivals(step_there, [*givens, *more], nearby, rest)
            # As a given, "if a_i > 0" would be said of every i at once, and "if X > 0" of every outcome.
            problem = problems[0]
            own = [given for given in problem.givens if given.source == BESIDE and given.kind != "shape"]
            members = (
                {*problem.free_indices(given)} & {*symbol.letters} for given in own for symbol in given.symbols()
            )
            if not any(members) and not any(problem.is_random(term) for given in own for term in given.terms):
                return problems
    return _with_rivals(step, givens, nearby, conditions)


def _under(step: Node, conditions: list[Given]) -> tuple[Node, list[Given]]:
    """``step`` for the indices that the ``conditions`` say differ, and the other conditions."""
    pairs = tuple(pair for given in conditions for term in given.terms if (pair := differing(term)))
    if any(node.op == "sum" and node.value in pair for node in step.walk() for pair in pairs):
        raise Unreadable("a condition is on a summed index")
    others = [given for given in conditions if not any(map(differing, given.terms))]
    return replace(step, value=step.value + pairs), others


def _restated(step: Node, givens: list[Given], nearby: list[Node]) -> tuple[list[Given], list[Doubt]]:
    """The ``givens``, also wherever a "for all" says that they hold; and where else they may be meant to."""
    indices = Indices(step, givens, nearby)
    copies = list(restated(step, givens, indices))
    said = [each for each in copies if each.is_said]
    found = [
        Doubt(f"{given.source} may be meant for every {variable}. If so, add `for all {variable}`", (copy,))
        for given, variable, copy, is_said in copies
        if not is_said
    ]
    plain = [given for given in givens if given.kind == "relation" and not given.quantified]
    used = step.free_letters().union(indices.ranges, *(given.free_letters() for given in plain))
    stems = {symbol.stem for given in plain for symbol in given.symbols()} | {symbol.stem for symbol in step.symbols()}
    replaced = [each.given for each in said if each.variable not in used]
    for given in givens:
        if points := dict(given.quantified).keys() - {*INDEX_LETTERS}:
            replaced.append(given)
            is_whole = any(each.given is given and each.copy.kind == "combination" for each in said)
            if not is_whole and stems & {symbol.stem for symbol in given.symbols()} - points:
                found.append(Doubt(f"that instance meets {given.source} only at the step's own points"))
    return [*(given for given in givens if given not in replaced), *(each.copy for each in said)], found


def _with_rivals(step: Node, givens: list[Given], nearby: list[Node], conditions: Conditions) -> list[Problem]:
    givens, found = _restated(step, givens, nearby)
    problem, *others = pose(step, givens, indices := Indices(step, givens, nearby))
    for condition, own in conditions.items():
        reason = (
            f"`{condition.text}` may be a condition on it" if condition.text else "it may be a premise, not a claim"
        )
        found.append(Doubt(f"{reason}. State a premise in a `% given:` comment", own))
    found += doubts(problem, indices)
    rivals = [Rival(doubt.reason) for doubt in found if doubt.givens is None]

    def posed(step: Node, more: list[Given]) -> Problem:
        step, more = _under(step, more)
        return pose(step, [*givens, *more], Indices(step, [*givens, *more], nearby))[0]

    more = [given for doubt in found for given in doubt.givens or ()]
    if more and not rivals:
        reason = "; or ".join(dict.fromkeys(doubt.reason for doubt in found))
        try:
            rivals += [Rival(reason, rival)] if (rival := posed(step, more)) != problem else []
        except Unreadable:
            rivals.append(Rival(reason))
    if (wider := with_wider_sums(step)) != step:
        with suppress(Unreadable):  # then it is no reading
            rival = posed(wider, more)
            assert rival.step
            if latex(rival.step.args[0]) != latex(rival.step.args[1]):  # no one writes A = A
                rivals.append(Rival(f"a sum may take in more, as in {latex(rival.step)}. Put brackets in it", rival))
    return [replace(problem, rivals=tuple(rivals)), *others]
