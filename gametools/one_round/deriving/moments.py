"""A game's formulas as SymPy expressions, and their expected values.

Player 0 is the one who deviates. Every sum is split into its term and the rest. Where the players
are not listed one by one, "players" 1 and 2 stand for any other player, as the index of a sum and
of a sum inside it. The rest is then a combination of sums Σ_{j≠i} f_j of monomials. Since the
players' draws are independent, the joint cumulant of such sums is the sum over j of that of their terms.
"""

import math
from typing import Literal, NamedTuple

import sympy
from sympy.utilities.iterables import multiset_partitions

from gametools.base.errors import InputError, require_at_most
from gametools.formulas.arithmetic import COMPARISONS
from gametools.formulas.evaluation import NO_INDICES, Evaluator, IndexValues
from gametools.formulas.expressions import Expression, Expressions, to_text
from gametools.formulas.infix import as_typed
from gametools.formulas.operators import OPERATORS, domain, rational
from gametools.formulas.tree import OPPOSITES, RELATIONS, Node
from gametools.one_round.deriving.simplification import by_monomial, factored, within_limits
from gametools.one_round.game import OneRoundGame, of_player

MAX_LISTED_PLAYERS = 10
MAX_RANDOM_SUMS = 4
MAX_INSIDE_EXP = 4_000  # SymPy works out the digits of such a number, and keeps no time
_POLYNOMIAL = ("add", "negate", "multiply", "divide", "power")  # in each operand that has no condition on it
Others = Literal["truthful", "alike", "free"]


class Need(NamedTuple):
    """The game is defined only where ``expression relation 0``."""

    expression: Expression
    relation: str


class _HighMoment(InputError):
    pass


def not_differentiable(text: str) -> InputError:
    return InputError(f"derive differentiates, so it cannot take {text[:100]}. Try check, which can.")


class _Terms(Evaluator):
    """SymPy's expressions for a ``profile``'s terms, within limits. The conditions that they need go to the profile."""

    def __init__(self, profile: "Profile") -> None:
        super().__init__(Expressions())
        self.profile = profile

    def value(self, node: Node, at: IndexValues = NO_INDICES) -> Expression:
        profile, operator, name = self.profile, OPERATORS[node.op], node.symbol.stem
        if name:
            name, whose = profile.game.resolve(name)
            if profile.is_number_of_a_player(node):
                if not profile.is_listed:
                    raise InputError(f"derive takes {node.symbol.stem} only if players is a number.")
                return profile.named(name, whose) if isinstance(whose, int) else sympy.Integer(at[name])
            return profile.named(name, at[str(whose)])
        if node.op == "sum":
            return profile.summed(node, at["i"])
        if node.op == "if" and node.args[0].op in RELATIONS:
            return self._usual_branch(node, at)
        if operator.binds or operator.is_lazy:
            raise not_differentiable(node.text)
        if node.op == "power" and rational(node.args[1]) is None:
            raise InputError(f"For derive an exponent must be a number, unlike that of {node.text[:100]}.")
        if operator.value is None:
            return super().value(node, at)
        operands = {operand: self.value(operand, at) for operand in node.args}
        needs = domain(node)
        unsafe = [need.args[0] for need in needs] if node.op in _POLYNOMIAL else node.args
        if any(profile.is_random(operands[operand]) for operand in unsafe):
            raise InputError(
                f"Means and variances do not fix the mean of {node.text[:100]}. Keep draws in polynomials."
            )
        for need in needs:
            left, right = (operands[side] if side in operands else self.value(side, at) for side in need.args)
            profile.require(left - right, need.op, as_typed(need.args[0]))
        values = [operands[operand] for operand in node.args]
        if node.op == "power":
            within_limits(sympy.Pow(values[0], abs(values[1].p), evaluate=False))
        if node.op == "exp":
            constant, _ = values[0].as_independent(*values[0].free_symbols, as_Add=True)
            require_at_most(abs(complex(constant)), MAX_INSIDE_EXP, "The size of a number inside exp", "Rescale it.")
        return within_limits(operator.value(self.arithmetic, *values))

    def _usual_branch(self, node: Node, at: IndexValues) -> Expression:
        """That of an `if` which only guards a special case, such as a contest that nobody enters."""
        condition, first, second = node.args
        gap = self.value(condition.args[0], at) - self.value(condition.args[1], at)
        if self.profile.is_random(gap):
            raise not_differentiable(node.text)
        holds = COMPARISONS[condition.op](gap if gap.is_Rational else 1, 0)
        if not gap.is_Rational:
            self.profile.guards[Need(gap, condition.op if holds else OPPOSITES[condition.op])] = node.text
        return self.value(first if holds else second, at)


class Profile:
    """The game when player 0 plays ``actions``. The others are truthful, or all play ``commons``, or each is free.

    ``action`` renames a game's only action.
    """

    def __init__(self, game: OneRoundGame, others: Others = "truthful", action: str | None = None) -> None:
        self.game, self.others = game, others
        nodes = list(game.reached(game.formulas))
        skipped = {id(each) for node in nodes for each in node.skipped}
        self.singles_out = any(len(set(ranges)) > 1 for ranges in game.actions.values()) or any(
            self.is_number_of_a_player(node) for node in nodes if id(node) not in skipped
        )
        """Whether the actions or the formulas tell the players apart."""
        self.is_listed = isinstance(game.players, int) and bool(game.per_player or self.singles_out)
        self.count = sympy.Symbol(game.players) if isinstance(game.players, str) else sympy.Integer(game.players)
        self._require_derivable()
        self.actions = {name: sympy.Symbol(action) if action else self.symbol(name, 0) for name in game.actions}
        self.commons = {name: self.unused(name.removesuffix("_i") or "a") for name in game.actions}
        self.needs: list[Need] = []
        self.guards: dict[Need, str] = {}  # what must be proved for each `if` to take the branch that it was given
        self.sums: dict[Expression, Expression] = {}  # over the others, by the monomial in player 1's symbols
        self.named_sums: dict[Expression, Expression] = {}  # the monomial for each sum that has no other name
        self._random_sums: dict[Expression, Expression] = {}
        self._draws: dict[Expression, tuple[Expression, Expression]] = {}
        self._values: dict[tuple[str | Node, int], Expression] = {}
        self._unfinished: set[tuple[str, int]] = set()

    def _require_derivable(self) -> None:
        game = self.game
        if self.is_listed:
            require_at_most(
                int(self.count), MAX_LISTED_PLAYERS, "With per-player symbols, players", 'Write players = "N".'
            )
        elif self.singles_out and any(len(set(ranges)) > 1 for ranges in game.actions.values()):
            raise InputError("The players' actions differ, so derive needs players as a number.")
        labels = ("bar", "var") if isinstance(game.players, str) else range(self.count if self.is_listed else 0)
        in_results = {f"{name[:-1]}{label}" for name in game.per_player for label in labels}
        if taken := {*game.symbols} & (in_results | {name[:-1] + "0" for name in game.actions}):
            raise InputError(f"symbols: the results use {min(taken)} for something else. Rename it.")

    def is_number_of_a_player(self, node: Node) -> bool:
        """Or a name that has one, such as b_0."""
        written = node.symbol.stem
        is_index = written in ("i", "j") and written not in (*self.game.declared, self.game.players)
        return is_index or isinstance(self.game.resolve(written)[1], int)

    def symbol(self, name: str, player: int) -> Expression:
        if not name.endswith("_i"):
            return sympy.Symbol(name)
        own = "i" if isinstance(self.game.players, str) else "0"
        return sympy.Symbol(name[:-1] + (str(player) if self.is_listed else (own, "j", "j_j")[player]))

    def renaming(self, old: int, new: int) -> dict[Expression, Expression]:
        names = [*self.game.per_player, *(self.game.actions if self.others == "free" else [])]
        return {self.symbol(name, old): self.symbol(name, new) for name in names}

    def unused(self, name: str) -> Expression:
        return self.unused(name + "'") if name in (*self.game.symbols, self.game.players) else sympy.Symbol(name)

    def is_random(self, expression: Expression) -> bool:
        return any(symbol in self._draws or symbol in self._random_sums for symbol in expression.free_symbols)

    def value(self, term: Node, i: int = 0, j: int = 0) -> Expression:
        """The term, where names in _i are player i's and those in _j player j's."""
        return _Terms(self).value(term, {"i": i, "j": j})

    def require(self, expression: Expression, relation: str, text: str) -> None:
        if expression.is_Rational and not COMPARISONS[relation](expression, 0):
            raise InputError(f"The game is undefined: it needs {text[:100]} {relation} 0, but that is {expression}.")
        if not expression.is_Rational:
            self.needs.append(Need(expression, relation))

    def named(self, name: str, player: int) -> Expression:
        if not name.endswith("_i"):
            if player and name in self.game.personal_names:
                raise InputError(f"{name} differs from player to player. Name it {name}_i.")
            player = 0
        if (name, player) not in self._values:
            if (name, player) in self._unfinished:
                raise InputError(f"A mean or variance depends on {name}, which is random. All draws are independent.")
            self._unfinished.add((name, player))
            self._values[name, player] = self._evaluate(name, player)
        return self._values[name, player]

    def _evaluate(self, name: str, player: int) -> Expression:
        game = self.game
        if name in game.definitions:
            return self.value(game.definitions[name], player)
        if name in game.random:
            mean, variance = (self.value(term, player) for term in game.random[name])
            if self.is_random(mean) or self.is_random(variance):
                raise InputError(f"The mean or variance of {name} is random. All draws are independent.")
            if not name.endswith("_i") and name in game.personal_names:
                raise InputError(f"The mean or variance of {name} differs from player to player. Name it {name}_i.")
            self.require(variance, ">=", f"the variance of {name}")
            draw = sympy.Dummy(f"{player}:{name}")
            self._draws[draw] = mean, variance
            return draw
        if name in game.actions and (player == 0 or self.others == "alike"):
            return (self.commons if player else self.actions)[name]
        if name in game.actions and self.others == "truthful":
            return self.value(of_player(game.actions[name], player if self.is_listed else 0).truthful, player)
        if len(own := game.parameters.get(name, ())) == 1 and own[0].stems():  # it is given by other symbols
            return self.value(own[0], player)
        is_count = name == "N" and isinstance(game.players, int) and name not in game.symbols
        return self.count if is_count else self.symbol(name, player)

    def summed(self, total: Node, i: int) -> Expression:
        """A sum over the players, as player ``i`` sees it."""
        if (total, i) not in self._values:
            self._values[total, i] = within_limits(self._sum(total.body, i, skip=bool(total.skipped)))
        return self._values[total, i]

    def _sum(self, body: Node, i: int, skip: bool) -> Expression:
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
            as_first = {draw: self.named(draw.name.partition(":")[2], 1) for draw in draws}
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
        if monomial.free_symbols & {*self.actions.values(), sympy.Symbol(self.game.constant or "")}:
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
