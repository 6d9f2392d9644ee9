"""The example notebook, run as a kernel would run it, and results as a notebook shows them."""

import ast
import json
from pathlib import Path

from gametools.base.report import Report, Table

NOTEBOOK = Path(__file__).parents[1] / "docs" / "example.ipynb"


def test_every_cell_of_the_example_runs_and_shows_its_last_value(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace, values = {}, []
    for cell in json.loads(NOTEBOOK.read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            *statements, last = ast.parse("".join(cell["source"])).body
            exec(compile(ast.Module(statements, []), NOTEBOOK.name, "exec"), namespace)
            values.append(eval(compile(ast.Expression(last.value), NOTEBOOK.name, "eval"), namespace))
    _, checked, replayed, calibration, steps, proof, *figures = values
    verdicts = [each.verdict for each in (checked, calibration, *steps.steps, proof)]
    assert verdicts == ["violated", "certified", "proved", "refuted", "proved"]
    assert all("<table>" in each._repr_html_() for each in (checked, replayed, calibration, steps))
    assert [figure._repr_png_()[1:4] for figure in figures] == [b"PNG"] * 2


def test_numbers_are_typeset_and_names_stay_text():
    table = Table(("client", "gain"), (("<b>1e-05", -1.5e-7), ("b", float("nan"))))
    shown = Report("ΣC_t is low: try `--set x_C_t=1e-05 <i>`.", (table,)).to_html()
    assert "ΣC<sub>t</sub> is low: try <code>--set x_C_t=1e-05 &lt;i&gt;</code>." in shown
    assert ">&lt;b&gt;1e-05</td><td>−1.5&nbsp;×&nbsp;10<sup>−7</sup></td>" in shown
    assert "<td>-</td>" in shown
