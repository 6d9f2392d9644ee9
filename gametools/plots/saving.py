"""Pictures as files: the same bytes for the same result, written under the rule of `base.writing`."""

import io
import os
from pathlib import Path
from typing import TYPE_CHECKING

from gametools.base.errors import InputError
from gametools.base.result import Result
from gametools.base.writing import require_replaceable, seal, write_sealed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_KIND = "picture"
_METADATA: dict[str, tuple[str, dict[str, None]]] = {
    ".pdf": ("Subject", {"CreationDate": None}),
    ".png": ("Description", {}),
    ".svg": ("Description", {"Date": None}),
}
"""For each format, the key that holds the seal, and the keys that would hold today's date."""


def require_plot_path(path: str | os.PathLike[str]) -> None:
    """Refuse a path that no picture may be written to. Call it before the work."""
    if Path(path).suffix.lower() not in _METADATA:
        raise InputError(f"Cannot draw to {path}: its ending names no format. End it in .pdf, .png or .svg.")
    require_replaceable(Path(path), _KIND)


def save_figure(figure: "Figure", path: Path, remark: str = "") -> None:
    """``remark`` goes into the file's metadata."""
    suffix, buffer = path.suffix.lower(), io.BytesIO()
    key, undated = _METADATA[suffix]
    figure.savefig(buffer, format=suffix[1:], metadata={key: remark + seal(_KIND), **undated})
    write_sealed(path, _KIND, buffer.getvalue())


def save_plot(result: Result, path: str | os.PathLike[str]) -> None:
    """Draw a result to a file, as ``--plot`` does.

    Parameters
    ----------
    result
        From ``check``, ``calibrate``, ``repair``, ``equilibrium`` or ``sweep``.
    path
        Ends in ``.pdf``, ``.png`` or ``.svg``. Missing folders are made. An existing file is replaced only if it is
        a picture that gametools wrote, unchanged.
    """
    from gametools.plots.dispatch import plot

    require_plot_path(path)
    save_figure(plot(result).figure.figure, Path(path))
