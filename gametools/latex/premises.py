"""Choose premises for a step among the statements in force, and state each at the step's own indices and points.

Claim: each premise is an instance that its statement allows. The prover takes a premise for every value of an index
that is summed over, and of i, j and k, so one that holds for only some values is left out there.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product
from typing import NamedTuple

from gametools.formulas.operators import rational, requirements
from gametools.formulas.printing import latex
from gametools.formulas.tree import (
    CALLS,
    MEANS,
    SCALAR,
    USUAL,
    Node,
    Slot,
    Symbol,
    as_slot,
    named,
    node_at,
    number,
    replaced,
    slot_at,
    slot_of,
    symbol_at,
)
from gametools.latex.conventions import family_of
from gametools.latex.document import Unposed
from gametools.latex.doubts import read_formula
from gametools.latex.givens import Stated
from gametools.latex.lexicon import lexicon_of
from gametools.latex.names import Lexicon, letter_of
from gametools.latex.problem import (
    CLIENT_LETTERS,
    DECLARATIONS,
    FUNCTION_KINDS,
    Given,
    IndexAsDimension,
    StepProblem,
    UnusableGiven,
    stating,
)
from gametools.latex.statements import IndexLimit, Statement, bounds_in, letters_in, names_in, subjects_of
from gametools.latex.tokens import RELATION_SIGNS, Token, Unreadable, place
from gametools.latex.unfolding import Unfolder, is_function

_MAX_STATEMENTS, _MAX_INSTANCES, _MAX_DEFINITIONS, _MAX_FACTS, _MAX_CLAIMS = 80, 8, 12, 8, 4
Indices = dict[str, Slot]


class Premise(NamedTuple):
    statement: Statement
    given: Given
    at: tuple[tuple[str, Slot], ...] = ()
    """The value of each index that the statement is general in."""

    @property
    def caveat(self) -> str:
        """What a proof that uses it takes for granted."""
        is_shifted = any(k not in self.statement.every and dict(value).get("", not value) for k, value in self.at)
        return (
            f"the claim at {place(self.statement.line)} is taken to hold at every index"
            if is_shifted
            else self.statement.caveat
        )


class Posed(NamedTuple):
    """The problems of a step (see `interpret`), and the premises that are connected to it."""

    problems: list[StepProblem]
    premises: list[Premise]
    overruled: tuple[Statement, ...] = ()
    """The declarations of the step's own arrays that do not fit it, and were left out."""


class Premises:
    """Raises `Unreadable` if the step is. If ``unfolds``, the functions that the document defines are unfolded."""

    def __init__(self, unposed: Unposed, unfolds: bool) -> None:
        assert unposed.setting
        self.unposed, self.setting, written = unposed, unposed.setting, unposed.written
        statements = _bearing_on(
            letters_in([*written.left, *written.right]), self.setting.in_force, self.setting.indices
        )
        declared = {
            stem for each in unposed.givens if each.given.kind in (*DECLARATIONS, "fixed") for stem in subjects_of(each)
        }
        statements = [each for each in statements if not (each.is_declaration and each.subjects & declared)]
        self.lexicon = self._lexicon(statements)
        try:
            self.step = unposed.parsed(self.lexicon)
        except Unreadable:  # a letter may have another meaning here
            self.lexicon = self._lexicon([])
            self.step = unposed.parsed(self.lexicon)
        self.dependent = {
            each.defined.stem: each.letters - each.every - {letter_of(each.defined.stem)}
            for each in statements
            if each.defined and each.role == "definition" and not is_function(each)
        }
        """The letters that each defined name hides."""
        functions = [each for each in statements if is_function(each) and not self._has_gradient(each)]
        self.unfolder = Unfolder(functions if unfolds else [], self.dependent)
        sides = (read_formula(self.unfolder.unfolded(side), self.lexicon) for side in (written.left, written.right))
        self.step = Node(RELATION_SIGNS[written.relation.text], tuple(sides)) if unfolds else self.step
        self.unfolded = list(self.unfolder.used)
        self.has_functions = any(
            each.subjects & {name.stem for side in written.sides for name in names_in(side)} for each in functions
        )
        self.uses = [node for side in written.sides if (node := self._formula(side))]
        self.parsed = {each: given for each in statements if (given := self._given(each, each.stated))}
        self.bounds = [bound for each in statements for bound in bounds_in(each.stated, self.setting.indices)]
        self.terms = {node for term in _uncancelled(self.step) for node in term.walk()}
        """What the premises so far are about."""
        self.terms |= {*via.walk()} if unposed.via and (via := self._formula(unposed.via)) else set()
        bodies = (self._formula(each.stated.formulas[1]) for each in functions if each.stated and unfolds)
        nodes = [node for body in bodies if body for node in body.walk()]
        nodes += [node for given in self.parsed.values() for node in given.nodes()]
        self.sums = [node for node in nodes if node.index and node.first == number(1)]
        """Those of the document that have limits."""
        self.definitions = self._definitions([each for each in self.parsed if each.role == "definition"])
        self.uses += [premise.given.terms[0] for premise in self.definitions]
        self.facts = self._related("hypothesis", _MAX_FACTS)
        self.claims = self._related("claim", _MAX_CLAIMS)
        latest = {each.defined: each for each in self.parsed if each.role == "claim" and len(each.steps) < 2}
        rules = [
            each for each in self.parsed if each.defined and (each.role == "definition" or each in latest.values())
        ]
        self.equations = self._definitions(rules)
        """The definitions, and the claims that have the form of one."""
        borrowed = ((each, self._given(each, each.stated)) for each in self.setting.borrowed)
        self.borrowed = [
            Premise(each, given) for each, given in borrowed if given and given.terms[0].args[0] in self.terms
        ]
        self.terms |= {node for premise in self.claims for node in premise.given.nodes()}
        self.facts_of_claims = [each for each in self._related("hypothesis", _MAX_FACTS) if each not in self.facts]

    def _lexicon(self, statements: list[Statement]) -> Lexicon:
        stated = [*self.unposed.givens, *(each.stated for each in statements if each.stated)]
        return lexicon_of(stated, [*self.unposed.written.sides, *(f for each in stated for f in each.formulas)])

    def _has_gradient(self, definition: Statement) -> bool:
        sides = self.unposed.written.left, self.unposed.written.right
        return bool(definition.defined and definition.defined.stem in lexicon_of([], sides).functions)

    def _formula(self, tokens: Iterable[Token]) -> Node | None:
        with suppress(Unreadable):
            return read_formula(tokens, self.lexicon)
        return None

    def _given(self, statement: Statement, stated: Stated | None) -> Given | None:
        if not stated or statement in self.unfolder.definitions.values():
            return None
        before = len(self.unfolder.used)
        stated = replace(stated, formulas=tuple(tuple(self.unfolder.unfolded(each)) for each in stated.formulas))
        self.unfolded += list(self.unfolder.used)[before:]
        with suppress(Unreadable):
            return replace(stated.parsed(self.lexicon), source=f"the text at {place(statement.line)}")
        return None

    # Choosing

    def _definitions(self, statements: list[Statement]) -> list[Premise]:
        """Among the ``statements``, those of the step's names and of the names that those use, in the step's rounds."""
        found: dict[Premise, None] = {}
        for rounds in range(3):
            for statement in statements:
                if (given := self.parsed[statement]).kind != "relation" or (
                    statement.role != "claim" and _is_light(given)
                ):
                    continue
                for premise in self._instances(statement) if len(found) < _MAX_DEFINITIONS else ():
                    left = premise.given.terms[0].args[0]
                    is_met = left in self.terms or (left.op == "call" and left.symbol in _symbols(self.terms))
                    if (is_met and self._stays_in_its_rounds(premise)) or (not rounds and self._unrolls(premise)):
                        found[premise] = None
            self.terms |= {node for premise in found for node in premise.given.nodes()}
        return list(found)

    def _unrolls(self, rule: Premise) -> bool:
        """Whether ``rule`` is a recursion at a summed index, of a family that also stands outside the sum."""
        left, right = rule.given.terms[0].args
        summed = {node.index for node in self.step.walk() if node.index} & {*left.symbol.letters}
        outside = (s for s in self.step.symbols() if s.stem == left.symbol.stem and not summed & {*s.letters})
        is_as_stated = all(len(value) == 1 for _, value in rule.at)
        return bool(summed) and is_as_stated and left.symbol.stem in right.stems() and any(outside)

    def _related(self, role: str, most: int) -> list[Premise]:
        """The relations with that ``role`` that have most terms in common with the step. Cited ones come first."""
        ranked: list[tuple[bool, int, int, int, Premise]] = []
        symbols = _symbols(self.terms)
        for statement, given in self.parsed.items():
            if statement.role != role or given.kind != "relation" or (role != "claim" and _is_light(given)):
                continue
            for premise in self._instances(statement):
                relation, is_cited = premise.given.terms[0], statement.number in self.setting.cited
                own = _quantities(relation) or {node for node in relation.walk() if node.op == "name"}
                shared = len(own & self.terms)
                is_near = _atoms(relation.walk()) <= self.terms and bool(_atoms(relation.walk()))
                is_related = (shared and len(own) - shared <= min(2, shared)) or (
                    is_near and (is_cited or role != "claim")
                )
                is_related = is_related or (role != "claim" and _has_only(relation, symbols))
                if (is_related or (shared and is_cited)) and self._stays_in_its_rounds(premise):
                    ranked.append((not is_cited, len(own) - shared, -statement.number, len(ranked), premise))
        chosen: list[Premise] = []
        for *_, premise in sorted(ranked):  # one stretch of a chain is enough
            steps = {*premise.statement.steps}
            chosen += [premise] * all(
                each.statement is premise.statement or not steps & {*each.statement.steps} for each in chosen
            )
        return [each for each in chosen[:most] if role != "claim" or self._leads_somewhere(each, chosen[:most])]

    def _leads_somewhere(self, claim: Premise, chosen: list[Premise]) -> bool:
        """A bound on what nothing else speaks of is of little use, as the link before a step mostly is."""
        others = (each for each in (*chosen, *self.facts) if not {*each.statement.steps} & {*claim.statement.steps})
        known = self.terms.union(*(each.given.nodes() for each in others if each is not claim))
        relation = claim.given.terms[0]
        is_recast = relation.args[1] != self.step.args[0] and _has_only(relation, _symbols(known))
        return claim.statement.number in self.setting.cited or is_recast or _quantities(relation) <= known

    def _stays_in_its_rounds(self, premise: Premise) -> bool:
        given, moving = premise.given, self.setting.indices.union(*(dict(value) for _, value in premise.at)) - {""}
        bound = {node.index for node in given.nodes()}
        known = {slot for symbol in _symbols(self.terms) for slot in symbol.slots}
        slots = (slot for symbol in given.symbols() for slot in symbol.slots if slot not in known)
        return all(not (dict(slot).keys() - bound) & moving and not _is_negative(slot) for slot in slots)

    def background(self, premises: list[Premise], is_whole: bool = True, has_claims: bool = False) -> list[Premise]:
        """The declarations, properties and conditions on constants that go with the ``premises``."""
        terms = {*self.step.walk(), *(node for premise in premises for node in premise.given.nodes())}
        found: dict[Premise, None] = {}
        light = [(s, g) for s, g in self.parsed.items() if g.kind != "relation" or (s.role != "claim" and _is_light(g))]
        for _ in range(3):
            symbols = _symbols(terms)
            stems = {s.stem for s in symbols} | {k for s in symbols for k in s.letters}
            letters = _letters(symbols | _symbols(self.terms))
            for statement, given in light:
                names = {symbol.stem for symbol in given.symbols()}
                subjects = statement.subjects if statement.role == "definition" or given.kind != "relation" else names
                is_of_a_family = given.kind == "shape" or (given.kind in FUNCTION_KINDS and "#" in "".join(subjects))
                is_met = bool(subjects & stems or (is_of_a_family and {*map(letter_of, subjects)} & letters))
                is_met = is_met or (given.kind == "minimizer" and subjects <= stems)
                is_wanted = is_whole or (statement.role != "claim" and (given.kind != "relation" or len(names) == 1))
                if is_met and is_wanted and (statement.role != "claim" or has_claims):
                    found |= dict.fromkeys(self._instances(statement, terms))
            terms |= {node for premise in found if premise.given.kind != "shape" for node in premise.given.nodes()}
        for statement, given in light:  # a dimension is a count, also where no vector is near
            for size in sorted({*given.shape} & {symbol.stem for symbol in _symbols(terms)}):
                found[Premise(statement, stating(named(size), ">=", number(1), given.source))] = None
        return list(found)

    def conventional(self, problem: StepProblem) -> list[Premise]:
        """What the document's words for the numbers of ``problem`` say of them."""
        found = []
        names = (node for node in dict.fromkeys(problem.nodes) if node.op == "name" and node.shape == SCALAR)
        bounds = (given.terms[0] for given in problem.of_kind("relation"))
        positive = {each.ordered()[1] for each in bounds if each.op in "<>" and each.ordered()[0].op == "number"}
        names = (name for name in names if name not in positive)
        for name, convention in product(names, self.setting.conventions):
            for sign, bound in convention.bounds if family_of(name.symbol.stem) == convention.name else ():
                given = stating(name, sign, number(bound), f"the words at {place(convention.line)}")
                text = latex(given.terms[0])
                caveat = f"{text} is taken for granted, as usual for “{convention.words}”"
                every = frozenset(name.symbol.letters)
                statement = Statement(-1, convention.line, text, "hypothesis", every=every, caveat=caveat)
                found.append(Premise(statement, given))
        return found

    # Instances

    def _instances(self, statement: Statement, terms: set[Node] | None = None) -> Iterator[Premise]:
        given, terms = self.parsed[statement], terms or self.terms
        if given.kind == "shape" and not statement.limits:
            yield Premise(statement, given, tuple((letter, ((letter, 1),)) for letter in given.free_letters))
            return
        for at in islice(self._indices(statement, given, terms), _MAX_INSTANCES):
            there = _at(given, at)
            if is_function(statement) and self._has_gradient(statement):  # posing knows a weighted sum of functions
                quantified = tuple((point.symbol.stem, "") for point in there.terms[0].args[0].args)
                yield Premise(statement, replace(there, quantified=quantified), tuple(at.items()))
                continue
            for points in islice(self._points(statement, there, terms), _MAX_INSTANCES):
                if all(self._meets(limit, statement, at, points) for limit in statement.limits):
                    moved = replace(there, terms=tuple(replaced(term, points) for term in there.terms))
                    own = {k: ((k, 1),) for point in points.values() for k in point.free_letters}
                    yield Premise(statement, moved, tuple((own | at).items()))

    def _indices(self, statement: Statement, given: Given, terms: set[Node]) -> Iterator[Indices]:
        """The values of its indices at which ``given`` speaks of one of the ``terms``."""
        slotted = {letter for symbol in given.symbols() for letter in symbol.letters}
        letters = sorted((statement.every | statement.generic) & given.free_letters & slotted)
        summed, bound = {node.index for node in terms}, {node.index for node in given.nodes()}
        hidden = {k for symbol in given.symbols() for k in self.dependent.get(symbol.stem, ())}
        own_letters = {letter for symbol in self.step.symbols() for letter in symbol.letters}
        if len(own_letters) == 1 and not own_letters & hidden and not any(node.index for node in self.step.walk()):
            hidden = set()  # the step has η beside x_s, so the t of η = 1/√t counts all rounds
        options: list[dict[Slot, None]] = []
        for letter in letters:
            same: Slot = ((letter, 1),)
            values = {
                value: None
                for own, target in product(given.symbols(), sorted(_symbols(terms)))
                if own.stem == target.stem
                for mine, theirs in zip(own.slots, target.slots, strict=True)
                if dict(mine).get(letter) == 1 and (value := _minus(theirs, slot_at(mine, letter, ()))) is not None
            }
            options.append(
                {
                    value: None
                    for value in values or [same]
                    if value == same
                    or (
                        (not dict(value).keys() & bound - {""} and letter not in hidden)
                        and (letter in statement.every or self._extends(statement, value, summed))
                    )
                }
            )
        for choice in product(*options):
            at = dict(zip(letters, choice, strict=True))
            if not (statement.defined and self._is_set_apart(statement, _at(given, at))):
                yield at

    def _extends(self, statement: Statement, value: Slot, summed: set[str]) -> bool:
        """Whether what was said of any one member serves at ``value``: under a sum, or if a claim, at a shift."""
        if len(value) == 1 and value[0][0] in summed - {""}:
            return True
        shift = dict(value).get("", 0) if len(value) > 1 else 0
        return statement.is_general and (shift < 0 or (shift > 0 and statement.number in self.setting.cited))

    def _is_set_apart(self, rule: Statement, instance: Given) -> bool:
        """Whether the member that ``instance`` defines has a definition of its own, as a start does."""
        if instance.kind != "relation":  # f = g equates whole functions
            return False
        name = instance.terms[0].args[0].symbol
        return name != rule.defined and any(each.defined == name and each.role != "claim" for each in self.parsed)

    def _points(self, statement: Statement, given: Given, terms: set[Node]) -> Iterator[dict[Node, Node]]:
        """The points of the ``terms`` at which ``given`` is also said to hold."""
        nodes = given.nodes()
        parameters = {point.symbol.stem for point in nodes[1].args} if is_function(statement) else set()
        fixed = {k for s in given.symbols() for k in (*s.letters, *self.dependent.get(s.stem, ()))}
        options: dict[Node, dict[Node, None]] = {}
        for call in () if any(node.op in (*MEANS, "opaque") for node in nodes) or parameters else nodes:
            for position, point in enumerate(call.args) if call.op in CALLS else ():
                if (
                    point.op == "name"
                    and point.symbol.stem in statement.every
                    and letter_of(point.symbol.stem) not in fixed
                ):
                    alike = (each for each in terms if each.op in CALLS and each.symbol.stem == call.symbol.stem)
                    found = (each.args[position] for each in alike if len(each.args) == len(call.args))
                    options.setdefault(point, {}).update(dict.fromkeys(sorted(found, key=repr)))
        bound = {node.index for node in nodes}
        for choice in product(*(values or [point] for point, values in options.items())):
            needs = (need for point in choice for need in requirements(point))
            is_defined = all(need.op == "!=" and rational(need.args[0]) for need in needs)
            if is_defined and len({*choice}) == len(choice) and not any(point.free_letters & bound for point in choice):
                yield dict(zip(options, choice, strict=True))

    def _meets(self, limit: Stated, statement: Statement, at: Indices, points: Mapping[Node, Node]) -> bool:
        """Whether that instance of ``statement`` is within ``limit``. Bounds on its indices are checked in `posed`."""
        if limit.given.kind in (*DECLARATIONS, "integer") or bounds_in(limit, at):
            return True
        if not (given := self._given(statement, limit)):
            return False
        given = _at(given, at)
        terms = tuple(replaced(term, points) for term in given.terms)
        if given.kind == "member":
            return self._is_member(terms[0], given.subjects[-1])
        known = (each for own, each in self.parsed.items() if own.role != "claim" and not own.limits)
        return any((each.kind, each.subjects, each.terms) == (given.kind, given.subjects, terms) for each in known)

    def _is_member(self, point: Node, collection: Symbol) -> bool:
        """It is said to be, or is an iterate that starts there and is projected there."""
        members = [g.terms[0] for g in self.parsed.values() if g.kind == "member" and g.subjects[-1] == collection]
        kin = [each for each in members if each.symbol.stem == point.symbol.stem and point.op == "name"]
        rules = [
            g.terms[0].args[1] for s, g in self.parsed.items() if s.defined and s.defined.stem == point.symbol.stem
        ]
        are_projections = bool(rules) and all(r.op == "projection" and str(collection) in str(r.symbol) for r in rules)
        ends = (zip(point.symbol.slots, each.symbol.slots, strict=True) for each in kin)
        is_later = any(not any(_is_negative(_minus(own, start)) for own, start in pairs) for pairs in ends)
        return point in members or (is_later and are_projections)

    def _holds_throughout(self, premise: Premise, nodes: list[Node]) -> bool:
        """Whether ``premise`` holds at every value that the prover will give its indices, in a problem of ``nodes``."""
        at, sums = dict(premise.at), [node for node in nodes if node.index]
        general = {letter for value in at.values() for letter, _ in value}
        general |= (premise.statement.every | premise.statement.generic) - at.keys()
        particular = premise.given.free_letters & {*CLIENT_LETTERS, *(node.index for node in sums)} - general
        slots = {slot for node in nodes for slot in node.symbol.slots}
        is_count = any(len(slot) > 1 and particular & dict(slot).keys() for slot in slots) and len(particular) == 1
        is_alone = not sums and len(slots) <= 1
        if particular & {node.index for node in sums} or (particular and not is_alone and not is_count):
            return False
        limits = (bound for limit in premise.statement.limits for bound in bounds_in(limit, at))
        return all(self._is_within(at[bound.letter], bound, sums) for bound in limits)

    def _is_within(self, value: Slot, bound: IndexLimit, sums: list[Node]) -> bool:
        """An index with no bounds of its own is taken to lie in a range that starts at 0 or 1, and ends at a name."""
        letter = next((name for name, _ in value if name), "")
        ends = [as_slot(node.first if bound.side > 0 else node.last) for node in sums if letter == node.index != ""]
        known = [each.limit for each in self.bounds if (each.letter, each.side) == (letter, bound.side)]
        is_usual = bound.limit in ((), (("", 1),)) if bound.side > 0 else _constant(bound.limit) is None

        def fits(extreme: Slot) -> bool:
            gap = _constant(_minus(extreme, bound.limit))
            return gap is not None and gap * bound.side >= 0

        if fits(value) or (not letter and bound.side < 0 and is_usual and value in ((), (("", 1),))):
            return True
        if any(end is not None for end in ends):
            return all(end is not None and fits(slot_at(value, letter, end)) for end in ends)
        if known:
            return any(fits(slot_at(value, letter, limit)) for limit in known)
        is_index = letter in self.setting.indices and len(dict(value).keys() - {""}) == 1
        return is_index and is_usual and dict(value).get("", 0) * bound.side >= 0

    # Posing

    def posed(self, premises: list[Premise], more: Iterable[Given] = (), step: Node | None = None) -> Posed:
        """The step under those of the ``premises`` that it can be posed with. Raises `Unreadable`."""
        step = step or self.step
        nodes = [*step.walk(), *(node for premise in premises for node in premise.given.nodes())]
        kept = [premise for premise in dict.fromkeys(premises) if self._holds_throughout(premise, nodes)]
        unlimited = {node.index for node in nodes if node.index and node.last == USUAL}
        sums = list({node.index: node for node in self.sums if node.index in unlimited}.values())
        while True:
            try:
                problems = self.unposed.under(
                    step, [*(each.given for each in kept), *more], self.lexicon, self.uses, sums
                )
            except Unreadable as error:
                if not (faulty := _at_fault(error, kept)):
                    raise
                kept = [each for each in kept if each not in faulty]
            else:
                connected = {(given.source, *_stems(given)) for given in problems[0].givens}
                sources = {given.source for given in problems[0].givens if given.kind in ("combination", "relation")}
                own = [
                    each
                    for each in kept
                    if (each.given.source, *_stems(each.given)) in connected
                    or (each.given.source in sources and each.given.kind != "shape")
                    or (each.given.kind in ("shape", "random", "integer") and {*_stems(each.given)} & {*step.stems()})
                ]
                return Posed(problems, own, _overruled(step, premises, kept))


def _overruled(step: Node, premises: list[Premise], kept: list[Premise]) -> tuple[Statement, ...]:
    stems, used = {*step.stems()}, {each.statement for each in kept}
    arrays = (each for each in premises if each.given.kind == "shape" and each.given.shape != SCALAR)
    return tuple(each.statement for each in arrays if each.statement.subjects & stems and each.statement not in used)


def _at_fault(error: Unreadable, premises: list[Premise]) -> list[Premise]:
    """Those to leave out next: the one that ``error`` names, or else the shapes, or else the last."""
    if isinstance(error, IndexAsDimension):  # the shapes do fit, so they may not be overruled
        return []
    if isinstance(error, UnusableGiven):
        named = [each for each in premises if each.given.source == error.given.source]
        exact = [
            each for each in named if (each.given.kind, _stems(each.given)) == (error.given.kind, _stems(error.given))
        ]
        if named:
            return exact or named
    named = [each for each in premises if each.given.source in str(error)]
    shapes = [each for each in premises if each.given.kind == "shape"] if "shape" in str(error) else []
    heavy = [each for each in premises if each.given.kind not in (*DECLARATIONS, *FUNCTION_KINDS)]
    return named or shapes or heavy[len(heavy) // 2 :] or premises


def _stems(given: Given) -> list[str]:
    return sorted({letter_of(symbol.stem) for symbol in given.symbols()})


def _bearing_on(letters: frozenset[str], statements: tuple[Statement, ...], indices: frozenset[str]) -> list[Statement]:
    """The ``statements`` that were read, and that share a letter with the step or with what its names stand for."""
    read = [each for each in statements if each.stated]
    for _ in range(3):
        about = (each for each in read if each.role != "claim" and each.subject_letters & letters)
        letters = letters.union(*(each.letters for each in about))
    return [e for e in read if e.letters & letters - indices or (e.letters and e.letters <= letters)][-_MAX_STATEMENTS:]


def _symbols(nodes: Iterable[Node]) -> set[Symbol]:
    return {node.symbol for node in nodes if node.symbol}


def _has_only(relation: Node, symbols: set[Symbol]) -> bool:
    """Whether all its names are among the ``symbols``. Under a sum, any member of a family stands for the others."""
    bound, stems = {node.index for node in relation.walk()}, {symbol.stem for symbol in symbols}
    own = {*relation.symbols()} - {Symbol(letter) for letter in bound}
    return bool(own) and all(each in symbols or (each.stem in stems and bound & {*each.letters}) for each in own)


def _letters(symbols: Iterable[Symbol]) -> set[str]:
    return {letter_of(symbol.stem) for symbol in symbols}


def _atoms(nodes: Iterable[Node]) -> set[Node]:
    """The terms that are no mere constants."""
    return {node for node in nodes if node.op in (*CALLS, "opaque") or node.symbol.letters}


def _uncancelled(relation: Node) -> list[Node]:
    """The terms of ``relation`` that do not stand on both its sides."""
    left, right = (side.args if side.op == "add" else (side,) for side in relation.args)
    return [term for term in (*left, *right) if (term in left) != (term in right)] or [relation]


def _quantities(relation: Node) -> set[Node]:
    """What ``relation`` relates, such as norms and function values: its outermost terms that are not arithmetic."""
    found, waiting = set(), _uncancelled(relation)
    for node in waiting:  # it grows
        if node.op in ("add", "negate", "multiply", "divide", "power", "sqrt", "sum", "=", "<=", ">="):
            waiting += node.operands
        elif node.op != "number" and (node.op != "name" or node.symbol.letters or "^" in node.symbol.stem):
            found.add(node)
    return found


def _is_light(given: Given) -> bool:
    """Whether this relation is a condition on constants, or on the sign of a name."""
    nodes = given.nodes()
    is_bound = given.terms[0].op != "=" and any(side.op == "name" for side in given.terms[0].args)
    is_plain = not any(node.index or node.op in (*CALLS, *MEANS, "opaque", "norm", "dot") for node in nodes)
    return is_plain and len(_atoms(nodes)) <= is_bound and not (given.defines and given.defines.slots)


def _at(given: Given, at: Indices) -> Given:
    """``given`` with all of these indices replaced at once."""
    moves = [(letter, value) for letter, value in at.items() if value != ((letter, 1),)]
    renamings: list[tuple[str, Slot]] = [(letter, ((f"§{letter}", 1),)) for letter, _ in moves]
    for letter, value in [*renamings, *((f"§{letter}", value) for letter, value in moves)]:
        subjects = tuple(symbol_at(subject, letter, value) for subject in given.subjects)
        given = replace(given, subjects=subjects, terms=tuple(node_at(term, letter, value) for term in given.terms))
    return given


def _minus(first: Slot, second: Slot) -> Slot:
    own, other = dict(first), dict(second)
    return slot_of({name: own.get(name, 0) - other.get(name, 0) for name in own | other})


def _constant(slot: Slot) -> int | None:
    return None if dict(slot).keys() - {""} else dict(slot).get("", 0)


def _is_negative(slot: Slot) -> bool:
    return (_constant(slot) or 0) < 0
