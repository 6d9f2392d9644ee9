"""A trial on some of the clients' rows finds how a module takes its features, and a loss its targets."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from gametools.base.arrays import Array, frozen
from gametools.base.errors import GametoolsWarning, InputError
from gametools.game.pytorch.batched import BatchedModel, Network, TargetForm, running
from gametools.game.pytorch.model import TorchModel
from gametools.tables.partition import Partition, Rows

_TRIAL_ROWS = 23
"""An unusual width for a layer, so that no shape fits by chance."""
_AGREEMENT = 1e-9
_BINARY_LOSSES = torch.nn.BCELoss, torch.nn.BCEWithLogitsLoss
_BINARY_FUNCTIONS = functional.binary_cross_entropy, functional.binary_cross_entropy_with_logits


def fit_to_rows(model: TorchModel, name: str, rows: Partition, intercept: bool) -> tuple[BatchedModel, Partition]:
    """The model as a plug-in, and its rows. These keep the ``intercept`` only if the module needs that column."""
    with running(), torch.random.fork_rng(devices=[]), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # wrong forms are tried too
        trial = _Trial(model, name, rows)
        if trial.drops_a_column(intercept):
            rows = _without_last_feature(rows)
        batched = trial.batched_model()
        doubts = [trial.doubt_of_training_mode(batched), trial.choose_vmap(batched)]
    if hasattr(model, "convex_constants"):
        vars(batched)["convex_constants"] = model.convex_constants
    for doubt in filter(None, doubts):
        warnings.warn(doubt, GametoolsWarning, stacklevel=2)
    return batched, rows


def _without_last_feature(rows: Partition) -> Partition:
    def narrowed(clients: tuple[Rows, ...]) -> tuple[Rows, ...]:
        return tuple(Rows(frozen(np.ascontiguousarray(own.features[:, :-1])), own.target) for own in clients)

    held_out = rows.held_out and narrowed(rows.held_out)
    return replace(rows, training=narrowed(rows.training), held_out=held_out, features=rows.features[:-1])


def _cause(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200].rstrip('.')}"


def _agree(first: Array, second: Array) -> bool:
    return bool(np.abs(first - second).max() <= _AGREEMENT * np.abs(second).max())


class _Trial:
    def __init__(self, model: TorchModel, name: str, rows: Partition) -> None:
        self._model, self._name, self._network = model, name, Network(model.module)
        clients = *rows.training, *(rows.held_out or ())
        target = np.concatenate([own.target for own in clients])
        self._values, firsts = np.unique(target, return_index=True)
        generator = np.random.default_rng(0)
        spread = firsts[np.linspace(0, len(firsts) - 1, _TRIAL_ROWS // 2).round().astype(int)]
        chosen = np.append(spread, generator.integers(len(target), size=_TRIAL_ROWS - len(spread)))
        self._features, self._target = np.concatenate([own.features for own in clients])[chosen], target[chosen]
        # Off the start, where weights of 0 would give every row one output and hide any mixing.
        start = model.start
        self._theta = start + 0.1 * (np.abs(start).mean() or 1.0) * generator.standard_normal(len(start))

    def _output(self, features: Array) -> Any:
        return self._network(self._network.tensor(self._theta), self._network.tensor(features))

    def _fault_with(self, features: Array) -> str | None:
        try:
            self._output(features)
        except Exception as error:
            return _cause(error)
        return None

    def drops_a_column(self, intercept: bool) -> bool:
        width = self._features.shape[1] - intercept
        plain = self._features[:, :width]
        if (fault := self._fault_with(plain)) is None:
            self._features = plain
            return intercept
        if self._fault_with(np.column_stack([plain, np.ones(len(plain))])) is not None:
            raise InputError(
                f"The module of clients.model fails on rows of shape (n, {width}), with {fault}. Let it take the "
                f"table's {width} features: a column of text gives one for each label, clients.ignore leaves "
                "columns out, and a first layer torch.nn.Unflatten makes images of them."
            )
        if not intercept:
            raise InputError(
                f"The module of clients.model takes {width + 1} features, but the table has {width}. Narrow its "
                "first layer, or set clients.intercept = true for a last column of ones."
            )
        return False

    def _forms(self, shape: tuple[int, ...]) -> Iterator[TargetForm]:
        values, loss = self._values, self._model.loss
        is_binary = isinstance(loss, _BINARY_LOSSES) or loss in _BINARY_FUNCTIONS
        classes = values if is_binary and (values[0] < 0 or values[-1] > 1) else None
        if classes is not None and len(classes) != 2:
            raise InputError(
                f"The loss of clients.model takes two classes, but the target has {len(values):,} values. "
                "Check clients.target, or use torch.nn.CrossEntropyLoss()."
            )
        if shape[1:] == (1,):
            yield TargetForm(as_column=True, classes=classes)
        yield TargetForm(classes=classes)
        if (values % 1 == 0).all() and len(shape) == 2 and len(values) <= shape[1]:
            are_indices = values[0] >= 0 and values[-1] < shape[1]
            yield TargetForm(as_integers=True, classes=None if are_indices else values)

    def batched_model(self) -> BatchedModel:
        """With the first form of the targets under which the loss is a mean over the rows."""
        model, network = self._model, self._network
        shape = tuple(getattr(self._output(self._features), "shape", ()))
        criterion = network.adopted(model.loss) if isinstance(model.loss, torch.nn.Module) else model.loss
        faults, mend = [], None
        for form in self._forms(shape):
            batched = BatchedModel(self._name, network, criterion, model.start, form)
            try:
                if (found := self._mend_for(batched)) is None:
                    return batched
                mend = mend or found
            except Exception as error:
                faults.append(_cause(error))
        raise InputError(
            mend
            or f"The loss of clients.model fails on an output of shape {shape} for {_TRIAL_ROWS} rows, with "
            f"{faults[-1]}. The target has {len(self._values):,} values, from {self._values[0]:g} to "
            f"{self._values[-1]:g}. Let the module give one output for a number, or one for each class."
        )

    def _mend_for(self, batched: BatchedModel) -> str | None:
        theta, features, target = self._theta, self._features, self._target
        whole = batched.loss(theta, features, target)
        if not np.isfinite(whole):
            return "The loss of clients.model is NaN or infinite near the module's weights. Let it be finite."
        if not _agree(batched.loss(theta, features, target), whole):
            return (
                "clients.model draws random numbers or keeps a state even in evaluation mode, but runs are compared "
                "on common draws. Let it do so only if self.training; clients.noise_std adds noise to the gradients."
            )
        alone = batched.loss(np.tile(theta, (len(target), 1)), features[:, None], target[:, None])
        if not abs(alone.mean() - whole) <= _AGREEMENT * np.abs(alone).max():
            return (
                f"The loss of clients.model is {whole:.6g} on {len(target)} rows, but {alone.mean():.6g} on average "
                "on each alone. Let it be a plain mean over the rows: no sum, root, broadcasting, or batch norm "
                'without running statistics. For class weights, use reduction="none" and then .mean().'
            )
        if batched.losses(self._network.tensor(theta), features, target).requires_grad:
            return (
                "The loss of clients.model reads parameters that it would never see trained. Let it use only the "
                "output and the target; clients.l2 adds weight decay."
            )
        if not batched.gradient(theta, features, target).any() and batched.form.as_column and not alone.any():
            return "The loss of clients.model is 0 on every row. For a cross-entropy, give one output for each class."
        return None

    def doubt_of_training_mode(self, batched: BatchedModel) -> str | None:
        network = Network(self._model.module)
        for layer, given in zip(network.module.modules(), self._model.module.modules(), strict=True):
            layer.training = given.training
        trial = self._theta, self._features, self._target
        with suppress(Exception):  # a module may return something else in training
            if _agree(replace(batched, network=network).loss(*trial), batched.loss(*trial)):
                return None
        return (
            "The module of clients.model runs in evaluation mode: dropout is off, and batch norm keeps its running "
            "statistics frozen. Call module.eval() before TorchModel to accept that."
        )

    def choose_vmap(self, batched: BatchedModel) -> str | None:
        """Use vmap if it gives what a loop does, and otherwise say why not."""
        thetas, rows = np.array([self._theta, (self._theta + batched.start) / 2]), (self._features, self._target)
        separate = thetas, *(np.array([each, each[::-1]]) for each in rows)
        shared = thetas, *(np.broadcast_to(each, (2, *each.shape)) for each in rows)
        looped = batched.gradient(*separate)
        batched.uses_vmap = True
        try:
            batched.loss(*separate)
            agrees = all(_agree(batched.gradient(*runs), looped) for runs in (separate, shared))
            fault = None if agrees else "it gives other gradients"
        except Exception as error:
            fault = _cause(error)
        batched.uses_vmap = fault is None
        return fault and (
            f"torch.func.vmap cannot run clients.model ({fault}). Its runs are computed one by one, far more slowly."
        )
