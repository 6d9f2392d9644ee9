import pytest

import gametools as gt


def test_a_thorough_sweep_bounds_every_client_and_reuses_no_quick_row(tmp_path):
    scenario, vary = gt.load("game-a"), {"deviation.scalings": ["|a|>=1"]}
    quick = gt.sweep(scenario, vary, out=tmp_path / "quick.csv")
    assert None in [row["upper_bound"] for row in quick.rows]
    for row in gt.sweep(scenario, vary, thorough=True).rows:
        assert row["upper_bound"] == pytest.approx(row["gain"], rel=0.01, abs=1e-4)
    with pytest.raises(gt.InputError, match="the effort"):
        gt.sweep(scenario, vary, out=tmp_path / "quick.csv", thorough=True)
