"""Best responses: who is checked, the search on whichever engine serves the game, and whatever can be proved.

The exact search brings its own proofs. The simulator's gets those that need no linear-quadratic form, in `with_proofs`.
"""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence

from gametools.base.arrays import Array
from gametools.base.progress import announce
from gametools.checking.convex import least_bound
from gametools.checking.precision import in_balls, settled
from gametools.checking.response import BestResponses, Group, Response, revised
from gametools.checking.verdict import judge, least_gain
from gametools.engines.exact.arithmetic import balls
from gametools.engines.exact.engine import ExactEngine
from gametools.engines.exact.mechanism import obstacles as exact_obstacles
from gametools.engines.interface import Engine
from gametools.engines.select import choose_engine
from gametools.game.actions import ActionSet
from gametools.game.game import Game
from gametools.game.lies import AnyMessage, Scalings
from gametools.proofs.convex.bound import caveat, obstacles
from gametools.proofs.identities import NoInfluence, ScoreIdentity
from gametools.proofs.problem import BestResponseProblem, Refusal
from gametools.proofs.verifier import ConvexBound, attempt

MOST_COALITIONS, MOST_SAMPLED_COALITIONS = 500, 20
MAX_ENTRIES_OF_A_MESSAGE = 4_000_000
"""Rounds × the state's size². Past it the best message takes minutes and gigabytes, and only scalings are tried."""


def count_coalitions(game: Game, client: int | None) -> int:
    """Those of two or more members that the game allows; with a ``client``, those that it is in."""
    fixed = client is not None
    return sum(math.comb(game.clients - fixed, size - fixed) for size in range(2, game.coalition + 1))


def groups_of(engine: Engine, client: int | None = None) -> list[Group]:
    """The smallest come first. Where a size has too many, each client is still in about as many as any other."""
    game, most = engine.game, MOST_COALITIONS if engine.is_exact else MOST_SAMPLED_COALITIONS
    alone = [(each,) for each in (range(game.clients) if client is None else [client])]
    sizes = (_of_size(game.clients, size, client) for size in range(2, game.coalition + 1))
    listed = itertools.islice(itertools.chain.from_iterable(sizes), most)
    return alone + sorted(listed, key=lambda group: (len(group), group))


def _of_size(count: int, size: int, client: int | None) -> Iterator[Group]:
    """Each pattern of distances is turned once round the circle of clients before the next is taken."""
    seen = set()
    for distances in itertools.combinations(range(1, count), size - 1):
        for first in range(count) if client is None else [client]:
            group = tuple(sorted((first + distance) % count for distance in (0, *distances)))
            if group not in seen:
                seen.add(group)
                yield group


def respond(
    engine: Engine,
    groups: Sequence[int | Group],
    profile: Array | None = None,
    *,
    prove: bool = True,
    rigorous: bool = False,
    thorough: bool = True,
    short: bool = False,
) -> BestResponses:
    """Each client's or coalition's best deviation from ``profile``, while the others keep their rows of it.

    Gains are measured from the deviators' own rows, so at a profile of lies they are regrets. Without ``prove``
    there is only a first search, which is much cheaper. Unless ``thorough``, the work ends once the verdict on ε is
    settled. ``short`` cuts the simulator's search short.
    """
    if rigorous:
        balls()  # a missing extra should show before the work is done
    members = [group if isinstance(group, tuple) else (int(group),) for group in groups]
    if isinstance(engine, ExactEngine):
        from gametools.checking.exact.schedule import exact_responses

        found = exact_responses(engine, members, profile, prove=prove, rigorous=rigorous, thorough=thorough)
    else:
        from gametools.checking.simulated.search import simulated_responses

        is_stepwise = not (thorough or short) and searches_in_steps(engine)
        found = simulated_responses(engine, members, profile, short=short or is_stepwise)
        found = completed(engine, found, profile, prove=prove, is_short=is_stepwise)
    if not rigorous and profile is not None:
        return found  # a regret is not judged against ε
    confirmed: list[Response] = []
    for response in found.responses:
        if rigorous:
            announce("Checking in interval arithmetic", len(confirmed), len(members))
        confirmed.append(in_balls(engine.game, response, profile) if rigorous else settled(engine, response))
    return dataclasses.replace(found, responses=tuple(confirmed))


def searches_in_steps(engine: Engine) -> bool:
    """Whether a short search comes first. It does in simulation, where that search can be relied on."""
    if engine.is_exact:
        return False
    from gametools.engines.simulation.engine import Simulator

    return isinstance(engine, Simulator) and engine.sampler.is_smooth


def first_responses(engine: Engine, groups: Sequence[int | Group], profile: Array | None = None) -> BestResponses:
    """The cheapest search that is good enough to steer by. Only a violation that it finds is final."""
    return respond(engine, groups, profile, prove=False, thorough=False, short=searches_in_steps(engine))


def completed(
    engine: Engine, found: BestResponses, profile: Array | None, *, prove: bool, is_short: bool
) -> BestResponses:
    """A simulated search with its proofs. If it was short and leaves the verdict open, the whole one replaces it.

    A wrong ``violated`` then has two chances, but each is only one tail of an interval, so the confidence holds.
    """
    from gametools.checking.simulated.search import simulated_responses

    if prove and exact_obstacles(engine.game):
        found = with_proofs(engine.game, found, profile)
    if not is_short or judge(found.responses, engine.game.epsilon).verdict in ("violated", "certified"):
        return found
    whole = simulated_responses(engine, [each.members for each in found.responses], profile)
    return completed(engine, whole, profile, prove=prove, is_short=False)


def can_prove(game: Game) -> bool:
    """Whether some proof applies to the simulated ``game``, at strong enough payments."""
    return not obstacles(game)


def with_proofs(game: Game, found: BestResponses, profile: Array | None) -> BestResponses:
    """What a search from ``profile`` has ``found``, with bounds, or a note on why some have none."""
    reasons = dict.fromkeys(obstacles(game))
    is_convex, may_certify = not reasons, not any(each.gain > game.epsilon for each in found.responses)
    responses: list[Response] = []
    for response in found.responses:
        problem = BestResponseProblem(game, response.members, profile)
        proved = attempt(NoInfluence(), problem) or attempt(ScoreIdentity(), problem)
        if proved is None and is_convex:
            announce("Proving a bound", len(responses), len(found.responses))
            try:
                proved = least_bound(problem, refine=may_certify)
            except Refusal as refusal:
                reasons[str(refusal)] = None
        may_certify &= proved is not None and proved.value <= game.epsilon
        if proved is not None:
            response = revised(game, response, response.witness, response.without_tolerance(), proved)
        responses.append(response)
    notes = list(found.notes)
    if reasons and any(each.proved is None for each in responses):
        notes.append(f"No bound is proved. {' '.join(reasons)}")
        if game.lies.is_unrestricted and can_prove(dataclasses.replace(game, lies=game.lies.fixed_scalings())):
            notes.append("It covers scalings. To ask about those alone, set deviation.scalings.")
    if any(each.proof == ConvexBound.name for each in responses) and (trusted := caveat(game)):
        notes.append(trusted)
    return BestResponses(tuple(responses), found.searched, tuple(notes))


def unrestricted(game: Game) -> Game:
    """The same game, in which a client acts alone and may send any message."""
    return dataclasses.replace(game, lies=AnyMessage(game.actions), coalition=1)


def best_beyond(game: Game, client: int | None = None) -> Response | None:
    """The best message of any one client, or of ``client``. ``None`` if the game restricts no lie.

    The exact engine works that message out. The simulator gives the best of a short search, silence included.
    """
    if game.lies.is_unrestricted:
        return None
    engine = choose_engine(unrestricted(game))
    groups = groups_of(engine, client)
    if not isinstance(engine, ExactEngine):
        found = respond(engine, groups, prove=False, short=True)
    elif engine.entries_per_client > MAX_ENTRIES_OF_A_MESSAGE:
        any_scaling = dataclasses.replace(engine.game, lies=Scalings(ActionSet()))
        found = respond(ExactEngine(any_scaling), groups, prove=False)
    else:
        from gametools.checking.exact.messages import most_tempted

        found = respond(engine, most_tempted(engine, groups))
    return max(found.responses, key=lambda response: (response.unbounded, least_gain(response)))
