"""Columns of labels. Labels that may be one are never merged, and never kept apart without a word."""

import difflib
import re
import unicodedata
from decimal import Decimal

import numpy as np

from gametools.base.arrays import Array
from gametools.base.errors import InputError
from gametools.tables.columns import MISSING, NO_VALUE, Column, Labels, looks_numeric, quoted, warn

_MOST_COMPARED = 50
_MOST_WARNINGS = 3
_PERHAPS_MISSING = frozenset({"NA", "None", "-", "--", "–", "—", "missing", "Missing"})
_NUMBER = re.compile(r"[+-]?([0-9]+([.,][0-9]+)?|\.[0-9]+)(e[+-]?[0-9]{1,3})?")


def labels_of(column: Column) -> Labels:
    column.refuse(column.gaps, NO_VALUE)
    labels = column.distinct
    counts = np.bincount(labels.codes)
    # Digits are dropped because "site 1" and "site 2" differ on purpose.
    stems = {text: re.sub(r"\d", "", text[:100]).casefold() for text in labels.texts[: _MOST_COMPARED + 1]}
    common = [text for text, count in zip(stems, counts, strict=False) if count > 1 and len(stems[text]) > 2]
    spellings: dict[str | Decimal, str] = {}
    doubts = {}
    for code in np.argsort(-counts, kind="stable"):  # so that the rarer is blamed
        text = labels.texts[code]
        key = unicodedata.normalize("NFKC", text).casefold().rstrip(".,;")
        other = spellings.setdefault(Decimal(key.replace(",", ".")) if _NUMBER.fullmatch(key) else key, text)
        if other == text and text in _PERHAPS_MISSING:
            doubts[code] = "is read as a label like any other, not as a missing value."
        elif other == text:
            for near in common if counts[code] == 1 and len(stems) <= _MOST_COMPARED else ():
                slip, stem = stems[text], stems[near]
                if slip != stem and (stem in slip or difflib.SequenceMatcher(None, slip, stem).ratio() >= 0.75):
                    doubts[code] = f"occurs once and resembles {quoted(near)}, but is read as a label of its own."
        elif _NUMBER.fullmatch(key):
            doubts[code] = f"is ambiguous: it is the same number as {quoted(other)}, but is read as a label of its own."
        elif other.casefold() == text.casefold() and not labels.are_truths:
            doubts[code] = f"differs only in case from {quoted(other)}, but is read as a label of its own."
        else:
            fault = f"is nearly the same as {quoted(other)} in other rows. Spell them alike, or rename one."
            column.refuse(labels.codes == code, fault)
    for code in list(doubts)[:_MOST_WARNINGS]:
        warn(f"{column.at(labels.codes == code)} {doubts[code]}")
    return labels


def numbers_or_labels(column: Column) -> Array | Labels:
    """Numbers if at least half of the filled cells look like numbers, and otherwise labels."""
    if column.cells.dtype.kind == "c":
        raise InputError(f"{column} holds complex numbers. Give their two parts a column each.")
    if column.is_numeric or column.is_categorical:
        return column.numbers() if column.is_numeric else labels_of(column)
    if (found := column.distinct).are_truths:
        return found
    numeric = found.rows_with(looks_numeric)
    if 2 * numeric.sum() >= (~found.rows_with(MISSING.fullmatch)).sum():
        return column.numbers()
    labels = labels_of(column)
    if numeric.any():
        warn(f"{column.at(numeric)} is a number among text, and is read as one more label.")
    return labels
