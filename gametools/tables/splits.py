"""Dealing rows to clients. A split gives each row's client, and uses every row once.

Label skew s puts the classes in groups, one per client (or one per class, if those are fewer). The clients of
a group with m rows keep s·m of them, and trade the rest for as many rows of other groups. That fails when
one group has more than half of all n rows. Its clients then hold h rows, where s·h + (1 − s)(n − h) = m.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array, Indices, Mask
from gametools.base.errors import InputError
from gametools.tables.features import Target

_DIRICHLET_BINS = 10
_DIRICHLET_DRAWS = 100
_DIRICHLET_BUDGET = 10_000_000  # proportions drawn over all tries


@dataclass(frozen=True)
class SplitRequest:
    target: Target
    count: int
    skew: float
    concentration: float
    fewest_rows: int
    random: np.random.Generator

    def classes(self, bins: int) -> Indices:
        """The target's classes, or its quantile bins if it has none."""
        if self.target.classes is not None:
            return self.target.classes
        rows = len(self.target.values)
        order = np.lexsort((self.random.permutation(rows), self.target.values))
        return np.argsort(order) * min(bins, rows) // rows


def rows_of_each(owners: Indices, count: int) -> list[Indices]:
    """The positions that hold 0, 1, … count − 1, each in ascending order."""
    ends = np.cumsum(np.bincount(owners, minlength=count))
    return np.split(np.argsort(owners, kind="stable"), ends[:-1])


def hold_out(clients: list[Indices], share: float, random: np.random.Generator) -> Mask:
    """Which rows are held out: the share of each client's, leaving at least one on either side."""
    held = np.zeros(sum(map(len, clients)), dtype=bool)
    for rows in clients if share else ():
        size = min(max(round(share * len(rows)), 1), len(rows) - 1)
        held[random.choice(rows, size, replace=False)] = True
    return held


def _iid(request: SplitRequest) -> Indices:
    return request.random.permutation(len(request.target.values)) % request.count


def _dirichlet(request: SplitRequest) -> Indices:
    """Each class is shared out in Dirichlet proportions, drawn again while a client is left short."""
    classes, random = request.classes(_DIRICHLET_BINS), request.random
    members = rows_of_each(classes, classes.max() + 1)
    concentrations = np.full(request.count, request.concentration)
    owners = np.empty_like(classes)
    for _ in range(np.clip(_DIRICHLET_BUDGET // (request.count * len(members)), 1, _DIRICHLET_DRAWS)):
        for rows in members:
            sizes = _apportion(len(rows), random.dirichlet(concentrations))
            owners[rows] = np.repeat(np.arange(request.count), sizes)
        if np.bincount(owners, minlength=request.count).min() >= request.fewest_rows:
            break
    for rows in members:
        owners[rows] = random.permutation(owners[rows])
    return _topped_up(owners, request)


def _topped_up(owners: Indices, request: SplitRequest) -> Indices:
    """Each client that is still short gets rows at random from those that the others can spare."""
    lacking = np.maximum(request.fewest_rows - np.bincount(owners, minlength=request.count), 0)
    if lacking.any():
        clients = rows_of_each(owners, request.count)
        spare = np.concatenate([request.random.permutation(rows)[request.fewest_rows :] for rows in clients])
        owners[request.random.choice(spare, lacking.sum(), replace=False)] = np.repeat(np.arange(len(clients)), lacking)
    return owners


def _label_skew(request: SplitRequest) -> Indices:
    classes, random = request.classes(request.count), request.random
    groups = _class_groups(np.bincount(classes), request.count)[classes]
    group_count = int(groups.max()) + 1
    holdings = _holdings(np.bincount(groups), request.skew)
    holders = _trade(groups, holdings, request.skew, random)
    clients = 1 + _apportion(request.count - group_count, holdings / holdings.sum())
    owners = np.empty_like(groups)
    for group, (rows, end) in enumerate(zip(rows_of_each(holders, group_count), clients.cumsum(), strict=True)):
        shuffled = random.permutation(rows)
        own_first = shuffled[np.argsort(groups[shuffled] != group, kind="stable")]
        owners[own_first] = end - clients[group] + np.arange(len(rows)) % clients[group]
    return owners


def _class_groups(sizes: Indices, count: int) -> Indices:
    """Each class's group: runs of neighbours, of like numbers of rows where that leaves no group empty."""
    group_count = min(len(sizes), count)
    by_rows = (2 * np.cumsum(sizes) - sizes) * group_count // (2 * sizes.sum())
    if len(np.unique(by_rows)) == group_count:
        return by_rows
    return np.arange(len(sizes)) * group_count // len(sizes)


def _holdings(sizes: Indices, skew: float) -> Indices:
    """How many rows each group's clients hold between them."""
    total, largest = int(sizes.sum()), int(sizes.argmax())
    share = sizes[largest] / total
    if 2 * sizes[largest] <= total + 1:
        return sizes
    if min(skew, 1 - skew) >= 1 - share - 1e-12:
        raise InputError(
            f"clients.skew = {skew:g} cannot be met, since one class or group of classes has {share:.1%} of "
            'the rows. Raise it above that share, or set clients.split = "dirichlet".'
        )
    held = (share - (1 - skew)) / (2 * skew - 1)
    shares = sizes / (total - sizes[largest]) * (1 - held)
    shares[largest] = held
    return _apportion(total, shares)


def _trade(groups: Indices, holdings: Indices, skew: float, random: np.random.Generator) -> Indices:
    """The group that holds each row, when each keeps ``skew`` of its holding from its own rows."""
    members = rows_of_each(groups, len(holdings))
    kept = np.minimum(np.rint(skew * holdings).astype(np.intp), np.bincount(groups))
    traded = np.concatenate([random.permutation(rows)[own:] for rows, own in zip(members, kept, strict=True)])
    givers = groups[traded]
    takers = random.permutation(np.repeat(np.arange(len(holdings)), holdings - kept))
    for group in np.unique(givers[givers == takers]):
        returned = np.flatnonzero((givers == group) & (takers == group))
        unrelated = np.flatnonzero((givers != group) & (takers != group))
        swaps = random.choice(unrelated, min(len(returned), len(unrelated)), replace=False)
        takers[returned[: len(swaps)]] = takers[swaps]
        takers[swaps] = group
    holders = groups.copy()
    holders[traded] = takers
    return holders


def _apportion(total: int, shares: Array) -> Indices:
    """Whole numbers that sum to ``total``, each within one of its share."""
    return np.diff(np.rint(total * np.cumsum(shares)), prepend=0).astype(np.intp)


SPLITS: dict[str, Callable[[SplitRequest], Indices]] = {"iid": _iid, "label-skew": _label_skew, "dirichlet": _dirichlet}
