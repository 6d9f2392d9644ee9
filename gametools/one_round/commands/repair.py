"""`repair` for a finite game: keep the outcome, and find the payments that meet the claims and raise the most."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Literal

from gametools.base.errors import InputError
from gametools.base.progress import announce
from gametools.base.report import Report, Table
from gametools.base.result import NOT_IN_JSON, Result
from gametools.base.verdict import EXIT_CODES, Verdict
from gametools.base.writing import require_replaceable, seal, write_sealed
from gametools.one_round.commands.check import GameCheck, check, require_in_range
from gametools.one_round.game import CLAIMS, OneRoundGame
from gametools.one_round.repairing.conditions import Conditions, PaymentEntry
from gametools.one_round.repairing.linear_program import Number, dot, ends, maximised, refutation, smallest
from gametools.one_round.repairing.rewriting import as_toml, repaired
from gametools.one_round.witness import GameWitness, as_float, figure, in_words, joined, listed, shown, witness_of

_KIND = "repaired game"
_MOST_SHOWN, _MOST_TIDIED = 16, 1_000
_PATIENCE = 12  # the program gets this many times the game's timeout


@dataclass(frozen=True, kw_only=True)
class NewPayment:
    """What the ``player`` pays at these ``actions``. Players who are alike pay alike, and one stands for them."""

    player: int
    actions: dict[str, Fraction]
    payment: float
    payment_exact: Fraction | None


@dataclass(frozen=True, kw_only=True)
class Conflict:
    """One of the conditions that cannot all hold, with its ``weight`` and its ``gain`` if nobody paid anything."""

    weight: Fraction
    gain: float
    witness: GameWitness | None
    words: str


@dataclass(frozen=True, kw_only=True, repr=False)
class GameRepair(Result):
    """The result of ``repair`` for a one-round game.

    Attributes
    ----------
    verdict
        ``"impossible"`` if it is proved that no payments meet the ``claimed``; otherwise that of ``check``.
    revenue, revenue_bound
        The expected sum of the new ``payments``, and a proved bound on that of any that meet the claims.
    conflicts
        If it is impossible: conditions from whose weighted sum the payments cancel, and leave more than ε.
    game, check
        The game under the new payments, and its check.
    """

    verdict: Verdict | Literal["impossible"]
    claimed: tuple[str, ...]
    summary: str
    revenue: float | None = None
    revenue_exact: Fraction | None = None
    revenue_bound: float | None = None
    payments: tuple[NewPayment, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    check: GameCheck | None = None
    out: str | None = None
    notes: tuple[str, ...] = ()
    game: OneRoundGame | None = field(default=None, metadata=NOT_IN_JSON)
    source: OneRoundGame = field(metadata=NOT_IN_JSON)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES.get(self.verdict, 1)

    def table(self) -> Table:
        if self.conflicts:
            rows = tuple((shown(each.weight), each.words) for each in self.conflicts)
            return Table(("weight", "with no payments"), rows)
        paid = ((each.player, listed(each.actions), shown(each.payment, each.payment_exact)) for each in self.payments)
        return Table(("player", "actions", "pays"), tuple(paid))

    def report(self) -> Report:
        table = self.table()
        more = [f"The table shows {_MOST_SHOWN} of {len(table.rows):,} rows, and --json has them all."]
        tables = (Table(table.columns, table.rows[:_MOST_SHOWN]),) * bool(table.rows)
        headline, cut = f"{self.verdict}: {self.summary}.", (*more * (len(table.rows) > _MOST_SHOWN),)
        if self.verdict == "impossible":  # the table makes no sense before its explanation
            return Report(headline, tables, cut, "\n".join(self.notes))
        return Report(headline, tables, (*cut, *self.notes))


def repair(game: OneRoundGame, out: str | os.PathLike[str] | None = None) -> GameRepair:
    if not game.is_finite:
        raise InputError("repair needs finite types and actions. Give each its values, or try calibrate.")
    if out is not None:
        if game.has_function:
            raise InputError("A game file cannot hold a Python function. Leave out `out`, and use the result's game.")
        require_replaceable(os.fspath(out), _KIND)
    claims = tuple(claim for claim in CLAIMS if claim in (*game.claims, "ir"))
    conditions = Conditions(game)
    require_in_range(conditions)
    announce("Choosing payments", 0, 1)
    conditions.build(claims)
    best = maximised(conditions.revenue, conditions.rows, len(conditions.entries), _PATIENCE * game.timeout)
    if best.point is None:
        return _without_payments(conditions, claims, is_asked_to_write=out is not None)
    point = best.point
    if len(point) <= _MOST_TIDIED:  # many payments raise as much, and most of them are wild
        point = smallest(conditions.revenue, conditions.rows, point, game.timeout)
    payments = dict(zip(conditions.entries, point, strict=True))
    new = repaired(conditions, payments, claims)
    checked = check(new, claims)  # the verdict comes from the game as it is written, and not from the program
    revenue = _figure("revenue", dot(conditions.revenue, point))
    is_largest = best.bound is not None and ends(best.bound - dot(conditions.revenue, point))[1] <= 0
    notes = [
        f"The expected revenue is {shown(*revenue.values())}, "
        + (
            "and it is proved that no such payments raise more."
            if is_largest
            else "which is not proved to be the most."
        )
    ]
    if is_written := out is not None and checked.verdict == "certified":
        heading = f"# The payment was chosen by `gametools repair`. ({seal(_KIND)})\n"
        write_sealed(os.fspath(out or ""), _KIND, heading + as_toml(new))
        notes.append(f"Wrote {out}.")
    return GameRepair(
        verdict=checked.verdict,
        claimed=claims,
        summary=f"with new payments, {checked.summary}",
        **revenue,
        revenue_bound=None if best.bound is None else as_float(ends(best.bound)[1]),
        payments=tuple(_new_payment(game, entry, payments[entry]) for entry in sorted(payments)),
        check=checked,
        out=os.fspath(out or "") if is_written else None,
        notes=tuple(notes),
        game=new,
        source=game,
    )


def _figure(name: str, value: Number) -> dict[str, Any]:
    low, high = ends(value)
    return figure(name, low, low == high)


def _new_payment(game: OneRoundGame, entry: PaymentEntry, payment: Number) -> NewPayment:
    payer = game.peers[entry.group][0]
    choices = {payer: entry.own}
    for peers, own in zip(game.peers, entry.others, strict=True):
        choices |= zip((each for each in peers if each != payer), own, strict=True)
    actions = {str(x): y for k in game.everyone for x, y in zip(game.actions_of(k), choices[k], strict=True)}
    return NewPayment(player=payer, actions=actions, **_figure("payment", payment))


def _without_payments(conditions: Conditions, claims: tuple[str, ...], is_asked_to_write: bool) -> GameRepair:
    """The lies are tried alone first, since a cycle of them is the plainest reason."""
    game, count = conditions.game, len(conditions.entries)
    seconds, unwritten = _PATIENCE * game.timeout, ["Nothing was written."] * is_asked_to_write
    for kinds in ("bic", "dsic"), CLAIMS:
        chosen = [index for index, point in enumerate(conditions.points) if point.goal.claim in kinds]
        if chosen and (found := refutation([conditions.rows[index] for index in chosen], count, seconds)):
            weights = {chosen[place]: weight for place, weight in found.items()}
            blamed = [claim for claim in CLAIMS if any(conditions.points[x].goal.claim == claim for x in weights)]
            return GameRepair(
                verdict="impossible",
                claimed=claims,
                summary=f"no payments that keep this outcome meet {joined(blamed)}",
                conflicts=tuple(_conflict(conditions, index, weights[index]) for index in sorted(weights)),
                notes=(*_reasons(conditions, weights, "budget" in blamed), *unwritten),
                source=game,
            )
    summary = "the linear program gave neither payments nor a proof that there are none. It may need a longer timeout"
    return GameRepair(verdict="inconclusive", claimed=claims, summary=summary, notes=tuple(unwritten), source=game)


def _conflict(conditions: Conditions, index: int, weight: Fraction) -> Conflict:
    game, point = conditions.game, conditions.points[index]
    gain = _figure("gain", game.epsilon - conditions.rows[index].bound)
    words = f"{point.goal.claim}: {in_words(game, point, shown(*gain.values()))}"
    return Conflict(weight=weight, gain=gain["gain"], witness=witness_of(conditions, point), words=words)


def _reasons(conditions: Conditions, weights: Mapping[int, Fraction], blames_budget: bool) -> list[str]:
    game, rows = conditions.game, conditions.rows
    average = shown(*_figure("gain", game.epsilon - dot(weights, [row.bound for row in rows])).values())
    reasons = [
        f"Payments shift the gains in the table, but cancel from their weighted average, which stays {average}. "
        f"So one of them is always more than ε = {shown(game.epsilon)}."
    ]
    if not blames_budget:
        return ["The lies in the table form a cycle: a payment that deters one of them rewards another.", *reasons]
    rest = [row for row, point in zip(rows, conditions.points, strict=True) if point.goal.claim != "budget"]
    most = maximised(conditions.revenue, rest, len(conditions.entries), _PATIENCE * game.timeout).bound
    if most is not None and ends(most)[1] < -game.epsilon:
        deficit = shown(*_figure("deficit", -most).values())
        reasons.insert(
            0, f"To meet the other claims, the players must receive on average {deficit} more than they pay."
        )
    return reasons
