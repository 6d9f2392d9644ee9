"""Pictures as files: the same bytes for the same result, written whole or not at all."""

import io
import os
from pathlib import Path
from typing import TYPE_CHECKING, cast

from gametools.base.errors import InputError
from gametools.base.result import Result
from gametools.base.writing import require_writable, write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_UNDATED_METADATA: dict[str, dict[str, None]] = {"pdf": {"CreationDate": None}, "png": {}, "svg": {"Date": None}}


def require_plot_path(path: str | os.PathLike[str]) -> str:
    """The picture format that the path's ending names."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in _UNDATED_METADATA:
        raise InputError(f"Cannot draw to {path}: its ending names no format. End it in .pdf, .png or .svg.")
    require_writable(Path(path))
    return kind


def render(figure: "Figure", kind: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, metadata=_UNDATED_METADATA[kind])
    return buffer.getvalue()


def save_plot(result: Result, path: str | os.PathLike[str]) -> None:
    """Draw a result to a file, as ``--plot`` does.

    Parameters
    ----------
    result
        From ``check``, ``calibrate``, ``repair``, ``equilibrium`` or ``sweep``.
    path
        Ends in ``.pdf``, ``.png`` or ``.svg``. Missing folders are made.
    """
    from gametools.plots.dispatch import plot

    kind = require_plot_path(path)
    write_atomically(Path(path), render(cast("Figure", plot(result).figure), kind))
