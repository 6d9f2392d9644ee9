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


ASKING = """
import functools

def required(messages, previous):
    return messages.mean(-2) + previous / 2

def optional(messages, *, previous=None):
    return messages.mean(-2) if previous is None else required(messages, previous)

@functools.wraps(required)
def decorated(*arguments, **keywords):
    return required(*arguments, **keywords)

class Instance:
    def __call__(self, messages, previous):
        return required(messages, previous)
"""


@pytest.mark.parametrize("name", ["required", "optional", "decorated", "Instance"])
def test_a_plugin_in_a_file_gets_the_keywords_that_it_names(name, tmp_path):
    (tmp_path / "ASKING.PY").write_text(ASKING)
    game = gt.load({"clients": {"optima": [1, -2]}, "protocol": {"rounds": 4, "step_size": 0.3}})
    own = gt.load(game, overrides={"protocol.aggregator": f"{tmp_path}/ASKING.PY:{name}"}, allow_plugins=True)
    with_momentum = game.replace({"protocol.momentum": 0.5})
    assert gt.evaluate(own, 0, 2).gain == pytest.approx(gt.evaluate(with_momentum, 0, 2).gain)
