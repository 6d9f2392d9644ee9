"""The error for bad input, and helpers that word it."""

import importlib
import re
import unicodedata
from collections.abc import Iterable
from itertools import zip_longest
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
    """A sentence that offers the choices that ``word`` misspells or shortens, or else lists them all."""
    options = list(choices)
    shortened = [option for option in options if _is_part(word[:100], option)]
    slips = misspelt(word, options)
    begun = [option for option in shortened if option.startswith(word) and option not in slips]
    meant = begun + slips if slips else shortened
    if 0 < len(meant) <= 3:
        return f"Did you mean {' or '.join(map(repr, meant))}?"
    shown = meant or options
    return f"Choose from: {', '.join(shown[:30])}{', …' * (len(shown) > 30)}." if shown else "There are none."


def misspelt(word: str, choices: Iterable[str]) -> list[str]:
    """The choices that are the fewest slips of the hand from ``word``. Sharing some letters is not enough."""
    typed = "".join(_words(word[:100]))
    digits = sorted(re.findall(r"\d", typed))
    same_number = (choice for choice in choices if not digits or sorted(re.findall(r"\d", choice)) in (digits, []))
    spelt = {choice: "".join(_words(choice[:100])) for choice in same_number}
    for slips in range(sum(len(typed) >= least for least in (1, 3, 7))):
        if found := [choice for choice, letters in spelt.items() if _is_within(typed, letters, slips)]:
            return found
    return []


def _words(text: str) -> list[str]:
    return re.split(r"[\s_-]+", unicodedata.normalize("NFKC", text).casefold())


def _is_within(first: str, second: str, slips: int) -> bool:
    """A slip drops, adds, changes or swaps a character. Another sign is another meaning, not a slip."""
    if first == second or not slips or abs(len(first) - len(second)) > slips:
        return first == second
    shared = next(place for place, (one, other) in enumerate(zip_longest(first, second)) if one != other)
    first, second = first[shared:], second[shared:]
    mended = [(first[1:], second), (first, second[1:]), (first[1::-1] + first[2:], second)]
    if first[:1].isalpha() or second[:1].isalpha():
        mended.append((first[1:], second[1:]))
    return any(_is_within(*pair, slips - 1) for pair in mended)


def _is_part(word: str, choice: str) -> bool:
    """As ``prop-3`` is of ``proposition-3``, ``groves`` of ``audited-groves``, and ``rounds`` of ``num_rounds``."""
    typed, words = _words(word), _words(choice)
    shortens = len(typed) <= len(words) and all(map(str.startswith, words, typed))
    return len(word) >= 3 and (shortens or "".join(typed) in words or choice in typed)


def require_at_most(size: float, limit: int, what: str, mend: str) -> None:
    """Refuse a size past a stated limit. Call it before allocating."""
    if size > limit:
        shown = f"{size:,.0f}" if size < 1e18 else "over 1e18"
        raise InputError(f"{what} is {shown}, past the limit of {limit:,}. {mend}")


def require_format(version: object, known: int, what: str) -> None:
    """Refuse a file of another format. ``what`` names the key that holds ``version``."""
    if isinstance(version, bool) or not isinstance(version, int | float):
        raise InputError(f"{what} is {version!r:.60}. Write it as the number {known}, without quotes.")
    if version != known:
        shown = f"{version:g}" if abs(version) < 1e9 else "another"
        raise InputError(
            f"{what} is {shown}, but this gametools reads format {known}. Correct it, or upgrade gametools."
        )


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        command = f'pip install "{_EXTRAS[extra]}"'
        raise InputError(f"{purpose} needs the {extra!r} extra. Install it with: {command}") from error
