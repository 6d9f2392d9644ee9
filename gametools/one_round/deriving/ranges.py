"""Actions with their ranges, as symbols; and where in those ranges a convex cost is least."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import sympy

from gametools.formulas.expressions import Expression, to_text
from gametools.one_round.deriving.moments import Profile
from gametools.one_round.deriving.premises import GameAssumptions, Unproved
from gametools.one_round.deriving.simplification import factored

_MOST_ENTANGLED = 3


@dataclass(frozen=True)
class Action:
    """Player 0's. ``name`` is the game's, and an end that the range lacks is None."""

    name: str
    symbol: Expression
    truthful: Expression
    low: Expression
    high: Expression

    @classmethod
    def of(cls, profile: Profile, name: str) -> "Action":
        own = profile.game.actions[name][0]
        truthful, low, high = (each and profile.value(each) for each in (own.truthful, own.low, own.high))
        return cls(name, profile.actions[name], truthful, low, high)

    @property
    def ends(self) -> list[tuple[Expression, str]]:
        """Each with the side of it on which the range lies."""
        return [(end, side) for end, side in ((self.low, ">"), (self.high, "<")) if end is not None]

    def statements(self, or_equal: str) -> list[str]:
        return [f"{self.symbol} {side}{or_equal} {to_text(end)}" for end, side in self.ends]

    @property
    def extent(self) -> str:
        if len(self.ends) == 2:
            return f"`{to_text(self.low)} <= {self.symbol} <= {to_text(self.high)}`"
        return "".join(f"`{each}`" for each in self.statements("=")) or f"all real `{self.symbol}`"


class ActionRanges:
    """Some actions. ``closed`` states that they lie in their ranges, and ``interior`` that none is at an end."""

    def __init__(self, premises: GameAssumptions, actions: Sequence[Action]) -> None:
        self.premises, self.actions = premises, actions
        self.closed, self.interior = ([x for each in actions for x in each.statements(sign)] for sign in ("=", ""))
        self.has_ranges = bool(self.closed)
        self.unchanged = {action.symbol: action.symbol for action in actions}
        self.names = " and ".join(f"`{action.symbol}`" for action in actions)
        self.curvature = "each leading minor of the Hessian" if actions[1:] else "the second derivative"

    def label(self, result: str, action: Action) -> str:
        """With several actions, each has a result of its own, such as ``best_response_a``."""
        return f"{result}_{action.name.removesuffix('_i')}" if self.actions[1:] else result

    def renamed(self, symbols: Sequence[Expression]) -> "ActionRanges":
        return ActionRanges(
            self.premises, [replace(x, symbol=new) for x, new in zip(self.actions, symbols, strict=True)]
        )

    def require_intervals(self) -> None:
        """What is proved inside a range holds at its ends only if it has an inside."""
        for action in self.actions:
            if self.premises.profile.game.actions[action.name][0].values:
                raise Unproved(f"`{action.symbol}` takes only some values, and derive differentiates")
            if len(action.ends) == 2:
                self.premises.prove(f"the range of `{action.symbol}` is an interval", action.high - action.low, ">")

    def beyond_truth(self) -> "ActionRanges":
        """The actions from truth up or, where truth is the highest, from truth down."""
        actions = []
        for action in self.actions:
            is_highest = action.high is not None and factored(action.high - action.truthful) == 0
            for end, side in action.ends:
                relation = side + "=" * (side == ">" or is_highest)
                self.premises.prove(f"truth lies in the range of `{action.symbol}`", action.truthful - end, relation)
            actions.append(action if is_highest else replace(action, low=action.truthful))
        return ActionRanges(self.premises, actions)

    def blocks(self, cost: Expression) -> list["ActionRanges"]:
        """Each action alone if the cost is a sum of one function of each; otherwise all together."""
        if all(factored(cost.diff(*pair)) == 0 for pair in itertools.combinations(self.unchanged, 2)):
            return [ActionRanges(self.premises, [action]) for action in self.actions]
        if len(self.actions) > _MOST_ENTANGLED:
            raise Unproved(f"more than {_MOST_ENTANGLED} actions interact")
        return [self]

    def minors(self, cost: Expression, are_leading: bool) -> list[Expression]:
        """The Hessian's principal minors. The leading ones show it to be definite, and all of them semidefinite."""
        symbols = list(self.unchanged)
        choices = (itertools.combinations(symbols, size) for size in range(1, len(symbols) + 1))
        chosen = [next(each) for each in choices] if are_leading else itertools.chain(*choices)
        hessians = (sympy.Matrix([[factored(cost.diff(x, y)) for x in own] for y in own]) for own in chosen)
        return [factored(each.det(method="berkowitz")) if each.rows > 1 else each[0] for each in hessians]

    def prove_convex(self, cost: Expression, *also: str) -> list[Expression]:
        minors = self.minors(cost, are_leading=True)
        return [self.premises.prove(f"{self.curvature} is positive", minor, ">", *also) for minor in minors]

    def minimiser(self, slopes: Sequence[Expression]) -> list[Expression]:
        """That of a strictly convex cost. One action's root is moved to the end of the range that it passes."""
        if self.actions[1:]:
            return self.root_inside(slopes)
        (action,), (slope,) = self.actions, slopes
        for end, side in action.ends:
            if self.premises.holds(f"{to_text(slope)} {side}= 0", *self.interior):
                return [end]
        for root in self._roots(slope):
            with suppress(Unproved):
                best = root
                for end, side in action.ends:
                    if not self.premises.holds(inside := f"{to_text(root)} {side}= {to_text(end)}"):
                        # Outside the range nothing is known of the cost, so the root there may be a stray one.
                        self.premises.prove("that end is best", slope, side, *self.interior, f"not {inside}")
                        best = (sympy.Max if side == ">" else sympy.Min)(end, best, evaluate=False)
                return [best]
        raise Unproved(f"no formula was found for the root of `{to_text(slope)}` in {self.names}")

    def root_inside(self, slopes: Sequence[Expression]) -> list[Expression]:
        """Where all the slopes are 0, if that is proved to lie in the ranges."""
        failure = Unproved(f"no formula was found for the root of `{', '.join(map(to_text, slopes))}` in {self.names}")
        for roots in self._linear_roots(slopes) if slopes[1:] else ([root] for root in self._roots(slopes[0])):
            try:
                for action, root in zip(self.actions, roots, strict=True):
                    for end, side in action.ends:
                        what = f"the root lies in the range of `{action.symbol}`"
                        self.premises.prove(what, factored(root - end), side + "=")
                return list(roots)
            except Unproved as error:
                failure = error
        raise failure

    def _linear_roots(self, slopes: Sequence[Expression]) -> Iterator[list[Expression]]:
        matrix = sympy.Matrix(slopes).jacobian(list(self.unchanged)).applyfunc(factored)
        if not matrix.has(*self.unchanged):
            divisor = factored(matrix.det(method="berkowitz"))
            self.premises.prove("the first-order conditions have just one root", divisor, "!=")
            at_zero = sympy.Matrix(slopes).xreplace(dict.fromkeys(self.unchanged, sympy.S.Zero))
            yield [factored(-each / divisor) for each in matrix.adjugate() * at_zero]

    def _roots(self, function: Expression) -> Iterator[Expression]:
        """Some real roots in the only action. The caller proves that the derivative of a linear function is not 0."""
        unknown = self.actions[0].symbol
        derivative = factored(function.diff(unknown))
        if not derivative.has(unknown):
            if derivative != 0:
                yield factored(-factored(function.xreplace({unknown: sympy.S.Zero})) / derivative)
            return
        for factor in sympy.Mul.make_args(function):
            is_quadratic = factor.is_polynomial(unknown) and sympy.degree(factor, unknown) <= 2
            if factor.count(unknown) == 1 or (is_quadratic and factor.has(unknown)):  # solving is then quick
                with suppress(NotImplementedError):
                    for root in sympy.solve(factor, unknown, check=False, simplify=False):
                        with suppress(Unproved):
                            # A square is proved to be at least 0 only where every term inside it is defined.
                            self.premises.prove("it is real", sympy.Pow(root, 2, evaluate=False), ">=")
                            self.premises.prove("it is a root", function.xreplace({unknown: root}), "=")
                            yield root
