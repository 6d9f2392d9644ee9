import json
from pathlib import Path

from gametools.latex.displays import read_document
from gametools.latex.document import steps_in

HERE = Path(__file__).parent
CORPUS = json.loads((HERE / "corpus.json").read_text("utf-8"))["cases"]
VECTORS = r"x, y, z, x_i, x_t \in \mathbb{R}^d"


def posed(step, *givens):
    """The problems of the one step in the text."""
    (unposed,) = steps_in(read_document(step), givens)
    return unposed.problems()
