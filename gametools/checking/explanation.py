"""A verdict in words: one sentence to act on, then what qualifies it."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from gametools.base.text import clients_named, interval_text, number
from gametools.checking.response import BestResponses, Response
from gametools.checking.verdict import Judgement
from gametools.engines.interface import Engine
from gametools.game.game import Game
from gametools.game.scenario import Scenario
from gametools.game.strategy import describe_strategy
from gametools.proofs.convex.conditions import declares_constants


def _gain(response: Response, game: Game) -> str:
    interval = response.gain_interval
    if interval is None or interval[1] - interval[0] <= 1e-9 * abs(response.gain):
        return number(response.gain)
    return f"{number(response.gain)} ({100 * game.simulation.confidence:g}% interval {interval_text(interval)})"


def lies_covered(game: Game) -> str:
    """The lies that the game allows, as a phrase that follows "by"."""
    return game.lies.phrase + f", alone or in a coalition of up to {game.coalition}" * (game.coalition > 1)


def certified_claim(game: Game, client: int | None = None) -> str:
    """What ``certified`` means in this game, as a clause that names the clients and the lies that it covers."""
    who = "no client can" if client is None else f"client {game.population.label(client)} cannot"
    own_type = ", at its given optimum" * (game.prior_std > 0)
    trusted = ", if clients.model has the convex_constants that it declares" * declares_constants(game)
    return f"{who} gain more than ε = {number(game.epsilon)} by {lies_covered(game)}{own_type}{trusted}"


def beyond_sentence(beyond: Response | None, game: Game) -> str | None:
    """The best lie outside a certificate, for the line after a headline that has named the lies inside it."""
    if beyond is None:
        return None
    if not beyond.gain > game.epsilon:
        return f"Outside those lies, no message was found to gain more than ε ({_best_deed(beyond, game)})."
    size = f"{number(beyond.gain / game.epsilon)} times ε" if game.epsilon else "more than ε"
    return f"Outside those lies, {_deed(beyond, game)}, which is {size}{_without_limit(beyond)}."


def _deed(response: Response, game: Game) -> str:
    return f"{response.subject} gains {_gain(response, game)} by {describe_strategy(response.witness)}"


def _best_deed(response: Response, game: Game) -> str:
    return _deed(response, game) if response.gain > 0 else "none was found to gain at all"


def _without_limit(response: Response) -> str:
    return ", and its gain has no upper limit" * response.unbounded


def headline(judgement: Judgement, game: Game, client: int | None) -> str:
    worst, epsilon = judgement.worst, f"ε = {number(game.epsilon)}"
    deed = _deed(worst, game)
    if judgement.verdict == "violated":
        finding = f"{deed}, which is more than {epsilon}{_without_limit(worst)}"
    elif judgement.verdict == "certified":
        finding = f"{certified_claim(game, client)}; the proved bound is {number(worst.upper_bound)}"
    elif judgement.verdict == "inconclusive":
        finding = f"{deed}, which may or may not be more than {epsilon}"
    else:
        finding = f"no lie was found to gain more than {epsilon} ({_best_deed(worst, game)}), but that is not proved"
    only = "" if client is None else f" Only client {game.population.label(client)} was checked."
    return f"{judgement.verdict}: {finding}.{only}"


def not_covered(game: Game, client: int | None) -> str:
    """The lies and liars that a certificate leaves out, and how to ask about them."""
    left_out = game.lies.left_out(game.rounds)
    settings = ["--set deviation.messages=any"] * bool(left_out)
    if game.coalition < game.clients:
        left_out.append("coalitions" if game.coalition == 1 else f"coalitions of more than {game.coalition}")
        settings.append(f"--set deviation.coalition={game.coalition + 1}")
    left_out += ["the other clients"] * (client is not None)
    left_out += ["the liar's other types (only its given optimum was checked)"] * (game.prior_std > 0)
    if not left_out:
        return "Not covered: nothing that these clients can send; other clients or data need a check of their own."
    return f"Not covered: {', '.join(left_out)}." + f" Ask with {' and '.join(settings)}." * bool(settings)


def on_coalitions_left_out(checked: Sequence[Response], allowed: int) -> str:
    sizes = Counter(len(response.members) for response in checked)
    covered = " and ".join(f"{count:,} of size {size}" for size, count in sizes.items()) or "none"
    total = f"{allowed:,}" if allowed < 10**15 else "over 1e15"
    return (
        f"There are {total} coalitions, too many to list. Only {covered} were checked (--json names them), so nothing "
        "is certified. --client checks those that one client is in."
    )


def _what_would_settle(worst: Response, game: Game) -> str:
    if worst.diverged:
        return (
            f"Training diverged in {worst.diverged} of that witness's replicates. To settle it, lower "
            "simulation.max_scaling or protocol.step_size, or add a protocol.domain."
        )
    if worst.gain_interval is None or worst.gain_interval[0] > game.epsilon:
        return (
            f"That gain exceeds ε by less than its rounding error, {number(worst.tolerance)}. "
            "On the exact engine, --rigorous settles it."
        )
    low, high = worst.gain_interval
    if math.isinf(high - low):
        return (
            "Every replicate gave the same gain, so the sample cannot bound what it did not meet. "
            "Raise simulation.replicates, or remove the randomness that has no effect."
        )
    shrink = (high - low) / max(abs(worst.gain - game.epsilon), 1e-3 * (high - low))
    needed = game.simulation.replicates * 2 ** max(math.ceil(2 * math.log2(shrink)), 1)
    return f"If that estimate holds, about {needed:,} replicates would settle it: --set simulation.replicates={needed}"


def _on_payments(scenario: Scenario) -> Iterator[str]:
    constants = scenario.game.constants
    if not scenario.game.has_payments:
        yield "Nothing is paid in this game."
    elif scenario.lipschitz is not None:
        origin = "as given"
        if scenario.payment.lipschitz is None:
            origin = "on the hull of the start and the optima" if scenario.game.domain is None else "on the domain"
        yield (
            f"The {scenario.payment.constant} schedule uses L = {number(scenario.lipschitz)} ({origin}) and "
            f"ε = {number(scenario.payment.epsilon)}; its constants run from {number(constants[0])} to "
            f"{number(constants[-1])}."
        )


def notes_on(
    judgement: Judgement, found: BestResponses, scenario: Scenario, client: int | None, engine: Engine, rigorous: bool
) -> Iterator[str]:
    game, responses = scenario.game, found.responses
    if judgement.verdict == "certified":
        yield not_covered(game, client)
    if judgement.verdict == "inconclusive":
        yield _what_would_settle(judgement.worst, game)
    if judgement.too_coarse and judgement.verdict != "violated":
        mend = "Try --rigorous, or a larger epsilon." if engine.is_exact else "Use a larger epsilon."
        yield f"Rounding may reach {number(judgement.tolerance)}, over ε/100, so nothing is certified. {mend}"
    if unbounded := [response.label for response in responses if response.unbounded]:
        yield f"Larger lies raise the gain without limit for {clients_named(unbounded)}."
    if limited := [response.label for response in responses if response.at_search_limit]:
        yield f"The witness of {clients_named(limited)} reaches simulation.max_scaling; a larger lie may gain more."
    if judgement.verdict != "certified" and (not engine.is_exact or judgement.verdict != "violated"):
        yield found.searched
    if (engine.is_exact or any(each.proved for each in responses)) and judgement.verdict == "no-violation-found":
        unproved = [each.label for each in responses if each.upper_bound is None or each.upper_bound > game.epsilon]
        if unproved:
            yield f"No proof reaches ε for {clients_named(unproved)}."
    yield from found.notes
    yield from _on_payments(scenario)
    if rigorous:
        yield "Every exact gain and upper bound in the tables was confirmed in interval arithmetic."
