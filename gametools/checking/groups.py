"""Who is checked: each client, and the coalitions, as far as they can be listed."""

import itertools
import math
from collections.abc import Iterator

from gametools.checking.response import Group
from gametools.game.rules import Game

MOST_COALITIONS = {"exact": 500, "simulation": 20}


def count_coalitions(game: Game, client: int | None) -> int:
    """Those of two or more members that the game allows; with a ``client``, those that it is in."""
    fixed = client is not None
    return sum(math.comb(game.clients - fixed, size - fixed) for size in range(2, game.coalition + 1))


def groups_of(game: Game, client: int | None, engine: str) -> list[Group]:
    """The smallest come first. Where a size has too many, each client is still in about as many as any other."""
    alone = [(each,) for each in (range(game.clients) if client is None else [client])]
    sizes = (_of_size(game.clients, size, client) for size in range(2, game.coalition + 1))
    listed = itertools.islice(itertools.chain.from_iterable(sizes), MOST_COALITIONS[engine])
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
