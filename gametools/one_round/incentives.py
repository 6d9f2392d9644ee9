"""From a game's expected cost to its best response, least payment constant and equilibrium.

Each method yields its steps, and raises `Unproved` before a result whose conditions are not proved.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import sympy

from gametools.base.errors import InputError
from gametools.formulas.expressions import Expression, to_text
from gametools.formulas.printing import formulas
from gametools.one_round.derivation import Derivation, DerivationStep, derivation, step
from gametools.one_round.game_file import OneRoundGame, read_game
from gametools.one_round.moments import Profile
from gametools.one_round.premises import Premises, Unproved
from gametools.one_round.simplification import factored, grouped


def derive_game(path: str, assume: Sequence[str]) -> Derivation:
    """For the game file at ``path``, under its own assumptions and those in ``assume``."""
    try:
        game = Incentives(read_game(path, assume))
        return derivation(path, _introduction(game), game.premises.assumptions, *game.steps())
    except RecursionError:
        raise InputError(f"{path} nests its formulas too deeply. Write them flatter.") from None


def _introduction(incentives: "Incentives") -> list[str]:
    game, added = incentives.game, incentives.premises.added
    player = "`i`" if isinstance(game.players, str) else "0"
    lines = [f"Player {player} of `{game.players}` chooses `{incentives.action}` to minimise its expected cost."]
    for name in game.per_player if isinstance(game.players, str) else ():
        stem = name[:-1]
        if any(str(symbol) in (f"{stem}bar", f"{stem}var") for symbol in incentives.cost.free_symbols):
            lines.append(
                f"`{stem}bar` is the mean of all the `{stem}j`, and `{stem}var` that of `({stem}j - {stem}bar)^2`."
            )
    if isinstance(game.players, int) and "N" in game.symbols:
        lines.append("`N` is one of the symbols, so it is not the number of players.")
    if added:
        lines.append(f"The game is defined only where {formulas(added)}, so that is assumed.")
    return lines


def expected_terms(profile: Profile) -> list[Expression]:
    """The mean of each of the cost's terms, as its value without noise plus what the noise adds."""
    cost, means = profile.game.cost, []
    for term in cost.args if cost.op == "add" else [cost]:
        value = profile.value(term)
        mean, quiet = profile.mean(value), profile.mean(value, noisy=False)
        noise = factored(mean - quiet)
        means.append(factored(mean) if noise == mean - quiet and noise.is_Add else factored(quiet) + noise)
    return means


class Incentives:
    """One player's incentives in a game. ``action`` renames its action."""

    def __init__(self, game: OneRoundGame, action: str | None = None) -> None:
        self.game, self.profile = game, Profile(game, action=action)
        self.action, self.truthful = self.profile.action, self.profile.value(game.truthful)
        self.terms = expected_terms(self.profile)
        self.cost = sympy.Add(*self.terms)
        self.needs = list(self.profile.needs)
        self.premises = Premises(self.profile)
        self.best: Expression = None

    def steps(self) -> tuple[list[DerivationStep], dict[str, str]]:
        """All the steps, and why each result that they lack is missing."""
        steps = list(self.expected_cost())
        missing: dict[str, str] = {}
        for names, work in (
            (("best_response", "gain"), self.best_response),
            (("threshold",), self.threshold),
            (("equilibrium",), self.equilibrium),
        ):
            try:
                for each in work():
                    steps.append(each)  # those before a failure are kept
            except Unproved as error:
                missing |= dict.fromkeys(names, str(error))
        return [step(each.prose, grouped(each.expression), each.name) for each in steps], missing

    def expected_cost(self) -> Iterator[DerivationStep]:
        for total, monomial in self.profile.named_sums.items():
            yield step(f"`{total}` stands for the sum over the other players `j` of", monomial)
        if len(self.terms) > 1:
            for term, mean in zip(self.game.cost.args, self.terms, strict=True):
                yield step(f"While the others are truthful, the mean of `{' '.join(term.text.split())}` is", mean)
        yield step(f"The expected cost of playing `{self.action}` against truthful others", self.cost, "expected_cost")

    def best_response(self) -> Iterator[DerivationStep]:
        action = self.action
        self.premises.prove_smooth(self.cost, self.needs, {action: action})
        slope, curvature = factored(self.cost.diff(action)), factored(self.cost.diff(action, 2))
        yield step(f"The first-order condition in `{action}`", sympy.Eq(slope, 0, evaluate=False))
        convex = self.premises.prove("the second derivative is positive", curvature, ">")
        yield step("The second derivative is positive (proved), so a root of the first is the global minimum", convex)
        self.best = self._root(slope, curvature, action)
        yield step(f"The best response over all real `{action}`", self.best, "best_response")
        if curvature.has(action):
            gain = self.gain_at(self.best)
        else:
            gain = factored(slope.xreplace({action: self.truthful})) ** 2 / (2 * curvature)
        yield step("Its gain over the truthful action", gain, "gain")

    def gain_at(self, action: Expression) -> Expression:
        return factored(self.cost.xreplace({self.action: self.truthful}) - self.cost.xreplace({self.action: action}))

    def _root(self, function: Expression, derivative: Expression, unknown: Expression) -> Expression:
        """The root of a function whose derivative is never 0."""
        if not derivative.has(unknown):
            return factored(-factored(function.xreplace({unknown: sympy.S.Zero})) / derivative)
        for factor in sympy.Mul.make_args(function):
            if factor.count(unknown) == 1:  # solving is then a matter of undoing each operation
                with suppress(NotImplementedError):
                    for root in sympy.solve(factor, unknown, check=False, simplify=False):
                        with suppress(Unproved):
                            # A square is proved to be at least 0 only where every term inside it is defined.
                            self.premises.prove("it is real", sympy.Pow(root, 2, evaluate=False), ">=")
                            self.premises.prove("it is a root", function.xreplace({unknown: root}), "=")
                            return root
        raise Unproved(f"no formula was found for the root of `{to_text(function)}` in `{unknown}`")

    def threshold(self) -> Iterator[DerivationStep]:
        if self.game.constant is None:
            raise Unproved("the game names no constant")
        if self.best is None:
            raise Unproved("it rests on the best response")
        action, constant = self.action, sympy.Symbol(self.game.constant)
        # The least constant may be one that the assumptions exclude, so the proofs use a new symbol.
        anew = {constant: self.profile.unused(f"{constant}'")}
        allowed = f"{anew[constant]} >= 0"
        slope = factored(self.cost.diff(action).xreplace({action: self.truthful}))
        self.premises.prove_smooth(self.cost + self.truthful, self.needs, {**anew, action: action}, allowed)
        growth = factored(slope.diff(constant))
        if growth.has(constant):
            raise Unproved(f"the slope at truth, `{to_text(slope)}`, is not linear in `{constant}`")
        if growth == 0:
            raise Unproved(f"the slope at truth, `{to_text(slope)}`, does not change with `{constant}`")
        grows = self.premises.prove(f"the slope at truth grows with `{constant}`", growth, ">")
        root = self._root(slope, growth, constant)
        curvature = factored(self.cost.diff(action, 2)).xreplace(anew)
        enough = f"{to_text(slope.xreplace(anew))} >= 0"
        self.premises.prove("the cost is convex at the least constant", curvature, ">=", allowed, enough)
        above = f"`{action} >= {to_text(self.truthful)}`"
        yield step(
            f"The cost is convex, so on {above} truth is best exactly when its slope there is not negative",
            sympy.Ge(slope, 0, evaluate=False),
        )
        yield step(f"That slope grows with `{constant}` (proved)", grows)
        least = sympy.Max(0, root, evaluate=root.is_Rational)
        yield step(f"So the least `{constant}` at which truth is best on {above} is", least, "threshold")

    def equilibrium(self) -> Iterator[DerivationStep]:
        if self.game.per_player:
            raise Unproved(f"the players differ in `{self.game.per_player[0]}`, so no one action need suit them all")
        profile = Profile(self.game, "alike")
        action, common = profile.action, profile.common
        try:
            cost = sympy.Add(*expected_terms(profile))
        except InputError as error:
            raise Unproved(str(error).rstrip(".")) from None
        self.premises.prove_smooth(cost, profile.needs, {action: action, common: common})
        yield step(f"The expected cost of playing `{action}` when all the others play `{common}`", cost)
        slope = factored(cost.diff(action).xreplace({action: common}))
        yield step(f"The first-order condition at `{action} = {common}`", sympy.Eq(slope, 0, evaluate=False))
        change = factored(slope.diff(common))
        unique = self.premises.prove("the first-order condition has just one root", change, "!=")
        yield step(f"Its derivative in `{common}` is never 0 (proved), so it has at most one root", unique)
        root = self._root(slope, change, common)
        curvature = factored(cost.diff(action, 2).xreplace({common: root}))
        convex = self.premises.prove("the second derivative is positive", curvature, ">")
        yield step(f"There the second derivative in `{action}` is positive (proved)", convex)
        yield step("So the common action that answers itself is", root, "equilibrium")
