"""What a result says to a person, and its form in a terminal, a notebook and LaTeX."""

import html
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from gametools.base.errors import InputError, suggest
from gametools.base.text import latex_text, number, printable

if TYPE_CHECKING:
    from rich.console import Console

Cell = str | int | float | bool | None
_GAP, _LONGEST_UNBROKEN = 2, 24
_ALL_DIGITS = 15
_MATHEMATICS = re.compile(r"(\$[^$]+\$)")
_CODE = re.compile("`([^`]+)`")
_SUBSCRIPTED = re.compile(r"\b(Σ?C|[Hθγμ])_([tij1T])\b")


def cell_text(cell: Cell) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, str | int):
        return printable(str(cell))
    return number(cell)


@dataclass(frozen=True)
class Table:
    columns: tuple[str, ...]
    rows: tuple[tuple[Cell, ...], ...]
    title: str = ""
    settings: tuple[str, ...] = ()
    """The columns that hold the user's own numbers, which LaTeX shows unrounded."""

    def is_numeric(self, column: int) -> bool:
        return any(type(row[column]) is not bool and isinstance(row[column], int | float) for row in self.rows)

    def index_of(self, column: str) -> int:
        """The column's place. Its name may have an underscore for a space, as in JSON."""
        for name in column, str(column).replace("_", " "):
            if name in self.columns:
                return self.columns.index(name)
        raise InputError(f"The table has no column {column!r}. {suggest(str(column), self.columns)}")

    def to_latex(
        self, columns: Sequence[str] | None = None, digits: int = 4, labels: Mapping[str, str] | None = None
    ) -> str:
        if not isinstance(digits, int) or not 1 <= digits <= _ALL_DIGITS:
            raise InputError(f"digits must be a whole number from 1 to {_ALL_DIGITS}, not {digits!r}.")
        names = [columns] if isinstance(columns, str) else columns
        shown = [self.index_of(name) for name in names] if names else range(len(self.columns))
        headings = {self.index_of(name): _latex_label(label) for name, label in (labels or {}).items()}
        precision = [_ALL_DIGITS if name in self.settings else digits for name in self.columns]
        rows = [[headings.get(index, latex_text(self.columns[index])) for index in shown]]
        rows += [[_latex_cell(row[index], precision[index]) for index in shown] for row in self.rows]
        header, *body = (" & ".join(row) + r" \\" for row in rows)
        alignment = "".join("r" if self.is_numeric(index) else "l" for index in shown)
        lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *body]
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])

    def to_html(self) -> str:
        def row_html(row: tuple[Cell, ...], tag: str) -> str:
            cells = (f"<{tag}{side}>{_html_cell(cell)}</{tag}>" for cell, side in zip(row, sides, strict=True))
            return f"<tr>{''.join(cells)}</tr>"

        sides = ["" if self.is_numeric(index) else ' style="text-align:left"' for index in range(len(self.columns))]
        caption = f"<caption>{_html_text(self.title)}</caption>" if self.title else ""
        body = "".join(row_html(row, "td") for row in self.rows)
        return f"<table>{caption}<thead>{row_html(self.columns, 'th')}</thead><tbody>{body}</tbody></table>"

    def show(self, console: "Console") -> None:
        from rich import box
        from rich.table import Table as RichTable
        from rich.text import Text

        if self.title:
            console.print(Text(printable(self.title), style="bold"))
        widths = self._widths_within(console.width)
        table = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        table.width = sum(widths) + _GAP * (len(widths) - 1)
        for index, (name, width) in enumerate(zip(self.columns, widths, strict=True)):
            justify: Literal["left", "right"] = "right" if self.is_numeric(index) else "left"
            table.add_column(Text(printable(name)), justify=justify, width=width, overflow="fold")
        for row in self.rows:
            table.add_row(*(Text(cell_text(cell)) for cell in row))
        console.print(table, crop=False)

    def _widths_within(self, available: int) -> list[int]:
        """Wrap headers and long texts as far as needed. A table overflows sooner than break a word or a number."""
        from rich.cells import cell_len

        widths, least = [], []
        for name, *cells in zip(self.columns, *self.rows, strict=True):
            texts = [cell_text(cell) for cell in cells]
            unbroken = [printable(name).split(), *([t] if len(t) <= _LONGEST_UNBROKEN else t.split() for t in texts)]
            widths.append(max(map(cell_len, [printable(name), *texts])))
            least.append(min(max((cell_len(word) for words in unbroken for word in words), default=0), available))
        while sum(widths) + _GAP * (len(widths) - 1) > available and widths != least:
            roomiest = max(range(len(widths)), key=lambda index: widths[index] - least[index])
            widths[roomiest] -= max((widths[roomiest] - least[roomiest]) // 4, 1)
        return widths


@dataclass(frozen=True)
class Report:
    """One sentence to act on, then tables, then notes. All of it is plain text, never markup."""

    headline: str
    tables: tuple[Table, ...] = ()
    notes: tuple[str, ...] = ()
    next_line: str | None = None
    """A sentence without which the headline would mislead, so that it comes before the tables."""

    def show(self, console: "Console") -> None:
        from rich.text import Text

        # Only a terminal gets line breaks, so that a sentence in a file or a pipe is one line.
        unbroken = not console.is_terminal
        console.print(Text(printable(self.headline), style="bold"), soft_wrap=unbroken)
        if self.next_line:
            console.print(Text(printable(self.next_line)), soft_wrap=unbroken)
        for table in self.tables:
            console.print()
            table.show(console)
        if self.notes:
            console.print()
        for note in self.notes:
            console.print(Text(printable(note)), soft_wrap=unbroken)

    def to_text(self) -> str:
        from rich.console import Console

        buffer = io.StringIO()
        self.show(Console(file=buffer, width=110, color_system=None, force_jupyter=False))
        return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())

    def to_html(self) -> str:
        tables = "".join(table.to_html() for table in self.tables)
        notes = "".join(f"<p>{_html_prose(note)}</p>" for note in self.notes)
        headline = f"<p><strong>{_html_prose(self.headline)}</strong></p>"
        headline += f"<p>{_html_prose(self.next_line)}</p>" if self.next_line else ""
        # The classes stop a notebook from typesetting a name that has dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{headline}{tables}{notes}</div>'


def _html_text(text: str) -> str:
    return html.escape(printable(text)).replace("\n", "<br>")


def _html_prose(text: str) -> str:
    """With commands as code, and the paper's subscripts lowered."""
    pieces = _CODE.split(_html_text(text))
    return "".join(
        f"<code>{piece}</code>" if index % 2 else _SUBSCRIPTED.sub(r"\1<sub>\2</sub>", piece)
        for index, piece in enumerate(pieces)
    )


def _html_cell(cell: Cell) -> str:
    text = cell_text(cell)
    if not isinstance(cell, float) or text == "-":
        return _html_text(text)
    mantissa, _, exponent = text.partition("e")
    return (f"{mantissa}&nbsp;×&nbsp;10<sup>{int(exponent)}</sup>" if exponent else text).replace("-", "−")


def _latex_label(label: str) -> str:
    """A heading is text, but for what stands between dollar signs, as in Matplotlib."""
    pieces = _MATHEMATICS.split(str(label))
    return "".join(piece if index % 2 else latex_text(piece) for index, piece in enumerate(pieces))


def _latex_cell(cell: Cell, digits: int) -> str:
    if not isinstance(cell, float):
        return latex_text(cell_text(cell))
    text = number(cell, digits)
    if "e+" in text and abs(cell) < 1e4:  # 3712 to two digits is 3700, with no power of ten
        text = f"{float(text):g}"
    mantissa, _, exponent = text.replace("∞", r"\infty").partition("e")
    return rf"${mantissa} \times 10^{{{int(exponent)}}}$" if exponent else f"${mantissa}$"
