"""From a game's expected cost to its best response, least payment constant and equilibrium.

Each method yields its steps, and raises `Unproved` before a result whose conditions are not proved.
"""

from collections.abc import Iterator, Sequence

import sympy

from gametools.base.errors import InputError
from gametools.formulas.expressions import Expression, to_text
from gametools.formulas.printing import formulas
from gametools.formulas.tree import Node
from gametools.one_round.deriving.derivation import Derivation, DerivationStep, derivation, step
from gametools.one_round.deriving.moments import Profile, not_differentiable
from gametools.one_round.deriving.premises import GameAssumptions, Unproved, with_implied_assumptions
from gametools.one_round.deriving.ranges import Action, ActionRanges
from gametools.one_round.deriving.simplification import factored, grouped
from gametools.one_round.game import OneRoundGame
from gametools.one_round.game_file import read_game


def derive_game(path: str, assume: Sequence[str]) -> Derivation:
    """For the game file at ``path``, under its own assumptions and those in ``assume``."""
    try:
        game = Incentives(with_implied_assumptions(read_game(path, assume)))
        return derivation(path, _introduction(game), game.premises.assumptions, *game.steps())
    except RecursionError:
        raise InputError(f"{path} nests its formulas too deeply. Write them flatter.") from None


def _introduction(incentives: "Incentives") -> list[str]:
    game, added = incentives.game, incentives.premises.added
    player = "`i`" if isinstance(game.players, str) else "0"
    lines = [f"Player {player} of `{game.players}` chooses {incentives.box.names} to minimise its expected cost."]
    if not game.is_cost:
        lines.append("Its cost is minus its utility.")
    if game.types:
        lines.append("The types are symbols, so nothing is averaged over those of the others.")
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


def _terms_of(game: OneRoundGame) -> Sequence[Node]:
    assert isinstance(game.payoff, Node)
    return game.payoff.args if game.payoff.op == "add" else [game.payoff]


def expected_terms(profile: Profile) -> list[Expression]:
    """The mean of each of the cost's terms, as its value without noise plus what the noise adds."""
    means = []
    for term in _terms_of(profile.game):
        value = profile.value(term if profile.game.is_cost else -term)
        mean, quiet = profile.mean(value), profile.mean(value, noisy=False)
        noise = factored(mean - quiet)
        means.append(factored(mean) if noise == mean - quiet and noise.is_Add else factored(quiet) + noise)
    return means


class Incentives:
    """One player's incentives in a game. ``action`` renames its action."""

    def __init__(self, game: OneRoundGame, action: str | None = None) -> None:
        self.game, self.profile = game, Profile(game, action=action)
        self.terms = expected_terms(self.profile)
        self.cost = sympy.Add(*self.terms)
        actions = [Action.of(self.profile, name) for name in game.actions]
        self.truthful = {action.symbol: action.truthful for action in actions}
        self.needs = [*self.profile.needs, *self.profile.guards]
        self.premises = GameAssumptions(self.profile)
        self.box = ActionRanges(self.premises, actions)
        self.has_best_response = False
        for (gap, relation), text in self.profile.guards.items():
            if not self.premises.holds(f"{to_text(gap)} {relation} 0", *self.box.closed):
                raise not_differentiable(text)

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
                self.box.require_intervals()
                for each in work():
                    steps.append(each)  # those before a failure are kept
            except Unproved as error:
                missing |= dict.fromkeys(names, str(error))
        return [step(each.prose, grouped(each.expression), each.name) for each in steps], missing

    def expected_cost(self) -> Iterator[DerivationStep]:
        for total, monomial in self.profile.named_sums.items():
            yield step(f"`{total}` stands for the sum over the other players `j` of", monomial)
        if len(self.terms) > 1:
            for term, mean in zip(_terms_of(self.game), self.terms, strict=True):
                what = f"{'minus ' * (not self.game.is_cost)}`{' '.join(term.text.split())}`"
                yield step(f"While the others are truthful, the mean of {what} is", mean)
        yield step(f"The expected cost of playing {self.box.names} against truthful others", self.cost, "expected_cost")

    def best_response(self) -> Iterator[DerivationStep]:
        box, best = self.box, {}
        self.premises.prove_smooth(self.cost, self.needs, box.unchanged, box.closed, box.interior)
        for block in box.blocks(self.cost):
            slopes = [factored(self.cost.diff(action.symbol)) for action in block.actions]
            for action, slope in zip(block.actions, slopes, strict=True):
                yield step(f"The first-order condition in `{action.symbol}`", sympy.Eq(slope, 0, evaluate=False))
            for convex in block.prove_convex(self.cost, *box.interior):
                subject = block.curvature[0].upper() + block.curvature[1:]
                yield step(f"{subject} is positive (proved), so a root of the first is the global minimum", convex)
            for action, value in zip(block.actions, block.minimiser(slopes), strict=True):
                best[action.symbol] = value
                yield step(f"The best response over {action.extent}", value, box.label("best_response", action))
        self.has_best_response = True
        curvature = factored(self.cost.diff(box.actions[0].symbol, 2))
        if box.closed or box.actions[1:] or curvature.has(*best):
            gain = self.gain_at(best)
        else:
            gain = factored(slopes[0].xreplace(self.truthful)) ** 2 / (2 * curvature)
        yield step("Its gain over the truthful action", gain, "gain")

    def gain_at(self, actions: dict[Expression, Expression]) -> Expression:
        return factored(self.cost.xreplace(self.truthful) - self.cost.xreplace(actions))

    def threshold(self) -> Iterator[DerivationStep]:
        """Truth must be a local minimum, which bounds the constant from below. With a convex cost that is enough."""
        if self.game.constant is None:
            raise Unproved("the game names no constant")
        constant, box = sympy.Symbol(self.game.constant), self.box.beyond_truth()
        if any(end.has(constant) for each in self.box.actions for end, _ in each.ends):
            raise Unproved(f"an action's range changes with `{constant}`")
        # The least constant may be one that the assumptions exclude, so the proofs use a new symbol.
        anew = {constant: self.profile.unused(f"{constant}'")}
        allowed = f"{anew[constant]} >= 0"
        closed, interior = (self.box.closed, self.box.interior)
        smooth = sympy.Add(self.cost, *self.truthful.values())
        self.premises.prove_smooth(smooth, self.needs, anew | box.unchanged, [allowed, *closed], [allowed, *interior])
        rises = [self._rise_from_truth(action) for action in box.actions]
        # Where the curvature decides, the cost is not convex below the threshold, and has no best response there.
        if not (self.has_best_response or self.box.has_ranges or any(what == "curvature" for what, _ in rises)):
            raise Unproved("it rests on the best response")
        steps, roots, enough = [], [], [allowed]
        for action, (what, rise) in zip(box.actions, rises, strict=True):
            growth = factored(rise.diff(constant))
            if growth.has(constant):
                raise Unproved(f"the {what} at truth, `{to_text(rise)}`, is not linear in `{constant}`")
            if growth == 0 and not box.actions[1:]:
                raise Unproved(f"the {what} at truth, `{to_text(rise)}`, does not change with `{constant}`")
            if growth == 0:
                never = self.premises.prove(f"the {what} in `{action.symbol}` at truth is not negative", rise, ">=")
                steps.append(
                    step(f"Whatever `{constant}` is, the {what} in `{action.symbol}` at truth (proved)", never)
                )
                continue
            grows = self.premises.prove(f"the {what} at truth grows with `{constant}`", growth, ">")
            roots.append(factored(-factored(rise.xreplace({constant: sympy.S.Zero})) / growth))
            enough.append(f"{to_text(rise.xreplace(anew))} >= 0")
            needed = (
                f"The cost is convex, so on {action.extent} truth is best exactly when its {what} there is not negative"
            )
            steps += [step(needed, sympy.Ge(rise, 0, evaluate=False))]
            steps += [step(f"That {what} grows with `{constant}` (proved)", grows)]
        if not roots:
            raise Unproved(f"no slope or curvature at truth changes with `{constant}`")
        for block in box.blocks(self.cost):
            for minor in block.minors(self.cost.xreplace(anew), are_leading=False):
                self.premises.prove("the cost is convex at the least constant", minor, ">=", *enough, *interior)
        yield from steps
        is_positive = all(what == "curvature" for what, _ in rises) and self.premises.holds(f"{to_text(roots[0])} >= 0")
        least = sympy.Max(*[0] * (not is_positive), *roots, evaluate=all(root.is_Rational for root in roots))
        extent = " and ".join(action.extent for action in box.actions)
        yield step(f"So the least `{constant}` at which truth is best on {extent} is", least, "threshold")

    def _rise_from_truth(self, action: Action) -> tuple[str, Expression]:
        """How the cost first rises into the action's range: by its slope or, where that is 0, by its curvature."""
        slope = factored(self.cost.diff(action.symbol).xreplace(self.truthful))
        if slope == 0:
            what, rise = "curvature", factored(self.cost.diff(action.symbol, 2).xreplace(self.truthful))
        else:
            what, rise = "slope", slope if action.low == action.truthful else -slope
        if rise.has(sympy.zoo, sympy.nan):
            raise Unproved(f"the cost has no {what} at truth")
        if self.box.has_ranges:
            self.premises.prove_smooth(self.cost, [], self.truthful)
        return what, rise

    def equilibrium(self) -> Iterator[DerivationStep]:
        if self.game.per_player or self.profile.singles_out:
            how = f" in `{self.game.per_player[0]}`" if self.game.per_player else ""
            raise Unproved(f"the players differ{how}, so no one action need suit them all")
        profile, box = Profile(self.game, "alike"), self.box
        alike = box.renamed(list(profile.commons.values()))
        try:
            cost = sympy.Add(*expected_terms(profile))
        except InputError as error:
            raise Unproved(str(error).rstrip(".")) from None
        inside, needs = [*box.interior, *alike.interior], [*profile.needs, *profile.guards]
        self.premises.prove_smooth(cost, needs, box.unchanged | alike.unchanged, [*box.closed, *alike.interior], inside)
        yield step(f"The expected cost of playing {box.names} when all the others play {alike.names}", cost)
        common = dict(zip(box.unchanged, alike.unchanged, strict=True))
        slopes = [factored(cost.diff(own).xreplace(common)) for own in common]
        for own, slope in zip(common, slopes, strict=True):
            yield step(f"The first-order condition at `{own} = {common[own]}`", sympy.Eq(slope, 0, evaluate=False))
        if len(slopes) == 1:
            change = factored(slopes[0].diff(*common.values()))
            unique = self.premises.prove("the first-order condition has just one root", change, "!=", *alike.interior)
            yield step(f"Its derivative in {alike.names} is never 0 (proved), so it has at most one root", unique)
        roots = dict(zip(alike.unchanged, alike.root_inside(slopes), strict=True))
        if box.has_ranges:  # the root may be an end of the range
            self.premises.prove_smooth(cost, needs, box.unchanged | roots, box.closed, box.interior)
            self.premises.prove_smooth(cost, [], {own: roots[each] for own, each in common.items()} | roots)
        for block in box.blocks(cost):
            for convex in block.prove_convex(cost.xreplace(roots), *box.interior):
                yield step(f"There {block.curvature} in {block.names} is positive (proved)", convex)
        for action, root in zip(box.actions, roots.values(), strict=True):
            yield step("So the common action that answers itself is", root, box.label("equilibrium", action))
