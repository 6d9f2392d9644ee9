"""What is known of a game's symbols, and proofs from it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import sympy

from gametools.base.errors import InputError
from gametools.formulas.expressions import Expression, has_text, to_text
from gametools.formulas.infix import as_typed, names_in, parse
from gametools.formulas.operators import rational
from gametools.formulas.tree import RELATIONS, Node, apply, conjuncts, named
from gametools.one_round.deriving.moments import Need, Profile
from gametools.one_round.game import OneRoundGame, Range
from gametools.prover.questions import Decision
from gametools.prover.worker import decide_within

SECONDS_FOR_A_PROOF = 10.0
_SECONDS_FOR_A_SIGN = 2.0


class Unproved(ArithmeticError):
    """A condition of a result was not proved. The message is prose that says which."""


def _decide(claim: str, known: list[str], seconds: float) -> Decision:
    try:
        for text in claim, *known:
            parse(text)
    except InputError:
        return Decision("unknown", "it is too large for the prover, or outside its grammar")
    return decide_within("decide_text", (claim, known), seconds)


def with_implied_assumptions(game: OneRoundGame) -> OneRoundGame:
    """Each type lies in its range, and a parameter of which nothing is assumed keeps the sign of its value."""
    implied = [each for name, ranges in game.types.items() if not ranges[1:] for each in _within(name, ranges[0])]
    mentioned = {stem for statement in game.assumptions.values() for stem in statement.stems()}
    for name, entries in game.parameters.items():
        signs = {None if (value := rational(each)) is None else (value > 0) - (value < 0) for each in entries}
        relation = ">=" if name == game.constant and signs == {0} else ">" if signs == {1} else "<" * (signs == {-1})
        if relation and name not in mentioned:
            implied.append(apply(">=" if name == game.constant and relation == ">" else relation, named(name), 0))
    return replace(game, assumptions={**game.assumptions, **{as_typed(each): each for each in implied}})


def _within(name: str, own: Range) -> list[Node]:
    low, high = own.low, own.high
    if own.values and all(rational(each) is not None for each in own.values):
        low, *_, high = sorted(own.values * 2, key=lambda each: rational(each) or 0)
    return [apply(relation, named(name), end) for relation, end in ((">=", low), ("<=", high)) if end]


class GameAssumptions:
    """``assumptions`` are the user's, then the ``added`` ones without which the game is undefined."""

    def __init__(self, profile: Profile) -> None:
        self.profile, game = profile, profile.game
        needs = list(dict.fromkeys(profile.needs))
        self.assumptions: list[str] = []
        for text, statement in game.assumptions.items():
            for player in range(profile.count if profile.is_listed else 1):
                written = self._written(statement, player)
                unchanged = names_in(written) == {*statement.stems()}
                self.assumptions.append(text if unchanged and not _has_sum(statement) else written)
        if profile.is_listed:
            for name, ranges in game.types.items():
                for player, own in enumerate(ranges if ranges[1:] else ()):
                    self.assumptions += [self._written(each, player) for each in _within(name, own)]
        self.assumptions = list(dict.fromkeys(self.assumptions))
        count = profile.count
        self._whole = [f"{count} = 1 or {count} = 2 or {count} >= 3"] if count.is_Symbol else []
        self._of_another: list[str] = []
        self._of_sums: list[str] = []
        if count.is_Symbol and game.per_player:
            self._learn_of_others()
        self._require_consistent()
        self.added: list[str] = []
        for need in needs:
            if not need.expression.has(*profile.actions.values()) and not self.holds(claim := self._need_text(need)):
                self.added.append(claim)
                self.assumptions.append(claim)
                self._require_consistent()

    def _require_consistent(self) -> None:
        if _decide("0 = 0", self._known("0 = 0"), SECONDS_FOR_A_PROOF).verdict == "contradictory":
            raise InputError(
                f"No values satisfy {'; '.join(self.assumptions)[:300]}. "
                "The assumptions contradict each other, or leave the game undefined: drop or correct one."
            )

    def _written(self, statement: Node, player: int) -> str:
        if statement.op not in RELATIONS:
            parts = [self._written(part, player) for part in statement.args]
            return f" {statement.op} ".join(f"({part})" if " or " in part else part for part in parts)
        sides = [self.profile.value(side, player) for side in statement.args]
        if any(side.has(*self.profile.actions.values()) or self.profile.is_random(side) for side in sides):
            raise InputError(
                f"The assumption {as_typed(statement)} is about the action or a draw. "
                "Assume things of the symbols only, and give an action its low and high under [actions]."
            )
        return f" {statement.op} ".join(map(to_text, sides))

    def _learn_of_others(self) -> None:
        """What holds for every player holds for each of the others, and so for their sum."""
        profile, game = self.profile, self.profile.game
        for part in (part for each in game.assumptions.values() for part in conjuncts(each)):
            names = {*part.stems()}
            # One that compares mu_i with mu_bar is taken to be about player i alone.
            if names & set(game.per_player) and names <= {*game.symbols, game.players} and not _has_sum(part):
                self._of_another.append(self._written(part, 1))
                if part.op in RELATIONS and part.op != "!=":
                    with suppress(InputError):
                        gap = profile.value(part.args[0] - part.args[1], 1)
                        self._of_sums.append(self._summed(profile.over_others(gap), part.op))
        for monomial, total in profile.sums.items():
            if monomial != 1 and not profile.is_random(monomial):
                signs = (sign for sign in (">", ">=", "<", "<=") if self.holds(f"{to_text(monomial)} {sign} 0"))
                self._of_sums += [self._summed(total, sign) for sign in [next(signs, None)] if sign]
        for name in game.per_player:
            own, mean, spread = name, name[:-1] + "bar", name[:-1] + "var"
            self._of_sums.append(f"{spread} >= 0 and ({profile.count} - 1)*{spread} >= ({own} - {mean})^2")

    def _summed(self, total: Expression, relation: str) -> str:
        text, count = to_text(total), self.profile.count
        return f"({count} = 1 and {text} = 0) or ({count} > 1 and {text} {relation} 0)"

    def _need_text(self, need: Need) -> str:
        expression = need.expression
        for other in () if self.profile.is_listed else (1, 2):
            renaming = self.profile.renaming(other, 0)
            if not expression.has(*renaming.values()):
                expression = expression.xreplace(renaming)
        return f"{to_text(expression)} {need.relation} 0"

    def _known(self, claim: str) -> list[str]:
        """Facts about the others come in only where they bear on the claim, since each slows the prover."""
        own = {*self.profile.game.symbols, str(self.profile.count)}
        used = {name for text in (claim, *self.assumptions) for name in names_in(text)}
        facts = [fact for fact in (*self._of_another, *self._of_sums) if (names_in(fact) - own) & used]
        return [*self.assumptions, *self._whole, *facts]

    def holds(self, claim: str, *also: str) -> bool:
        """Whether it is quickly proved."""
        return _decide(claim, [*self._known(claim), *also], _SECONDS_FOR_A_SIGN).verdict == "proved"

    def prove(self, what: str, expression: Expression, relation: str, *also: str) -> Expression:
        """``expression relation 0`` once it is proved, given ``also``. Otherwise raises `Unproved` about ``what``."""
        claim = f"{to_text(expression)} {relation} 0"
        if not has_text(expression):
            raise Unproved(f"it is not proved that {what}: `{claim}` is not about real numbers")
        answer = _decide(claim, [*self._known(claim), *also], SECONDS_FOR_A_PROOF)
        if answer.verdict == "proved":
            return sympy.Rel(expression, 0, "==" if relation == "=" else relation, evaluate=False)
        if answer.verdict == "refuted":
            point = [
                f"`{name} = {value}`"
                for name, value in (answer.counterexample or {}).items()
                if name in names_in(claim)
            ]
            cause = f"`{claim}` fails at {', '.join(point)}" if point else f"`{claim}` is false"
        else:
            cause = f"`{claim}` is undecided, as {answer.reason or 'the assumptions rule out every case'}"
        raise Unproved(f"it is not proved that {what}: {cause}")

    def prove_smooth(
        self,
        cost: Expression,
        needs: list[Need],
        variables: dict[Expression, Expression],
        closed: Sequence[str] = (),
        interior: Sequence[str] = (),
    ) -> None:
        """That the cost is defined on the ``closed`` range, and smooth in its ``interior``.

        That is in the keys of ``variables``, each renamed to its value.
        """
        moving = ", ".join(f"`{variable}`" for variable in variables)
        if any(call.has(*variables) for call in cost.atoms(sympy.Abs, sympy.Min, sympy.Max)):
            raise Unproved(f"abs, min or max may leave the cost without a derivative in {moving}")
        roots = [Need(power.base, ">") for power in sympy.ordered(cost.atoms(sympy.Pow)) if not power.exp.is_Integer]
        for need in dict.fromkeys([*needs, *roots]):
            expression, relation = need
            if expression.has(*variables):
                what = f"the cost is defined and smooth for every {moving}"
                self.prove(what, expression.xreplace(variables), relation, *(closed if need in needs else interior))


def _has_sum(statement: Node) -> bool:
    return any(node.index for node in statement.walk())
