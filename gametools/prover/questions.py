"""What `prove`, `derive` and `steps` share outside the solver's process: their arguments, and the prover's answer."""

import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from gametools.base.errors import InputError

MAX_SECONDS = 86_400
EXIT_CODES = {"proved": 0, "refuted": 1, "unknown": 3}


@dataclass(frozen=True)
class Decision:
    """``verdict`` is "proved", "refuted", "unknown", or "contradictory" if nothing meets the premises."""

    verdict: str
    reason: str | None = None
    counterexample: Mapping[str, str] | None = None
    missing: tuple[str, ...] = ()
    """What must be assumed for every term to be defined."""
    sides: tuple[str, ...] = ()
    """The values of the relation's two sides at the counterexample."""


def as_texts(texts: object, wanted: str = 'A claim or assumption must be text, as in "x >= 0"') -> list[str]:
    """One text, several or none as a list. ``wanted`` opens the error for anything else."""
    listed = (
        list(texts) if isinstance(texts, Iterable) and not isinstance(texts, str) else [texts] * (texts is not None)
    )
    for text in listed:
        if not isinstance(text, str):
            raise InputError(f"{wanted}, not {type(text).__name__}.")
    return [str(text).strip() for text in listed]


def checked_timeout(timeout: float) -> float:
    if not isinstance(timeout, numbers.Real) or not 0 < float(timeout) <= MAX_SECONDS:
        raise InputError(f"The timeout is {timeout!r}. Give seconds above 0 and up to {MAX_SECONDS:,}.")
    return float(timeout)
