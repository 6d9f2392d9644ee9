"""Rows that summarise other rows, and must not be trained on as if they were data."""

import re
from collections.abc import Sequence

import numpy as np

from gametools.base.arrays import Array
from gametools.base.errors import InputError
from gametools.tables.columns import Column

_TOTAL = r"(grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal|somme"
_SUMMARY = re.compile(rf"({_TOTAL}|mean|average|avg|median|overall|all)( ?\(.*\))? ?:?", re.IGNORECASE)
_MENTIONS_TOTAL = re.compile(rf"\b({_TOTAL})\b", re.IGNORECASE)
_MEND = "Delete the row: every row is used as data."
_FEWEST_ROWS = 5  # in fewer, one row is too often the sum of the others by chance


def refuse_totals(columns: Sequence[Column]) -> None:
    """Refuse a last row labelled as a summary, a labelled subtotal, and a bare row of sums at either end."""
    numeric = [column.cells.to_numpy(dtype=float, na_value=np.nan) for column in columns if column.is_numeric]
    with np.errstate(all="ignore"):
        for column in columns:
            if not column.is_numeric:
                _refuse_labelled(column, numeric)
        index = columns[0].cells.index
        if len(index) < _FEWEST_ROWS:
            return
        for end, others in ((-1, slice(-1)), (0, slice(1, None))):
            sums = sum(_is_sum(values[end], values[others]) for values in numeric)
            if sums >= 2 and 3 * sums >= 2 * len(numeric):
                raise InputError(f"{columns[0].source}, row {index[end]} holds the other rows' sums. {_MEND}")


def _refuse_labelled(column: Column, numeric: Sequence[Array]) -> None:
    labels = column.distinct
    last = labels.codes == labels.codes[-1]
    is_total = len(last) > 1 and _SUMMARY.fullmatch(labels.texts[labels.codes[-1]]) and last.sum() == 1
    if is_total:
        column.refuse(last, f"marks a summary of other rows. {_MEND} If it is data, rename it.")
    marked = labels.rows_with(_MENTIONS_TOTAL.search)
    if not marked.any():
        return
    first = int(marked.argmax())
    summed = slice(first) if first else slice(1, None)
    sums = sum(_is_sum(values[first], values[summed]) for values in numeric)
    if sums and 2 * sums >= len(numeric):
        column.refuse(marked, f"marks a sum of other rows. {_MEND}")


def _is_sum(total: float, terms: Array) -> bool:
    """Up to the rounding of a displayed total, and not merely one term among zeros."""
    return bool(abs(total - np.nansum(terms)) < 1e-3 * abs(total) and np.count_nonzero(terms) > 1)
