"""A table's columns as a model's features and target.

A column of numbers is one feature. A column of labels is one 0/1 feature per label. Standardising maps a
feature x to (x − mean) / s, where s² is the variance (divisor n) over the training rows, or 1 if x is
constant there.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gametools.base.arrays import Array, Indices, Mask
from gametools.base.errors import InputError, require_at_most
from gametools.base.limits import MAX_NUMBERS
from gametools.tables.columns import IGNORE_IT, Column, Labels, labels_of, numbers_or_labels, quoted_cell, warn
from gametools.tables.screening import refuse_unnamed_suspects
from gametools.tables.summary import Feature

TargetKind = Literal["number", "two-classes", "classes", "any"]

MAX_LABELS = 1_000
MAX_CELL_MAGNITUDE = 1e150  # squares and their sums stay finite

_FEW_LABELS = 20


@dataclass(frozen=True)
class Target:
    """``classes`` is each row's class where there are classes to split on, named or not."""

    values: Array
    class_names: tuple[str, ...] | None = None
    classes: Indices | None = None


def encode_target(column: Column, kind: TargetKind) -> Target:
    values = numbers_or_labels(column)
    if isinstance(values, Labels):
        if kind != "number":
            return _class_target(column, labels_of(column) if values.are_truths else values, kind)
        values = _numeric_target(column, values)
    if kind != "number" and _spells_one_number_twice(column, values, kind):
        return _class_target(column, labels_of(column), kind)
    if kind in ("two-classes", "classes"):
        return _class_target(column, _as_labels(values), kind)
    _require_moderate(column, values)
    distinct, classes = np.unique(values, return_inverse=True)
    are_classes = kind == "any" and len(distinct) <= _FEW_LABELS and (distinct % 1 == 0).all()
    return Target(values, classes=classes if are_classes else None)


def _spells_one_number_twice(column: Column, values: Array, kind: TargetKind) -> bool:
    """Whether classes such as 0389 and 389, or 250.1 and 250.10, would be merged. 1 and 1.0 are one class."""
    if column.cells.dtype.kind == "f" or (kind == "any" and (values % 1).any()):
        return False
    return len({re.sub(r"^\+|\.0*$", "", text) for text in column.distinct.texts}) > len(np.unique(values))


def _as_labels(numbers: Array) -> Labels:
    distinct, codes = np.unique(numbers + 0.0, return_inverse=True)
    return Labels(tuple(str(number).removesuffix(".0") for number in distinct.tolist()), codes)


def _numeric_target(column: Column, labels: Labels) -> Array:
    if column.in_labels:
        raise InputError(f"{column} is in clients.labels, but this model predicts a number. Change one of them.")
    if not labels.are_truths and not any(re.search(r"\d", text) for text in labels.texts):
        raise InputError(
            f"{column.at(labels.codes == 0)} is text, but this model predicts a number. "
            'Change clients.target, or set clients.model to "logistic" or "softmax".'
        )
    return column.numbers()


def _class_target(column: Column, labels: Labels, kind: TargetKind) -> Target:
    count, rows = len(labels.texts), len(labels.codes)
    if count == 1:
        raise InputError(f"{column} has the one class {quoted_cell(labels.texts[0])}. Check clients.target.")
    if count > MAX_LABELS or count > max(_FEW_LABELS, rows / 4):
        raise InputError(
            f"{column} has {count:,} different values in {rows:,} rows, too many to be classes (at most "
            f'{MAX_LABELS:,}, of four rows on average). Check clients.target, or use clients.model = "ridge".'
        )
    if kind == "two-classes" and count > 2:
        rarest = labels.codes == np.bincount(labels.codes).argmin()
        raise InputError(
            f"{column.at(rarest)} is the rarest of {count} classes, but this model takes two. "
            'Correct it, or set clients.model to "softmax".'
        )
    labels = labels.in_order()
    return Target(labels.codes.astype(float), labels.texts, labels.codes)


def encode_features(columns: Sequence[Column], rows: int, intercept: bool) -> tuple[Array, tuple[Feature, ...]]:
    """The feature matrix, with the intercept last, and what each of its columns stands for."""
    _require_room(rows, len(columns) + intercept)
    refuse_unnamed_suspects(columns)
    encoded = {column.name: values for column in columns if (values := _feature(column)) is not None}
    names: list[Feature] = []
    starts = []
    for name, values in encoded.items():
        starts.append(len(names))
        names += [Feature(name, text) for text in values.texts] if isinstance(values, Labels) else [Feature(name)]
    names += [Feature("intercept")] * intercept
    if not names:
        raise InputError("The table has no feature. Add a column, or set clients.intercept = true.")
    _require_room(rows, len(names))
    features = np.zeros((rows, len(names)), order="F")
    for start, values in zip(starts, encoded.values(), strict=True):
        if isinstance(values, Labels):
            features[np.arange(rows), start + values.codes] = 1
        else:
            features[:, start] = values
    if intercept:
        features[:, -1] = 1
    return features, tuple(names)


def standardize_in_place(features: Array, training: Mask) -> None:
    for feature in features.T:
        sample = feature[training]
        mean, deviation = sample.mean(), sample.std()
        # scikit-learn's test for a constant: no more spread than rounding the mean can cause.
        is_constant = deviation <= len(sample) * np.finfo(float).eps * abs(mean)
        feature -= mean
        feature /= 1.0 if is_constant else deviation


def _feature(column: Column) -> Array | Labels | None:
    values = numbers_or_labels(column)
    if isinstance(values, Labels):
        if values.are_truths:
            return column.numbers()
        if len(values.texts) == 1:
            warn(f"{column} is {quoted_cell(values.texts[0])} in every row, so it is left out.")
            return None
        require_at_most(
            len(values.texts), MAX_LABELS, f"{column}: the number of labels", f"Group them, or {IGNORE_IT}."
        )
        return values.in_order()
    _require_moderate(column, values)
    return values


def _require_moderate(column: Column, values: Array) -> None:
    column.refuse(
        np.abs(values) > MAX_CELL_MAGNITUDE, f"is past the limit of {MAX_CELL_MAGNITUDE:g}. Rescale the column."
    )


def _require_room(rows: int, features: int) -> None:
    require_at_most(
        rows * features,
        MAX_NUMBERS,
        f"The table's size ({rows:,} rows × {features:,} features)",
        "Use fewer rows, or leave columns out with clients.ignore.",
    )
