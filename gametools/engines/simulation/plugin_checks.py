"""Trials of the user's plug-ins before the run, on inputs like those that training will give them."""

import warnings
from collections.abc import Callable

import numpy as np

from gametools.base.arrays import Array
from gametools.base.errors import GametoolsWarning, InputError
from gametools.base.operators import Context, Operator
from gametools.engines.simulation.training import Training
from gametools.game.plugins import OwnModel, OwnRule, plugin_name
from gametools.tables.partition import Partition

_LEADING = (2, 3)
_TRIAL_ROWS = 32
_AGREEMENT = 1e-5
"""Loose enough for a plug-in that computes in float32."""
_SLOPE_AGREEMENT = 1e-3
_DIFFERENCE_STEPS = (1e-2, 1e-3, 1e-4, 1e-6, 1e-8)
_GRADIENT_MEND = "Let it be the derivative of the loss: both are means over the rows, without the l2 term."
_IMBALANCE = 1e-6


def check_plugins(training: Training) -> None:
    game, learners = training.game, training.game.population.learners
    if not training.has_plugins:
        return
    generator = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        if learners is not None and isinstance(learners.model, OwnModel):
            _check_model(learners.model, learners.rows, game.start, generator)
        number, rounds = min(game.rounds - 1, 1), training.rounds
        gradients = training.first_gradients[0][0, 0, : game.present]
        size, step_size = np.abs(gradients).mean() or 1.0, float(game.step_sizes[number])
        trial = gradients + size * generator.standard_normal((2, *_LEADING, *gradients.shape))
        messages, last = rounds.units[number] * trial[0], trial[1].mean(axis=-2)
        context = Context(number + 1, step_size, game.start - step_size * last, rounds.units[0] * last)
        if game.has_own_aggregator and rounds.aggregator is not None:
            name = plugin_name("protocol.aggregator", game.aggregator)
            _check_operator(name, rounds.aggregator, messages, context, generator)
        if isinstance(game.rule, OwnRule) and rounds.charges is not None:
            name = plugin_name("payment.rule", game.rule.function)
            _check_balance(name, _check_operator(name, rounds.charges, messages, context, generator))


def _check_operator(
    name: str, operator: Operator, messages: Array, context: Context, generator: np.random.Generator
) -> Array:
    def apply(messages: Array, theta: Array, previous: Array) -> Array:
        return operator.apply(messages, context._replace(theta=theta, previous=previous))

    values = _check_batched(name, apply, messages, context.theta, context.previous)
    if operator.adjoint is not None:
        weights = generator.standard_normal(values.shape)
        gradient = operator.adjoint(messages, context, weights).messages
        _check_slope(
            f"The adjoint of {name}",
            lambda at: np.sum(weights * operator.apply(at, context), axis=-1),
            gradient,
            messages,
            generator,
            "It must be the gradient of sum(weights * output) in the messages. Mend it, or remove it.",
        )
    return values


def _check_model(model: OwnModel, rows: Partition, start: Array, generator: np.random.Generator) -> None:
    # Each entry gets other rows, so that mixing them up shows.
    owners = [rows.training[index % len(rows.training)] for index in range(np.prod(_LEADING))]
    chosen = [(own, generator.integers(len(own.target), size=_TRIAL_ROWS)) for own in owners]
    features = np.array([own.features[at] for own, at in chosen]).reshape(*_LEADING, _TRIAL_ROWS, -1)
    target = np.array([own.target[at] for own, at in chosen]).reshape(*_LEADING, _TRIAL_ROWS)
    spread = 0.1 / max(np.linalg.norm(features, axis=-1).max(), 1.0)
    theta = start + spread * generator.standard_normal((*_LEADING, len(start)))
    _check_batched(f"The loss of {model.name}", model.loss, theta, features, target)
    name = f"The gradient of {model.name}"
    _check_slope(
        name,
        lambda at: model.loss(at, features, target),
        _check_batched(name, model.gradient, theta, features, target),
        theta,
        generator,
        getattr(model.model, "gradient_mend", _GRADIENT_MEND),
    )


def _check_batched(name: str, function: Callable[..., Array], *arguments: Array) -> Array:
    """Its values, once they are known to be finite, repeatable and separate for each leading entry."""
    values = function(*arguments)
    if not np.isfinite(values).all():
        raise InputError(f"{name} returned NaN or infinity for finite inputs. Let it return finite numbers.")
    allowance = _AGREEMENT * np.abs(values).max()
    if not np.abs(function(*arguments) - values).max() <= allowance:
        raise InputError(
            f"{name} returned different values for the same input. Let it keep no state and draw no random "
            "numbers: runs are compared on common draws. clients.noise_std adds noise to the gradients."
        )
    for row, column in np.ndindex(_LEADING):
        entry = slice(row, row + 1), slice(column, column + 1)
        alone = function(*(argument[entry] for argument in arguments))
        if not np.abs(alone - values[entry]).max() <= allowance:
            raise InputError(
                f"{name} mixes the entries of its leading axes, which are separate runs. Give each sum, mean "
                "or norm in it an axis, counted from the end, as in axis=-1."
            )
    return values


def _check_slope(
    name: str,
    function: Callable[[Array], Array],
    gradient: Array,
    point: Array,
    generator: np.random.Generator,
    mend: str,
) -> None:
    """Each entry must match at some step: a long one may cross a kink, and a short one drown in rounding."""
    axes = tuple(range(len(_LEADING), point.ndim))
    direction = generator.standard_normal(point.shape) * np.abs(point).mean()
    claimed = np.sum(gradient * direction, axis=axes)
    found = np.array(
        [
            (function(point + step * direction) - function(point - step * direction)) / (2 * step)
            for step in _DIFFERENCE_STEPS
        ]
    )
    errors = np.nan_to_num(np.abs(found - claimed), nan=np.inf)
    worst = np.unravel_index(errors.min(axis=0).argmax(), claimed.shape)
    closest = found[(errors[(slice(None), *worst)].argmin(), *worst)]
    if not abs(closest - claimed[worst]) <= _SLOPE_AGREEMENT * np.abs(claimed).max():
        raise InputError(
            f"{name} gives the slope {claimed[worst]:.6g} in a direction where finite differences give "
            f"{closest:.6g}. {mend}"
        )


def _check_balance(name: str, payments: Array) -> None:
    surplus, moved = np.abs(payments.sum(axis=-1)).max(), np.abs(payments).sum(axis=-1).max()
    if surplus > _IMBALANCE * moved:
        warnings.warn(
            f"{name} is not budget-balanced: on trial messages its payments sum to as much as "
            f"{100 * surplus / moved:.3g}% of their total size, not to 0. The server keeps or pays the rest.",
            GametoolsWarning,
            stacklevel=2,
        )
