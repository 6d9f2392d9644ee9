"""The clients of a game, built from the ``[clients]`` table."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gametools.base.arrays import Array, curvatures_from, one_each, require_dense_fits
from gametools.base.errors import InputError, require_at_most
from gametools.base.limits import MAX_CLIENTS, MAX_DIMENSION, MAX_MAGNITUDE
from gametools.base.text import client_label
from gametools.game.fields import describe
from gametools.game.losses import MODELS, Quadratics, Ridge
from gametools.game.plugins import OwnModel
from gametools.game.pytorch.model import torch_model_of
from gametools.game.settings import ClientSettings
from gametools.tables.columns import ENCODING
from gametools.tables.partition import Partition, partition
from gametools.tables.summary import DataSummary

_SMALLER_GAME = "Use a smaller game."
_ROUNDING_OF_EIGENVALUES = 16 * np.finfo(float).eps


@dataclass(frozen=True, eq=False)
class Learners:
    """Clients that fit ``model`` to their own rows: F_i = the model's mean loss + l2/2 ‖θ‖²."""

    model: Any
    rows: Partition
    l2: float
    batch_size: int | None
    encoding: str | tuple[str, ...] | None = None


@dataclass(frozen=True, eq=False)
class Population:
    names: tuple[str, ...]
    dimension: int
    noise_std: Array
    """Per client, of the noise added to each coordinate of its gradient."""
    given: Quadratics | None = None
    learners: Learners | None = None
    loss_scale: float = 1.0
    """Reported and rewarded losses are this multiple of the losses whose gradients are sent."""

    @property
    def count(self) -> int:
        return len(self.names)

    @property
    def data(self) -> DataSummary | None:
        """What was read from the clients' table, if they have one."""
        if self.learners is None:
            return None
        rows = self.learners.rows
        used = sum(len(own.target) for own in (*rows.training, *(rows.held_out or ())))
        return DataSummary.of(used, rows.dropped, rows.features, self.learners.encoding)

    @cached_property
    def quadratics(self) -> Quadratics | None:
        """The training losses, where they are quadratic."""
        if self.learners is None or not isinstance(self.learners.model, Ridge):
            return self.given
        require_dense_fits(self.count, self.dimension)
        return Quadratics.of_ridge(self.learners.rows.training, self.learners.l2)

    @cached_property
    def scored_quadratics(self) -> Quadratics | None:
        """The losses that rewards use, where they are quadratic."""
        if self.quadratics is None or self.learners is None or self.learners.rows.held_out is None:
            return self.quadratics
        return Quadratics.of_ridge(self.learners.rows.held_out, self.learners.l2)

    def label(self, client: int) -> str:
        return client_label(client, self.names[client])


def build_population(settings: ClientSettings) -> Population:
    if settings.uses_data:
        return _learning_population(settings)
    optima = settings.optima.reshape(len(np.atleast_1d(settings.optima)), -1)
    count, dimension = optima.shape
    if count < 2:
        raise InputError("clients.optima describes one client. A game needs at least two clients: add one.")
    require_at_most(count, MAX_CLIENTS, "The number of clients in clients.optima", _SMALLER_GAME)
    require_at_most(dimension, MAX_DIMENSION, "The dimension of clients.optima", _SMALLER_GAME)
    names = tuple(map(str, range(count)))
    noise_std = one_each(settings.noise_std, count, "clients.noise_std", "client")
    if settings.model == "mean":
        # One unit step from 0 towards −μ_i: each message is then the client's report, and 2 F_i its MSE.
        mirrored = Quadratics.around(-optima, np.ones_like(optima))
        return Population(names, dimension, noise_std, given=mirrored, loss_scale=2.0)
    quadratics = Quadratics.around(optima, curvatures_from(settings.curvature, count, dimension, "clients.curvature"))
    _require_semidefinite(quadratics)
    return Population(names, dimension, noise_std, given=quadratics)


def _learning_population(settings: ClientSettings) -> Population:
    built_in = MODELS[settings.model] if isinstance(settings.model, str) else None
    roles = "target", "features", "labels", "ignore", "missing"
    split = "count", "split", "split_seed", "skew", "concentration", "holdout"
    rows = partition(
        settings.data.frame,
        target_kind=built_in.target_kind if built_in else "any",
        client_column=settings.owner_column,
        **{key: getattr(settings, key) for key in (*roles, *split, "intercept", "standardize")},
    )
    count = len(rows.names)
    for own in (*rows.training, *(rows.held_out or ())):
        if max(np.abs(own.features).max(), np.abs(own.target).max()) > MAX_MAGNITUDE**0.5:
            raise InputError(f"clients.data holds a number past ±{MAX_MAGNITUDE**0.5:.0e}. Rescale its column.")
    own_model = settings.model
    if (torch_model := torch_model_of(own_model)) is not None:
        from gametools.game.pytorch.trial import fit_to_rows

        own_model, rows = fit_to_rows(torch_model, describe(own_model), rows, settings.intercept)
    model = built_in.for_rows(rows) if built_in else OwnModel(own_model)
    dimension = model.dimension(rows.training[0].features)
    require_at_most(dimension, MAX_DIMENSION, "The dimension of clients.model", "Use fewer features.")
    noise_std = one_each(settings.noise_std, count, "clients.noise_std", "client")
    learners = Learners(model, rows, settings.l2, settings.batch_size, settings.data.frame.attrs.get(ENCODING))
    return Population(rows.names, dimension, noise_std, learners=learners)


def _require_semidefinite(quadratics: Quadratics) -> None:
    eigenvalues = quadratics.eigenvalues
    allowance = 0.0 if quadratics.is_diagonal else _ROUNDING_OF_EIGENVALUES * eigenvalues.shape[1]
    for client in np.flatnonzero(eigenvalues.min(axis=1) < -allowance * eigenvalues.max(axis=1)):
        raise InputError(
            f"clients.curvature is not positive semidefinite for client {client}: it has the eigenvalue "
            f"{eigenvalues[client].min():.3g}. Give a curvature with no negative eigenvalue."
        )
