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
from gametools.game.pytorch.model import TorchModel, seeded
from gametools.tables.partition import Partition, Rows

_TRIAL_ROWS = 23
"""An unusual width for a layer, so that no shape fits by chance."""
_AGREEMENT = 1e-9
_BINARY_LOSSES = torch.nn.BCELoss, torch.nn.BCEWithLogitsLoss
_BINARY_FUNCTIONS = functional.binary_cross_entropy, functional.binary_cross_entropy_with_logits


def fit_to_rows(model: TorchModel, name: str, rows: Partition, intercept: bool) -> tuple[BatchedModel, Partition]:
    """The model as a plug-in, and its rows. These keep the ``intercept`` only if the module needs that column."""
    with running(), seeded(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # wrong forms are tried too
        trial = _Trial(model, name, rows)
        if trial.drops_a_column(intercept):
            rows = _without_last_feature(rows)
        trial.require_unchanged_parameters()
        batched = trial.batched_model()
        trial.require_one_mode(batched)
        obstacle = trial.obstacle_to_vmap(batched)
    batched.uses_vmap = obstacle is None
    if hasattr(model, "convex_constants"):
        vars(batched)["convex_constants"] = model.convex_constants
    if obstacle:
        effect = "Its runs are computed one by one, far more slowly."
        warnings.warn(
            f"torch.func.vmap cannot run clients.model ({obstacle}). {effect}", GametoolsWarning, stacklevel=2
        )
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


def _frozen(module: torch.nn.Module) -> torch.nn.Module:
    for parameter in module.parameters():  # a scripted module has no requires_grad_
        parameter.requires_grad = False
    return module


class _HookWatch(torch.overrides.TorchFunctionMode):
    """Notices a hook that a forward pass puts on a gradient."""

    has_seen_one = False

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        self.has_seen_one |= function is torch.Tensor.register_hook
        return function(*arguments, **(keywords or {}))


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

    def require_unchanged_parameters(self) -> None:
        network = Network(self._model.module)
        for scale in 1, 1000:  # large weights meet any clamp
            theta = network.tensor(scale * self._theta)
            with suppress(Exception):
                network(theta, network.tensor(self._features))
            if not torch.equal(torch.cat([each.ravel() for each in network.trained]), theta):
                raise InputError(
                    "The module of clients.model changes its parameters in forward, as max_norm and clamp_ do, but "
                    "only the server moves θ. Compute the changed values out of place, or set protocol.domain."
                )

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
        criterion = model.loss
        if isinstance(criterion, torch.nn.Module):
            criterion = _frozen(network.adopted(criterion))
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
            f"{faults[-1]}. The target has {len(self._values):,} values. "
            "Let the module give one output for a number, or one for each class."
        )

    def _mend_for(self, batched: BatchedModel) -> str | None:
        theta, features, target = self._theta, self._features, self._target
        whole = batched.loss(theta, features, target)
        if not np.isfinite(whole):
            return (
                "The loss of clients.model is NaN or infinite near the module's weights. Let it be finite, and let the "
                "module compute in forward, not in __init__, whatever depends on a parameter."
            )
        unused = replace(batched, network=Network(self._model.module))
        nearby = (theta + batched.start) / 2, features, target
        if not _agree(batched.loss(*nearby), unused.loss(*nearby)):
            return (
                "clients.model draws random numbers or keeps a state even in evaluation mode, but runs are compared "
                "on common draws. Let it do neither; clients.noise_std adds noise to the gradients."
            )
        alone = batched.loss(np.tile(theta, (len(target), 1)), features[:, None], target[:, None])
        if not abs(alone.mean() - whole) <= _AGREEMENT * np.abs(alone).max():
            return (
                f"The loss of clients.model is {whole:.6g} on {len(target)} rows, but {alone.mean():.6g} on average "
                "on each alone. Let it be a plain mean over the rows: no sum, root, broadcasting, or batch norm "
                'without running statistics. For class weights, use reduction="none" and then .mean().'
            )
        _frozen(unused.network.module)
        if next(unused.losses(self._network.tensor(theta), features, target)).requires_grad:
            return (
                "clients.model reads parameters that it would never see trained. Let the module reach its own through "
                "self, with lists of layers in torch.nn.ModuleList. Let the loss use only the output and the target; "
                "clients.l2 adds weight decay."
            )
        try:
            gradient = batched.gradient(theta, features, target)
        except Exception as error:
            return f"The backward pass of clients.model fails, with {_cause(error)}. Let loss.backward() work."
        if not gradient.any() and batched.form.as_column and not alone.any():
            return "The loss of clients.model is 0 on every row. For a cross-entropy, give one output for each class."
        return None

    def require_one_mode(self, batched: BatchedModel) -> None:
        """Runs are in evaluation mode, so a module in training mode must have the same loss and gradient in both."""
        given = replace(batched, network=Network(self._model.module))
        for layer, original in zip(given.network.module.modules(), self._model.module.modules(), strict=True):
            layer.training = original.training
        trial = self._theta, self._features, self._target
        with suppress(Exception):  # a module may return something else in training
            if all(
                _agree(run(given, *trial), run(batched, *trial)) for run in (BatchedModel.loss, BatchedModel.gradient)
            ):
                return
        raise InputError(
            "The module of clients.model trains otherwise than it evaluates, and only evaluation mode can be checked: "
            "dropout is off, and batch norm and spectral norm keep their statistics frozen. To check that network, "
            "call module.eval() before TorchModel."
        )

    def obstacle_to_vmap(self, batched: BatchedModel) -> str | None:
        """Why vmap does not give what ordinary passes do, if it does not."""
        thetas, rows = np.array([self._theta, (self._theta + batched.start) / 2]), (self._features, self._target)
        separate = thetas, *(np.array([each, each[::-1]]) for each in rows)
        shared = thetas, *(np.broadcast_to(each, (2, *each.shape)) for each in rows)
        with _HookWatch() as watch:
            losses, gradients = batched.loss(*separate), batched.gradient(*separate)
        # A hook that clips may act only later in training, and vmap would skip it.
        layers = self._model.module.modules()
        if watch.has_seen_one or any(layer._backward_hooks or layer._backward_pre_hooks for layer in layers):
            return "it has hooks on its gradients"
        mapped = replace(batched, network=Network(self._model.module), uses_vmap=True)
        try:
            agrees = all(_agree(mapped.gradient(*runs), gradients) for runs in (separate, shared))
            return None if agrees and _agree(mapped.loss(*separate), losses) else "it gives other gradients"
        except Exception as error:
            return _cause(error)
