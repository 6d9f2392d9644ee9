"""Equilibria of a finite game, whether given, read from a file, or built from a scenario."""

import numbers
import os
from collections.abc import Iterable
from pathlib import Path

from gametools.base.arrays import floats
from gametools.base.errors import InputError
from gametools.base.writing import require_replaceable
from gametools.engines.select import choose_engine
from gametools.equilibria.finite.game import FiniteGame
from gametools.equilibria.finite.grid import grid_game, grid_scalings
from gametools.equilibria.finite.nfg import OUTPUT_KIND, read_nfg, write_nfg
from gametools.equilibria.finite.result import NashResult
from gametools.equilibria.finite.search import find_equilibria
from gametools.game.scenario import Scenario

MAX_EFFORT = 1_000_000


def nash(
    game: FiniteGame | Scenario | str | os.PathLike[str],
    grid: Iterable[float] | str | None = None,
    engine: str = "auto",
    *,
    effort: float = 1.0,
    export: str | os.PathLike[str] | None = None,
) -> NashResult:
    """Find the extreme equilibria of two players, or the pure equilibria of more.

    Parameters
    ----------
    game
        A finite game, the path of a Gambit ``.nfg`` file, or a scenario.
    grid
        With a scenario, the constant scalings that each client chooses from: numbers, or text such as
        ``"1,2,3"`` or ``"1:3:201"`` (low, high, count).
    engine
        With a scenario, what computes its utilities: ``auto``, ``exact`` or ``simulation``.
    effort
        Multiplies the work allowed in the search for mixed equilibria.
    export
        An ``.nfg`` file to write the game to, before the search begins.

    Returns
    -------
    NashResult
        Each equilibrium has zero regret in exact arithmetic, and ``complete`` says that none is missing.
    """
    if not (isinstance(effort, numbers.Real) and 0 < effort <= MAX_EFFORT):
        raise InputError(f"effort must be a number above 0 and at most {MAX_EFFORT:,}, not {effort!r:.60}.")
    if export is not None:
        _require_export_path(export, game)
    scalings = engine_name = None
    if isinstance(game, Scenario):
        if grid is None:
            raise InputError("A scenario needs a grid of scalings to choose from, such as --grid 1,2,3.")
        game = game.for_scalings()
        scalings = grid_scalings(grid, game.game)
        chosen = choose_engine(game, engine)
        finite, engine_name = grid_game(chosen, scalings), chosen.name
    else:
        finite = _given_game(game, grid, engine)
    if export is not None:
        write_nfg(finite, Path(export))
    search = find_equilibria(finite, float(effort))
    return NashResult(
        equilibria=search.equilibria,
        scope="extreme" if len(finite.players) == 2 else "pure",
        complete=search.stopped_by is None,
        stopped_by=search.stopped_by,
        players=finite.players,
        actions=finite.actions,
        payoff_source="given" if engine_name is None else "rounded" if engine_name == "exact" else "sampled",
        engine=engine_name,
        grid=None if scalings is None else floats(scalings),
        scenario=game.to_dict() if isinstance(game, Scenario) else None,
        data=game.game.population.data if isinstance(game, Scenario) else None,
        game=finite,
    )


def _given_game(game: object, grid: object, engine: str) -> FiniteGame:
    if not isinstance(game, FiniteGame | str | os.PathLike):
        raise InputError(
            f"nash takes a FiniteGame, the path of an .nfg file or a Scenario, not a {type(game).__name__}. "
            "For two payoff tables, pass FiniteGame([A, B])."
        )
    if grid is not None or engine != "auto":
        raise InputError(
            "A grid and an engine apply only to a scenario, and a finite game has its own payoffs. "
            "Leave them out, or open a scenario with gametools.load."
        )
    return game if isinstance(game, FiniteGame) else read_nfg(Path(game))


def _require_export_path(export: object, source: object) -> None:
    """Refuse, before the table is computed, a path that would overwrite a file of the user's."""
    if not isinstance(export, str | os.PathLike) or Path(export).suffix.lower() != ".nfg":
        raise InputError(f"Cannot export to {export}: the file's name must end in .nfg.")
    require_replaceable(
        Path(export), OUTPUT_KIND, reads=[Path(source)] if isinstance(source, str | os.PathLike) else []
    )
