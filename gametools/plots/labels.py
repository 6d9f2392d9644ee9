"""Text on a plot: users' words kept as words, and legends that cover no data."""

import itertools
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import ScaledTranslation

from gametools.base.report import Cell
from gametools.base.text import latex_text, number, printable

GAIN = "gain over truthful play"
_CHARACTERS_ALONG_AXIS = 50
_DECIMAL = re.compile(r"\d+\.\d{5,}")
_MOST_COLUMNS, _MOST_LINES = 4, 6
_CHARACTERS_IN_LEGEND = 42
_SHARED_MARKS = (
    *("proved bound", "confidence interval", "no bound proved", "unbounded", "off the scale"),
    *("no finite interval", "runs diverged", "failed"),
)
_WIDENING = 1.05  # the layout, which comes later, leaves the frame at least this much wider
_ABOVE: dict[str, Any] = {
    "loc": "lower left",
    "bbox_to_anchor": (0, 1),
    "alignment": "left",
    "frameon": False,
    "borderpad": 0,
    "borderaxespad": 0,
    "columnspacing": 1.0,
    "handlelength": 2.0,
    "handletextpad": 0.5,
    "labelspacing": 0.3,
}


def literal(text: str, longest: int = 24) -> str:
    """A user's text on one short line, escaped so that Matplotlib draws it as it stands."""
    line = _spell_missing_glyphs(printable(text).replace("\n", " "))
    if len(line) > longest:  # similar names tend to differ at an end
        line = f"{line[: longest // 2]}…{line[1 - longest // 2 :]}"
    return latex_text(line) if matplotlib.rcParams["text.usetex"] else line.replace("$", r"\$")


def wrapped(text: str, width: int = _CHARACTERS_ALONG_AXIS) -> str:
    """A user's text in full, on as many lines as a column needs. Only a text of many lines loses its middle."""
    lines = textwrap.wrap(_spell_missing_glyphs(printable(text)), width, break_on_hyphens=False)
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES - 2 : -1] = ["…"]
    return "\n".join(literal(line, width) for line in lines)


def _spell_missing_glyphs(text: str) -> str:
    """Spell out the characters that would be drawn as empty boxes."""
    if text.isascii():
        return text
    fonts = [get_font(findfont(FontProperties(family=[family]))) for family in matplotlib.rcParams["font.family"]]
    return "".join(
        character if any(font.get_char_index(ord(character)) for font in fonts) else ascii(character)[1:-1]
        for character in text
    )


def verdict_title(verdict: str) -> str:
    return f"Verdict: {verdict.replace('-', ' ')}"


def math_number(value: float, digits: int = 3) -> str:
    """A number, for use between dollar signs."""
    short = float(f"{value:.{digits}g}")
    text = f"{value:.{digits - 1}e}" if 0 < abs(short) < 1e-3 else number(short, max(digits, 5))
    mantissa, _, exponent = text.replace("∞", r"\infty").partition("e")
    if not exponent:
        return mantissa
    mantissa = f"{float(mantissa):.{digits}g}"
    return {"1": "", "-1": "-"}.get(mantissa, rf"{mantissa} \times ") + f"10^{{{int(exponent)}}}"


def value_texts(values: Sequence[Cell]) -> list[str]:
    """Values as a person would write them: to three digits, or as many as tell them apart."""
    for digits in range(3, 18):
        texts = [_value_text(value, digits) for value in values]
        if len(set(texts)) >= len(set(values)):
            break
    return texts


def _value_text(value: Cell, digits: int) -> str:
    if isinstance(value, str):  # perhaps a list of numbers
        return _DECIMAL.sub(lambda match: number(float(match[0]), digits), value)
    if value is None or isinstance(value, bool):
        return "default" if value is None else "yes" if value else "no"
    if isinstance(value, int):
        return str(value)
    return number(float(f"{value:.{digits}g}"), max(digits, 5))


def value_labels(values: Sequence[Cell]) -> list[str]:
    """``value_texts`` ready to draw, with true minus signs and powers of ten."""
    labels = []
    for value, text in zip(values, value_texts(values), strict=True):
        typeset = (
            math_number(float(text), len(text.partition("e")[0])) if isinstance(value, float) and "e" in text else None
        )
        plain = text if isinstance(value, str) else text.replace("-", "−")
        labels.append(f"${typeset}$" if typeset else wrapped(plain, _CHARACTERS_IN_LEGEND))
    return labels


def name_ticks(ax: Axes, names: Mapping[int, str]) -> None:
    """Put users' text at these places on the horizontal axis, slanted where it would collide."""
    labels = [literal(name, 20) for name in names.values()]
    crowded = len(labels) * (max(map(len, labels)) + 2) > _CHARACTERS_ALONG_AXIS
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    ax.set_xticks(list(names), labels, **slant)


def thin_crowded_ticks(ax: Axes) -> None:
    """Drop every other fixed tick of an axis until its labels stand apart, in the room that the layout leaves."""
    ax.figure.figure.draw_without_rendering()  # a subfigure's figure is the whole one
    for axis in ax.xaxis, ax.yaxis:
        while len(labels := axis.get_ticklabels()) > 1 and not labels[0].get_rotation():
            boxes = [label.get_window_extent().padded(ax.figure.dpi / 100) for label in labels]
            if not any(first.overlaps(second) for first, second in itertools.pairwise(boxes)):
                break
            axis.set_ticks(axis.get_ticklocs()[::2], [label.get_text() for label in labels[::2]])


def legend_entries(axes: Iterable[Axes]) -> tuple[list[Artist], list[str]]:
    """Each label once, with the series before the marks that they share."""
    entries = {label: handle for ax in axes for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)}
    labels = sorted(entries, key=lambda label: label in _SHARED_MARKS)
    return [entries[label] for label in labels], labels


def legend_above(ax: Axes, title: str | None = None, also: Axes | None = None) -> None:
    """Put the legend, with the entries of ``also``, over the frame, in as many columns as fit its width."""
    handles, labels = legend_entries([ax, also] if also else [ax])
    if not handles:
        ax.set_title(title or "", loc="left")
    # An axis may write its power of ten just above the frame.
    formatter = ax.yaxis.get_major_formatter()
    formatter.format_ticks(list(ax.get_yticks()))
    inches = 0.18 if formatter.get_offset() else 0.06
    lifted = ax.transAxes + ScaledTranslation(0, inches, ax.figure.dpi_scale_trans)
    for columns in range(min(len(handles), _MOST_COLUMNS), 0, -1):
        legend = ax.legend(handles, labels, title=title, ncols=columns, bbox_transform=lifted, **_ABOVE)
        for handle, label in zip(legend.legend_handles, labels, strict=True):
            if isinstance(handle, Line2D) and handle.get_linestyle() == "None" and label in _SHARED_MARKS:
                handle.set(color="black", markersize=max(handle.get_markersize(), 6))  # not any one series'
            elif isinstance(handle, Patch) and label in _SHARED_MARKS:
                handle.set_color("black")
        if legend.get_window_extent().width <= _WIDENING * ax.get_window_extent().width:
            return
