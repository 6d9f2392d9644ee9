"""What a referee would look for in a picture, as assertions."""

import itertools
import re
from pathlib import Path

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.legend import Legend
from matplotlib.text import Text

from gametools.plots.style import print_style

ROOT = Path(__file__).parents[2]
COMMITTED = ROOT / "figures"


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def line(ax, label):
    (found,) = (each for each in ax.lines if each.get_label() == label)
    return found


def assert_fit_to_print(figure):
    with print_style():
        FigureCanvasAgg(figure).draw()
        drawn = figure.get_tightbbox()
    width, height = figure.get_size_inches()
    assert width == 3.3 or (width == 6.8 and len(figure.axes) > 1)
    assert min(drawn.x0, drawn.y0, width - drawn.x1, height - drawn.y1) > -0.01, "something is cut off"
    assert min(text.get_fontsize() for text in figure.findobj(Text) if text.get_text()) >= 7
    legends = figure.findobj(Legend)
    assert legends
    for legend, ax in itertools.product(legends, figure.axes):
        for covered in ax, ax.yaxis.get_offset_text():
            assert not legend.get_window_extent().overlaps(covered.get_window_extent())


def assert_embeds_truetype(pdf):
    assert set(re.findall(rb"/Subtype /(Type[013]|CIDFontType\d)", pdf)) == {b"Type0", b"CIDFontType2"}
    assert pdf.count(b"/FontFile2") == pdf.count(b"/Type /FontDescriptor") > 0
    assert b"CreationDate" not in pdf
