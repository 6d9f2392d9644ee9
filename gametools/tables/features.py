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
from gametools.tables.columns import IGNORE_IT, Column, Labels, quoted, warn
from gametools.tables.labels import labels_of, numbers_or_labels

TargetKind = Literal["number", "two-classes", "classes", "any"]

MAX_LABELS = 1_000
MAX_CELL_MAGNITUDE = 1e150  # squares and their sums stay finite

_FEW_LABELS = 20
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE_OR_TIME = re.compile(
    rf"\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}\b|\d{{4}}-\d\d-\d\dT|\d\d?:\d\d\b|\d+ days \d"
    rf"|\d\d?[-. ]+{_MONTH}[-., ]+\d|{_MONTH}\.? \d\d?,? \d{{4}}",
    re.IGNORECASE,
)
_QUANTITY = re.compile(r"(?:[A-Z]{3} |[A-Z]*[$€£¥₹] ?)-?\d[\d.,]*|[-+−]?\d[\d.,]* ?[^\d\s.,+]{1,8}")
_ID_NAME = re.compile(r"(?i:(.*[ _.-])?(id|idx|index)|row|no\.?|nr\.?|#)|.*[a-z](Id|ID)")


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
    if kind in ("two-classes", "classes"):
        return _class_target(column, _as_labels(values), kind)
    _require_moderate(column, values)
    distinct, classes = np.unique(values, return_inverse=True)
    are_classes = kind == "any" and len(distinct) <= _FEW_LABELS and (distinct % 1 == 0).all()
    return Target(values, classes=classes if are_classes else None)


def _as_labels(numbers: Array) -> Labels:
    distinct, codes = np.unique(numbers + 0.0, return_inverse=True)
    return Labels(tuple(str(number).removesuffix(".0") for number in distinct.tolist()), codes)


def _numeric_target(column: Column, labels: Labels) -> Array:
    if not labels.are_truths and not any(re.search(r"\d", text) for text in labels.texts):
        raise InputError(
            f"{column.at(labels.codes == 0)} is text, but this model predicts a number. "
            'Change clients.target, or set clients.model to "logistic" or "softmax".'
        )
    return column.numbers()


def _class_target(column: Column, labels: Labels, kind: TargetKind) -> Target:
    count, rows = len(labels.texts), len(labels.codes)
    if count == 1:
        raise InputError(f"{column} has the one class {quoted(labels.texts[0])}. Check clients.target.")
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


def encode_features(columns: Sequence[Column], rows: int, intercept: bool) -> tuple[Array, tuple[str, ...]]:
    """The feature matrix, with the intercept last, and the features' names."""
    _require_room(rows, len(columns) + intercept)
    encoded = {column.name: values for column in columns if (values := _feature(column)) is not None}
    names: list[str] = []
    starts = []
    for name, values in encoded.items():
        starts.append(len(names))
        names += [f"{name}={text}" for text in values.texts] if isinstance(values, Labels) else [name]
    names += ["intercept"] * intercept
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
            warn(f"{column} is {quoted(values.texts[0])} in every row, so it is left out.")
            return None
        if not column.is_categorical:
            _require_categories(column, values)
        require_at_most(
            len(values.texts), MAX_LABELS, f"{column}: the number of labels", f"Group them, or {IGNORE_IT}."
        )
        return values.in_order()
    _require_moderate(column, values)
    if _numbers_the_rows(column.name, values):
        warn(f"{column} seems to number the rows, yet is used as a feature. If it is none, {IGNORE_IT}.")
    return values


def _require_categories(column: Column, labels: Labels) -> None:
    """Refuse text whose one-hot features would not mean what the column does."""
    count, rows = len(labels.texts), len(labels.codes)
    first = column.at(labels.codes == 0)
    if all(map(_DATE_OR_TIME.match, labels.texts)):
        raise InputError(f"{first} is a date or a time. Turn it into a number, or {IGNORE_IT}.")
    if count > 2 and all(map(_QUANTITY.fullmatch, labels.texts)):
        warn(f"{first} is read as a label. If the column holds quantities, remove their units.")
    if count == rows > 3 or count > max(10, rows / 2):
        raise InputError(
            f"{first} is one of {count:,} different texts in {rows:,} rows, so the column looks like "
            f"identifiers or notes, not categories. Write it as plain numbers, or {IGNORE_IT}."
        )


def _numbers_the_rows(name: str, values: Array) -> bool:
    if _ID_NAME.fullmatch(name[-100:]):
        return bool((values % 1 == 0).all()) and len(np.unique(values)) == len(values)
    return len(values) > _FEW_LABELS and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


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
