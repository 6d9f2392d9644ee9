"""What a plot function is handed."""

from gametools.base.errors import InputError


def require_result(result: object, kind: type, command: str) -> None:
    if not isinstance(result, kind):
        raise InputError(
            f"This plot needs the result of {command}, not a {type(result).__name__}. "
            "gametools.plots.plot chooses the plot for a result."
        )
