"""A proof is judged by its fields, so it outlives a new wording or a tighter bound."""

import json

import pytest

import gametools as gt
from tests.games import base_game


@pytest.fixture
def saved(tmp_path):
    """A scenario's proof as JSON, and a function that verifies it with some keys changed."""

    def save(scenario):
        path = tmp_path / "proof.json"
        gt.check(scenario, proof=path)
        content = json.loads(path.read_text())

        def verify(**changes):
            path.write_text(json.dumps(content | changes))
            return gt.verify(path)

        return content, verify

    return save


def test_where_clients_tie_a_proof_may_name_either(saved):
    mirrored = gt.Scenario({"optima": [1, -1]}, {"rounds": 2, "step_size": 0.5}, {"constant": 0.001})
    content, verify = saved(mirrored.replace({"deviation.scalings": "a>=1"}))
    other = 1 - content["worst_client"]
    assert verify(worst_client=other, worst_members=[other], worst_gain=content["clients"][other]["gain"]).valid


def test_a_reworded_summary_is_valid_and_the_true_one_is_printed(saved):
    content, verify = saved(gt.load("x1"))
    for summary in "violated: somebody lies.", "All is well.":
        found = verify(summary=summary)
        assert found.valid
        assert found.report().headline.endswith(content["summary"])
        assert summary not in repr(found)
        assert "worded otherwise" in repr(found)
    assert not verify(summary="certified: all is well.").valid


def test_a_file_may_claim_less_than_its_multipliers_now_prove(saved):
    content, verify = saved(base_game({"deviation.messages": "any", "epsilon": 9}))
    clients, worst = content["clients"], content["worst_client"]
    assert content["verdict"] == "certified"

    def loosened(client, bound):
        return [each | {"upper_bound": bound} if each["client"] == client else each for each in clients]

    assert verify(clients=loosened(worst, 1.005 * clients[worst]["upper_bound"])).valid
    other = (worst + 1) % 3
    as_worst = {"worst_client": other, "worst_members": [other], "worst_gain": clients[other]["gain"]}
    assert verify(clients=loosened(other, 9), **as_worst).valid
    weaker = {"verdict": "no-violation-found", "summary": "Nothing was found."}
    found = verify(clients=loosened(worst, 9.1), **weaker)
    assert (found.valid, found.verdict) == (True, "certified")
    assert not verify(**weaker).valid
