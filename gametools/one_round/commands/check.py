"""`check` for a game: each claim's largest gain, and the verdict on those that the game makes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction

from gametools.base.errors import InputError
from gametools.base.progress import announce
from gametools.base.report import Report, Table
from gametools.base.result import NOT_IN_JSON, Result
from gametools.base.verdict import EXIT_CODES, Verdict
from gametools.one_round.game import OneRoundGame
from gametools.one_round.methods.bracket import GoalBracket
from gametools.one_round.methods.largest import largest
from gametools.one_round.setting import GameSetting
from gametools.one_round.witness import GameWitness, figure, in_words, listed, shown, undefined_in_words, witness_of

_WORST_FIRST: tuple[Verdict, ...] = ("violated", "inconclusive", "no-violation-found", "certified")
WAYS_TO_GAIN = {
    "bic": "deviating while the others are truthful (bic)",
    "dsic": "deviating, whatever the others do (dsic)",
    "ir": "staying out (ir)",
    "budget": "a deficit of the mechanism (budget)",
}


@dataclass(frozen=True, kw_only=True)
class GameClaim:
    """What is known of one claim. Beside a figure, ``…_exact`` is its fraction if it is rational.

    Attributes
    ----------
    verdict
        As for a scenario.
    gain, witness
        The largest gain that was found, and the point that attains it. At a gain of 0 there is no witness.
    upper_bound
        It is proved that no gain passes it. It is ``None`` with no limit or no proof.
    undefined
        A point at which a formula is undefined. A claim that has one is never certified.
    method
        How the bound was proved, or ``"search"``.
    notes
        Why there is no bound or only a loose one, and what is undefined.
    """

    verdict: Verdict
    gain: float
    gain_exact: Fraction | None
    upper_bound: float | None
    upper_bound_exact: Fraction | None
    witness: GameWitness | None
    undefined: GameWitness | None
    method: str
    notes: tuple[str, ...]


@dataclass(frozen=True, kw_only=True, repr=False)
class GameCheck(Result):
    """The result of ``check`` for a one-round game.

    Attributes
    ----------
    verdict
        The worst among the ``claimed``, which is that of ``worst_claim``.
    claims
        Each claim that applies, by name, whether or not it is claimed.
    """

    verdict: Verdict
    epsilon: float
    claimed: tuple[str, ...]
    worst_claim: str
    claims: Mapping[str, GameClaim]
    source: OneRoundGame = field(metadata=NOT_IN_JSON)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    @property
    def summary(self) -> str:
        """A clause that follows the verdict."""
        worst, epsilon = self.claims[self.worst_claim], f"ε = {shown(self.source.epsilon)}"
        if self.verdict == "certified":
            return promise(self.claimed, epsilon)
        if self.verdict == "violated":
            return f"{self._gain_in_words(worst)}, so {self.worst_claim} fails at {epsilon}"
        return f"{self.worst_claim} is neither proved nor refuted at {epsilon}, as {'; '.join(worst.notes)}"

    def _gain_in_words(self, claim: GameClaim) -> str:
        assert claim.witness
        return in_words(self.source, claim.witness.point, shown(claim.gain, claim.gain_exact))

    def table(self) -> Table:
        rows = (
            (name, name in self.claimed, each.verdict, each.gain, each.upper_bound, each.method)
            for name, each in self.claims.items()
        )
        return Table(("claim", "claimed", "verdict", "gain", "upper bound", "method"), tuple(rows))

    def report(self) -> Report:
        notes = []
        for name, each in self.claims.items():
            is_worst = name == self.worst_claim
            clauses = [self._gain_in_words(each)] if each.witness and not (is_worst and self.exit_code == 1) else []
            clauses += () if is_worst and self.verdict in ("inconclusive", "no-violation-found") else each.notes
            notes += [f"{name}: {'; '.join(clauses)}."] * bool(clauses)
        return Report(f"{self.verdict}: {self.summary}.", (self.table(),), tuple(notes))


def promise(claims: Sequence[str], epsilon: str) -> str:
    """What it means that these claims are certified."""
    ways = [WAYS_TO_GAIN[claim] for claim in claims if claim != "budget"]
    clauses = [f"no player gains more than {epsilon} by {', or by '.join(ways)}"] * bool(ways)
    clauses += [f"the players never receive more than {epsilon} beyond what they pay (budget)"] * ("budget" in claims)
    return ", and ".join(clauses)


def check(game: OneRoundGame, claims: Iterable[str] | None = None) -> GameCheck:
    """Decide the game's own claims, and the other ``claims``: by default all that apply."""
    setting = GameSetting(game)
    wanted = {*game.claims, *(game.applicable_claims if claims is None else claims)}
    return concluded(setting, brackets(setting, [claim for claim in game.applicable_claims if claim in wanted]))


def brackets(setting: GameSetting, claims: Sequence[str]) -> dict[str, GoalBracket]:
    ranges, found = require_in_range(setting), dict[str, GoalBracket]()
    for done, claim in enumerate(sorted(claims, key="dsic".__ne__)):
        announce(f"Checking {claim}", done, len(claims))
        found[claim] = _largest_gain(setting, claim, found.get("dsic") if claim == "bic" else None)
        if ranges.undefined and not found[claim].undefined:
            found[claim] = replace(found[claim], undefined=ranges.undefined, culprit=ranges.culprit)
        if ranges.high != 0 and found[claim].high is not None:
            doubt = "it is not proved that the claimed play lies in its range"
            found[claim] = replace(found[claim], high=None, method="search", obstacle=doubt)
    return {claim: found[claim] for claim in claims}


def _largest_gain(setting: GameSetting, claim: str, stronger: GoalBracket | None) -> GoalBracket:
    """A ``stronger`` claim's bound holds for this one too."""
    if stronger is None or stronger.high is None or stronger.undefined:
        return largest(setting, setting.goals(claim))
    if stronger.high == 0:
        return stronger
    found = largest(setting, setting.goals(claim))
    if found.high is not None and found.high <= stronger.high:
        return found
    return replace(found, high=stronger.high, method=f"{stronger.method}, for dsic")


def require_in_range(setting: GameSetting) -> GoalBracket:
    """Refuse a claimed play that is no legal action. The bracket's ``high`` is 0 if it is proved to be one."""
    found = largest(setting, setting.goals("range"))
    if found.witness:
        where = f" at {listed(found.witness.values)}" * bool(found.witness.values)
        raise InputError(
            f"actions: the truthful play of player {found.witness.goal.player} lies outside its range{where}. "
            "Change truthful, or widen the range."
        )
    return found


def concluded(setting: GameSetting, found: Mapping[str, GoalBracket]) -> GameCheck:
    game = setting.game
    claims = {name: _claim_result(setting, bracket) for name, bracket in found.items()}
    worst = min(game.claims, key=lambda name: (_WORST_FIRST.index(claims[name].verdict), -found[name].low))
    return GameCheck(
        verdict=claims[worst].verdict,
        epsilon=float(game.epsilon),
        claimed=game.claims,
        worst_claim=worst,
        claims=claims,
        source=game,
    )


def _claim_result(setting: GameSetting, found: GoalBracket) -> GameClaim:
    verdict = found.verdict(setting.game.epsilon)
    notes = [undefined_in_words(found.undefined, found)] if found.undefined else []
    notes += filter(None, [found.obstacle])
    if found.suspect and verdict == "inconclusive":
        seen = in_words(setting.game, found.suspect, f"about {float(found.suspected):.2g}")
        notes.append(f"it seems that {seen}, but that could not be confirmed")
    if found.slack > 1e-9:
        notes.append(f"the witness was only enclosed, and may gain up to {shown(float(found.low + found.slack))}")
    if not notes and verdict in ("inconclusive", "no-violation-found"):
        rounding = "the gain is within the rounding of the function's floats, which fractions would avoid"
        notes.append(rounding if found.rounding else "no rational point was shown to pass ε, and no bound is as low")
    return GameClaim(
        verdict=verdict,
        **figure("gain", found.low, not found.slack),
        **figure("upper_bound", found.high, not found.slack),
        witness=witness_of(setting, found.witness),
        undefined=witness_of(setting, found.undefined),
        method=found.method,
        notes=tuple(notes),
    )
