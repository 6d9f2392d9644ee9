"""The error for bad input, and helpers that word it."""

import difflib
import importlib
import unicodedata
from collections.abc import Iterable
from types import ModuleType

_EXTRAS = {
    "data": "scikit-learn",
    "cluster": "dask[distributed]",
    "rigorous": "python-flint",
    "parquet": "pyarrow",
    "torch": "torch",
}


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the mend."""


class GametoolsWarning(UserWarning):
    """The run goes on, but its result may not mean what the user expects."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or lists them when none is near."""
    options = list(choices)
    spellings = word[:100], unicodedata.normalize("NFKC", word[:100]).casefold()
    nearest = [match for each in spellings for match in difflib.get_close_matches(each, options, n=1)]
    if nearest:
        return f"Did you mean {nearest[0]!r}?"
    more = ", …" if len(options) > 20 else ""
    return f"Choose from: {', '.join(options[:20])}{more}."


def require_at_most(size: float, limit: int, what: str, mend: str) -> None:
    """Refuse a size past a stated limit. Call it before allocating."""
    if size > limit:
        shown = f"{size:,.0f}" if size < 1e18 else "over 1e18"
        raise InputError(f"{what} is {shown}, past the limit of {limit:,}. {mend}")


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        command = f'pip install "{_EXTRAS[extra]}"'
        raise InputError(f"{purpose} needs the {extra!r} extra. Install it with: {command}") from error
