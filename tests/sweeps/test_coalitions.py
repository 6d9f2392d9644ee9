import pytest

import gametools as gt
from gametools.plots.sweep import lay_out
from tests.checking.games import base_game


def test_rows_the_table_and_the_plot_cover_coalitions(tmp_path):
    scenario, vary = base_game(deviation__messages="any"), {"deviation.coalition": [1, 2]}
    pairs = gt.check(scenario.replace({"deviation.coalition": 2}))
    gt.sweep(scenario, vary, out=tmp_path / "rows.csv")
    result = gt.sweep(scenario, vary, out=tmp_path / "rows.csv")
    assert result.resumed == 2
    assert [row["coalitions_checked"] for row in result.worst_rows] == [None, 3]
    assert result.worst_rows[1]["coalition_gain"] == pytest.approx(pairs.worst.gain)
    assert result.table().rows[1][2:] == (pairs.worst.label, *[pytest.approx(pairs.worst.gain)] * 2)
    alone = max(each.gain for each in pairs.clients)
    assert [point.gain for point in lay_out(result, None).points] == pytest.approx([alone, pairs.worst.gain])


def test_one_clients_point_shows_although_a_partner_leads_its_coalition():
    result = gt.sweep(base_game(deviation__messages="any"), {"deviation.coalition": [2]}, client=2)
    assert [(row["client"], row["coalitions_checked"]) for row in result.worst_rows] == [(2, 2)]


@pytest.mark.parametrize(
    ("key", "values", "gains"),
    [
        ("deviation.messages", ["biased", "any"], [0.254860, 0.770272]),
        ("payment.rule", ["distance", "score"], [0.840784, 1 / 9]),
        ("payment.formula", ["norm2(m - previous)", "2*norm2(m) - dot(m, others)"], [1.535128, 2.352558]),
        ("protocol.weights", [[2, 1, 1], [1, 1, 1]], [0.591881, 0.770272]),
        ("protocol.participation", [2, 3], [0.465082, 0.770272]),
        ("protocol.momentum", [0.5], [0.695750]),
        ("prior.optima_std", [1], [0.779380]),
    ],
)
def test_a_mechanisms_keys_can_be_varied(key, values, gains):
    result = gt.sweep(base_game(deviation__messages="any"), {key: values}, client=0)
    assert [row["gain"] for row in result.rows] == pytest.approx(gains, abs=1e-6)
