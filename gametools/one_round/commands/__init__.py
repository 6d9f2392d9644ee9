"""What `check`, `evaluate`, `calibrate`, `repair` and `equilibrium` do with a one-round game."""

import functools
import inspect
from collections.abc import Callable
from importlib import import_module
from typing import Any, ParamSpec, Protocol, TypeVar, cast, overload

from gametools.base.errors import InputError
from gametools.one_round.game import OneRoundGame

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result", covariant=True)


class _Command(Protocol[_Arguments, _Result]):
    @overload
    def __call__(self, *arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result: ...
    @overload
    def __call__(self, game: OneRoundGame, /, **options: Any) -> Any: ...


def also_for_games(for_scenarios: Callable[_Arguments, _Result]) -> _Command[_Arguments, _Result]:
    """Hand a game to the function of the same name in this package, and refuse the options that it does not have."""
    name, signature = for_scenarios.__name__, inspect.signature(for_scenarios)

    @functools.wraps(for_scenarios)
    def command(*arguments: Any, **options: Any) -> Any:
        game = arguments[0] if arguments else options.get("scenario")
        if not isinstance(game, OneRoundGame):
            return for_scenarios(*arguments, **options)
        for_games = getattr(import_module(f"{__package__}.{name}"), name)
        _, *given = signature.bind(*arguments, **options).arguments.items()
        chosen = {key: value for key, value in given if repr(value) != repr(signature.parameters[key].default)}
        for key in chosen:
            if key not in inspect.signature(for_games).parameters:
                raise only_for_scenarios(key)
        return for_games(game, **chosen)

    return cast(_Command[_Arguments, _Result], command)


def only_for_scenarios(option: str) -> InputError:
    return InputError(f"--{option.replace('_', '-')} applies to a scenario, and not to a game. Leave it out.")
