"""Every form of a result shows whom its verdict rests on."""

import pytest

import gametools as gt
from tests.games import base_game

PAIRS = {"deviation.messages": "any", "deviation.coalition": 2, "epsilon": 1.9}


def test_exports_show_a_coalition_that_alone_violates(tmp_path):
    found = gt.check(base_game(PAIRS), proof=tmp_path / "proof.json")
    assert max(each.gain for each in found.clients) < found.epsilon < found.worst_gain
    for exported in found, gt.verify(tmp_path / "proof.json"):
        assert exported.to_frame().gain.max() == pytest.approx(found.worst_gain)
        assert f"{found.worst.label} & ${found.worst_gain:.4g}$" in exported.to_latex()
    frame = found.to_frame()
    assert list(frame.members) == [(0,), (1,), (2,), (0, 1), (0, 2), (1, 2)]
    assert frame.name[3] == "0 + 1"


@pytest.mark.parametrize("epsilon", [0, 100])
def test_a_verdict_about_one_client_says_so_everywhere(tmp_path, epsilon):
    found = gt.check(base_game({"deviation.messages": "any", "epsilon": epsilon}), 2, proof=tmp_path / "proof.json")
    for each in found, gt.verify(tmp_path / "proof.json"):
        assert each.to_dict()["only_client"] == 2
        assert "Only client 2 was checked" in each.report().headline
        assert "only client 2 checked" in each.to_latex()
    assert list(found.to_frame().only_client) == [2]
    title = gt.plots.plot_check(found).get_legend().get_title().get_text()
    assert "only client 2 checked" in title
    assert ("any message" in title) == (found.verdict == "certified")


def test_each_client_has_what_it_gets_by_training_alone():
    """Client 0 halves its distance of 1 twice, and gathers the noise's variance: 1/16 + 1/16 + 1/4."""
    found = gt.check(base_game(PAIRS))
    assert found.to_dict()["clients"][0]["alone_utility"] == pytest.approx(-(3 / 8) / 2)
    assert gt.check(base_game(), 1).clients[0].alone_utility == found.clients[1].alone_utility
    assert found.coalitions[0].alone_utility is None
