"""A game's formulas as SymPy expressions, and their expected values.

Player 0 is the one who deviates. Every sum is split into its term and the rest. Where the players
are not listed one by one, "players" 1 and 2 stand for any other player, as the index of a sum and
of a sum inside it. The rest is then a combination of sums Σ_{j≠i} f_j of monomials. Since the
players' draws are independent, the joint cumulant of such sums is the sum over j of that of their terms.
"""

import itertools
import math
from typing import Literal, NamedTuple

import sympy
from sympy.utilities.iterables import multiset_partitions

from gametools.base.errors import InputError, require_at_most
from gametools.formulas import syntax
from gametools.formulas.expressions import Expression, combined, to_expression, to_text
from gametools.formulas.syntax import Operation, Power, Symbol, Term
from gametools.formulas.typesetting import SUMS
from gametools.one_round.game_file import Game
from gametools.prover.algebra import by_monomial, factored, within_limits

MAX_RANDOM_SUMS = 4
MAX_INSIDE_EXP = 4_000  # SymPy works out the digits of such a number, and keeps no time
Others = Literal["truthful", "alike", "free"]


class Need(NamedTuple):
    """The game is defined only where ``expression relation 0``."""

    expression: Expression
    relation: str


class _HighMoment(InputError):
    pass


class Profile:
    """The game when player 0 plays ``action``. The others are truthful, or all play ``common``, or each is free."""

    def __init__(self, game: Game, others: Others = "truthful", action: str | None = None) -> None:
        self.game, self.others = game, others
        self.is_listed = isinstance(game.players, int) and bool(game.per_player)
        self.count = sympy.Symbol(game.players) if isinstance(game.players, str) else sympy.Integer(game.players)
        self.action = sympy.Symbol(action) if action else self.symbol(game.action, 0)
        self.common = self.unused(game.action.removesuffix("_i") or "a")
        self.needs: list[Need] = []
        self.sums: dict[Expression, Expression] = {}  # over the others, by the monomial in player 1's symbols
        self.named_sums: dict[Expression, Expression] = {}  # the monomial for each sum that has no other name
        self._random_sums: dict[Expression, Expression] = {}
        self._draws: dict[Expression, tuple[Expression, Expression]] = {}
        self._values: dict[tuple[str | Term, int], Expression] = {}
        self._unfinished: set[tuple[str, int]] = set()

    def symbol(self, name: str, player: int) -> Expression:
        if not name.endswith("_i"):
            return sympy.Symbol(name)
        own = "i" if isinstance(self.game.players, str) else "0"
        return sympy.Symbol(name[:-1] + (str(player) if self.is_listed else (own, "j", "j_j")[player]))

    def renaming(self, old: int, new: int) -> dict[Expression, Expression]:
        names = [*self.game.per_player, *([self.game.action] if self.others == "free" else [])]
        return {self.symbol(name, old): self.symbol(name, new) for name in names}

    def unused(self, name: str) -> Expression:
        return self.unused(name + "'") if name in (*self.game.symbols, self.game.players) else sympy.Symbol(name)

    def is_random(self, expression: Expression) -> bool:
        return any(symbol in self._draws or symbol in self._random_sums for symbol in expression.free_symbols)

    def value(self, term: Term, i: int = 0, j: int = 0) -> Expression:
        """The term, where names in _i are player i's and those in _j player j's."""
        if isinstance(term, Symbol):
            return self._named(term.name[:-1] + "i", j) if term.name.endswith("_j") else self._named(term.name, i)
        if isinstance(term, Operation) and term.name in SUMS:
            if (term, i) not in self._values:
                self._values[term, i] = within_limits(self._sum(term.parts[0], i, skip=term.name == "sum_others"))
            return self._values[term, i]
        parts = [self.value(part, i, j) for part in syntax.children(term)]  # type: ignore[arg-type]
        need = syntax.requirement(term)
        if (need or (isinstance(term, Operation) and term.name not in "+*")) and any(map(self.is_random, parts)):
            shown = to_text(to_expression(term))[:100]
            raise InputError(f"Means and variances do not fix the mean of {shown}. Keep draws in polynomials.")
        if need:
            self._require(parts[0], need.relation, need.text[0])
        if isinstance(term, Power):
            within_limits(sympy.Pow(parts[0], abs(term.exponent.numerator), evaluate=False))
        if isinstance(term, Operation) and term.name == "exp":
            constant, _ = parts[0].as_independent(*parts[0].free_symbols, as_Add=True)
            require_at_most(abs(complex(constant)), MAX_INSIDE_EXP, "The size of a number inside exp", "Rescale it.")
        return within_limits(combined(term, parts))

    def _require(self, expression: Expression, relation: str, text: str) -> None:
        if expression.is_Rational and not syntax.RELATIONS[relation](expression, 0):
            raise InputError(f"The game is undefined: it needs {text[:100]} {relation} 0, but that is {expression}.")
        if not expression.is_Rational:
            self.needs.append(Need(expression, relation))

    def _named(self, name: str, player: int) -> Expression:
        if not name.endswith("_i"):
            if player and self._is_personal(name):
                raise InputError(f"{name} differs from player to player. Name it {name}_i.")
            player = 0
        if (name, player) not in self._values:
            if (name, player) in self._unfinished:
                raise InputError(f"A mean or variance depends on {name}, which is random. All draws are independent.")
            self._unfinished.add((name, player))
            self._values[name, player] = self._evaluate(name, player)
        return self._values[name, player]

    def _is_personal(self, name: str) -> bool:
        """Whether a name without _i stands for something of player i's."""
        pending, seen = [name], {name}
        for each in pending:
            terms = [self.game.definitions[each]] if each in self.game.definitions else self.game.random.get(each, ())
            for node in itertools.chain(*map(syntax.walk, terms)):
                if isinstance(node, Symbol | Operation) and (node.name.endswith("_i") or node.name == "sum_others"):
                    return True
                if isinstance(node, Symbol) and node.name not in seen:
                    seen.add(node.name)
                    pending.append(node.name)
        return False

    def _evaluate(self, name: str, player: int) -> Expression:
        game = self.game
        if name in game.definitions:
            return self.value(game.definitions[name], player)
        if name in game.random:
            mean, variance = (self.value(term, player) for term in game.random[name])
            if self.is_random(mean) or self.is_random(variance):
                raise InputError(f"The mean or variance of {name} is random. All draws are independent.")
            if not name.endswith("_i") and self._is_personal(name):
                raise InputError(f"The mean or variance of {name} differs from player to player. Name it {name}_i.")
            self._require(variance, ">=", f"the variance of {name}")
            draw = sympy.Dummy(f"{player}:{name}")
            self._draws[draw] = mean, variance
            return draw
        if name == game.action and (player == 0 or self.others == "alike"):
            return self.common if player else self.action
        if name == game.action and self.others == "truthful":
            return self.value(game.truthful, player)
        is_count = name == "N" and isinstance(game.players, int) and name not in game.symbols
        return self.count if is_count else self.symbol(name, player)

    def _sum(self, body: Term, i: int, skip: bool) -> Expression:
        if self.is_listed:
            return sympy.Add(*(self.value(body, i, j) for j in range(self.count) if j != i or not skip))
        index = 2 if i == 1 else 1
        rest = self.over_others(self.value(body, i, index), index)
        if skip and i == 0:
            return rest
        return rest + self.value(body, i, 0) - (self.value(body, i, i) if skip else 0)

    def _variables(self, player: int) -> set[Expression]:
        return {*self.renaming(player, player), *(draw for draw in self._draws if draw.name.startswith(f"{player}:"))}

    def over_others(self, expression: Expression, index: int = 1) -> Expression:
        """The sum of an expression over all but player 0, for whom player ``index`` stands in it."""
        total = sympy.S.Zero
        for monomial, coefficient in by_monomial(expression, self._variables(index)).items():
            if monomial.free_symbols & self._variables(3 - index):
                raise InputError("A sum inside a sum does not split into products. Give players as a number.")
            draws = monomial.free_symbols & self._draws.keys()
            as_first = {draw: self._named(draw.name.partition(":")[2], 1) for draw in draws}
            monomial = monomial.xreplace(self.renaming(index, 1) | as_first)
            if monomial not in self.sums:
                self.sums[monomial] = self._new_sum(monomial)
            total += coefficient * self.sums[monomial]
        return total

    def _new_sum(self, monomial: Expression) -> Expression:
        if monomial == 1:
            return self.count - 1
        if self.is_random(monomial):
            self._random_sums[total := sympy.Dummy()] = monomial
            return total
        for name in self.game.per_player:
            mean, spread = (sympy.Symbol(name[:-1] + label) for label in ("bar", "var"))
            for power, average in (1, mean), (2, spread + mean**2):
                if monomial == self.symbol(name, 1) ** power:
                    return self.count * average - self.symbol(name, 0) ** power
        if monomial.free_symbols & {self.action, sympy.Symbol(self.game.constant or "")}:
            raise InputError(
                f"The sum of {to_text(monomial)[:100]} over the players has no closed form in the action "
                "or the constant. Give players as a number."
            )
        self.named_sums[total := self.unused(f"others_{len(self.named_sums) + 1}")] = monomial
        return total

    def mean(self, expression: Expression, noisy: bool = True) -> Expression:
        """The expected value; unless ``noisy``, as if every variance were 0."""
        terms = []
        for monomial, coefficient in by_monomial(expression, {*self._draws, *self._random_sums}).items():
            try:
                terms.append(coefficient * self._moment(monomial, noisy))
            except _HighMoment:
                if factored(coefficient) != 0:
                    raise
        return within_limits(sympy.Add(*terms))

    def _moment(self, monomial: Expression, noisy: bool) -> Expression:
        product, summed = sympy.S.One, []
        for variable, power in monomial.as_powers_dict().items():
            if variable in self._random_sums:
                summed += [self._random_sums[variable]] * power
            elif variable in self._draws:
                if power > 2:
                    raise _HighMoment(
                        f"The expected cost needs the third or a higher moment of {variable.name.partition(':')[2]}, "
                        "which its mean and variance do not fix. Keep the cost quadratic in each draw."
                    )
                mean, variance = self._draws[variable]
                product *= mean**power + (variance if power == 2 and noisy else 0)
        require_at_most(len(summed), MAX_RANDOM_SUMS, "The number of random sums in a product", "Simplify the cost.")
        return product * sum(
            math.prod(self.over_others(self._cumulant(block, noisy)) for block in partition)
            for partition in _partitions(summed)
        )

    def _cumulant(self, terms: list[Expression], noisy: bool) -> Expression:
        return sum(
            (-1) ** (len(partition) - 1)
            * math.factorial(len(partition) - 1)
            * math.prod(self.mean(sympy.Mul(*block), noisy) for block in partition)
            for partition in _partitions(terms)
        )


def _partitions(items: list[Expression]) -> list[list[list[Expression]]]:
    indices = multiset_partitions(len(items)) if items else [[]]
    return [[[items[index] for index in block] for block in partition] for partition in indices]
