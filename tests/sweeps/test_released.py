"""Sweeps that version 0.1.0 began. Never rebuild the files in ``released/``."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import gametools as gt
from tests.sweeps.support import own_scenario, records

FOLDER = Path(__file__).parent / "released"
SWEEPS = {
    "bundled-table": lambda _: (gt.load("diabetes"), {"payment.constant": [0.01]}),
    "own-table": lambda folder: (own_scenario(folder), {"clients.data": ["table.csv"], "epsilon": [1]}),
    "sampled": lambda folder: (own_scenario(folder), {"clients.batch_size": [1]}),
    "resolved": lambda _: (gt.load(gt.load("game-a").to_dict()), {"protocol.rounds": [3]}),
    "unbounded": lambda _: (gt.load("proposition-3"), {"clients.reward_weights": [[[0, -1, 0], [0, 1, 0], [0, 0, 1]]]}),
}


@pytest.mark.parametrize("name", SWEEPS)
def test_a_released_sweep_resumes_with_its_values(name, tmp_path):
    out = shutil.copy(FOLDER / f"{name}.csv", tmp_path)
    before = records(out)
    for _ in "without checksums", "with them":
        assert gt.sweep(*SWEEPS[name](tmp_path), out=out).resumed == 1
    assert [{key: row[key] for key in before[0]} for row in records(out)] == before


@pytest.mark.parametrize(("only", "form"), [(None, "%.15g"), (None, "%.2f"), ("gain", "%.6f")])
def test_rounded_values_without_checksums_are_computed_again(only, form, tmp_path):
    out, sweep = tmp_path / "rows.csv", SWEEPS["bundled-table"](tmp_path)
    frame = pd.DataFrame(records(FOLDER / "bundled-table.csv"))
    for name in [only] if only else frame:
        frame[name] = [form % float(cell) if "." in cell else cell for cell in frame[name]]
    frame.to_csv(out, index=False)
    with pytest.warns(gt.GametoolsWarning, match="spreadsheet may have rounded"):
        result = gt.sweep(*sweep, out=out)
    assert (result.resumed, result.rows) == (0, gt.sweep(*sweep).rows)
