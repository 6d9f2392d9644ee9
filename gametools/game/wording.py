"""A strategy in words."""

import itertools
import math

from gametools.base.text import number
from gametools.game.strategy import Strategy

_MOST_RUNS_LISTED = 3


def _rounds(first: int, last: int) -> str:
    return f"round {first}" if first == last else f"rounds {first}–{last}"


def _scaling(value: float) -> str:
    """Enough digits that a lie never reads as the truth."""
    return next(text for digits in (4, 8, 17) if (text := number(value, digits)) != "1" or value == 1)


def describe_scalings(scalings: tuple[float, ...]) -> str:
    if len(set(scalings)) == 1:
        return f"scaling its update by {_scaling(scalings[0])}" + (" in every round" if scalings[1:] else "")
    lies = [(round_, value) for round_, value in enumerate(scalings, start=1) if value != 1]
    runs = []
    for value, group in itertools.groupby(enumerate(scalings, start=1), key=lambda pair: pair[1]):
        rounds = [round_ for round_, _ in group]
        if value != 1:
            runs.append(f"{_scaling(value)} in {_rounds(rounds[0], rounds[-1])}")
    if len(runs) <= _MOST_RUNS_LISTED:
        listed = " and ".join(filter(None, [", ".join(runs[:-1]), runs[-1]]))
        return f"scaling its update by {listed}"
    values = [value for _, value in lies]
    first, last = lies[0][0], lies[-1][0]
    count = "" if len(lies) == last - first + 1 else f"{len(lies)} of "
    size = _scaling(values[0]) if len(set(values)) == 1 else f"{_scaling(min(values))} to {_scaling(max(values))}"
    return f"scaling its update by {size} in {count}{_rounds(first, last)}"


def describe_strategy(strategy: Strategy) -> str:
    """A phrase that follows "by"."""
    if strategy.feedback is not None:
        return "choosing each message after seeing the run so far and the true gradient"
    if strategy.members is not None:
        parts = zip(strategy.members, strategy.parts, strict=True)
        listed = [f"client {member} {_describe_one(part)}" for member, part in parts][:_MOST_RUNS_LISTED]
        return "; ".join(listed) + "; and so on" * (len(strategy.members) > len(listed))
    return _describe_one(strategy)


def _describe_one(strategy: Strategy) -> str:
    if strategy.policy is not None:
        return "choosing each scaling after it sees the model and its own gradient"
    parts = [describe_scalings(strategy.scalings)] if set(strategy.scalings) != {1} else []
    if strategy.bias is not None:
        norms = [math.hypot(*vector) for vector in strategy.bias]
        largest = max(norms)
        when = f", largest in round {norms.index(largest) + 1}" if len(norms) > 1 else ""
        parts.append(f"adding a bias of norm {'up to ' * bool(when)}{number(largest)}{when}")
    if strategy.noise is not None:
        noisy = sum(norm > 0 for norm in strategy.noise)
        parts.append(
            f"adding noise of norm up to {number(max(strategy.noise))} in {noisy} of {len(strategy.noise)} rounds"
        )
    return " and ".join(parts) or "reporting truthfully"
