"""``repair``, and the scenario file that it writes."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gametools.files.scenario import load
from gametools.game.scenario import Scenario
from gametools.tuning.calibration.trial import PASSING
from gametools.tuning.repair.rewriting import Rewriter
from gametools.tuning.repair.search import find_repair
from gametools.tuning.repair.wording import Repair


def repair(
    scenario: Scenario | str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    engine: str = "auto",
    overrides: Mapping[str, Any] | None = None,
    allow_plugins: bool = False,
) -> Repair:
    """Tune every payment rule that applies, and recommend the cheapest certified one of those that ask least.

    Parameters
    ----------
    scenario
        From ``load`` or ``Scenario``; or a file or a bundled name, whose comments ``out`` then keeps.
    out
        Write the scenario here with only ``[payment]`` changed, if some rule passes. No file is replaced, except
        one that ``repair`` wrote and nobody has changed.
    engine
        ``"auto"``, ``"exact"`` or ``"simulation"``.
    overrides, allow_plugins
        As for ``load``.
    """
    is_open = isinstance(scenario, Scenario) and not overrides
    opened: Any = scenario if is_open else load(scenario, overrides=overrides, allow_plugins=allow_plugins)
    if out is None:
        return find_repair(opened, engine)
    rewriter = Rewriter(opened, scenario, overrides or {}, Path(out))
    result = find_repair(opened, engine)
    written = rewriter.write(result.payment) if result.verdict in PASSING else ()
    return dataclasses.replace(result, out=os.fspath(out), written=written)
