import pytest

import gametools as gt

RULE = "def rule(m):\n    q = (m**2).sum(-1)\n    return q - q.mean(-1, keepdims=True)\n"
SCENARIO = """
clients.optima = [1, -1]
protocol = {rounds = 1, step_size = 0.5}
payment = {rule = "rule.py:rule", constant = 0.01}
"""


def test_a_proof_in_another_folder_finds_its_plugin_and_runs_it_only_if_allowed(tmp_path):
    (tmp_path / "rule.py").write_text(RULE)
    (tmp_path / "game.toml").write_text(SCENARIO)
    proof = tmp_path / "out" / "proof.json"
    gt.check(gt.load(tmp_path / "game.toml", allow_plugins=True), proof=proof)
    assert gt.verify(proof, allow_plugins=True).valid
    with pytest.raises(gt.InputError, match="allow"):
        gt.verify(proof)
