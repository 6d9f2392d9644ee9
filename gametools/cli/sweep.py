"""``gametools sweep``."""

import re
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from gametools.base.errors import InputError
from gametools.cli import options
from gametools.cli.output import finish, working
from gametools.files.overrides import parse_value

_QUOTED_OR_MARK = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|[\[\]{},]""")
_DEPTH_CHANGE = {"[": 1, "{": 1, "]": -1, "}": -1}


class Shown(StrEnum):
    gain = "gain"
    verdict = "verdict"


def sweep(
    scenario: options.ScenarioArgument,
    vary: Annotated[
        list[str], typer.Option(metavar="'KEY=[V1, V2]'", help="A key of the scenario and its values. Repeatable.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write the rows here, or resume from here.")
    ] = None,
    workers: Annotated[int, typer.Option(metavar="N", help="Local processes.")] = 1,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")
    ] = None,
    client: options.ClientOption = None,
    plot: options.PlotOption = None,
    show: Annotated[
        Shown, typer.Option(help="What --plot draws: the largest gain, or the verdict's regions.")
    ] = Shown.gain,
    thorough: options.ThoroughOption = False,
    claims: options.ClaimOption = None,
    assignments: options.SetOption = None,
    engine: options.EngineOption = options.EngineChoice.auto,
    allow_plugins: options.PluginsOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Check a grid of values, with a row per point and client.

    After Ctrl-C or a kill, the same command resumes. Exits with 0 whatever the verdicts; 2 is bad
    input, or a sweep in which every point failed.
    """
    import gametools

    if show != Shown.gain and plot is None:
        raise InputError("--show chooses what --plot draws. Add --plot FILE.")

    def save(result: Any, path: Path) -> None:
        from gametools.plots.saving import save_figure

        save_figure(gametools.plots.plot_sweep(result, show=show.value).figure.figure, path)

    with working(plot):
        result = gametools.sweep(
            options.open_scenario(scenario, assignments, allow_plugins, claims),
            parse_vary(vary),
            out=out,
            workers=workers,
            scheduler=scheduler,
            client=client,
            engine=engine.value,
            thorough=thorough,
            allow_plugins=allow_plugins,
        )
    finish(result, as_json, plot, save)


def parse_vary(assignments: Iterable[str]) -> dict[str, list[Any]]:
    """Each key with its values. Words need no quotes, and the outer brackets may be left out."""
    vary: dict[str, list[Any]] = {}
    for assignment in assignments:
        key, _, text = (part.strip() for part in assignment.partition("="))
        values = _values(text)
        if not key or not values:
            raise InputError(f"Cannot read --vary {assignment!r:.60}. Write it as in 'payment.constant=[0, 0.1]'.")
        if key in vary:
            raise InputError(f"--vary names {key} twice. Give all its values in one list.")
        vary[key] = values
    return vary


def _values(text: str) -> list[Any]:
    if isinstance(parsed := parse_value(text), list):
        return parsed
    items = _split(text)
    if len(items) == 1 and text.startswith("[") and text.endswith("]"):
        items = _split(text[1:-1])
    return [parse_value(item) for item in items] if all(items) else []


def _split(text: str) -> list[str]:
    """The parts between outermost commas; none if the brackets do not match."""
    items, start, depth = [], 0, 0
    for mark in _QUOTED_OR_MARK.finditer(text):
        depth += _DEPTH_CHANGE.get(mark[0], 0)
        if mark[0] == "," and depth == 0:
            items.append(text[start : mark.start()].strip())
            start = mark.end()
    return [] if depth else [*items, text[start:].strip()]
