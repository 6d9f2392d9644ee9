"""Saved proofs and results, which are never edited or rebuilt. 0.2.0 made added-noise.json, and 89d98c1 the rest."""

import json
from pathlib import Path
from typing import get_args

import pytest

import gametools as gt
from gametools.proofs.verifier import AnyProof

PROOFS, RESULTS = (sorted((Path(__file__).parent / name).glob("*.json")) for name in ("proofs", "results"))


def content_of(path):
    return json.loads(path.read_text("utf-8"))


@pytest.mark.parametrize("path", PROOFS, ids=lambda path: path.stem)
def test_a_proof_verifies(path):
    found, saved = gt.verify(path), content_of(path)
    assert (found.failures, found.verdict, found.only_client) == ((), saved["verdict"], saved["only_client"])


def test_there_is_a_proof_of_every_kind():
    entries = [entry for saved in map(content_of, PROOFS) for entry in saved["clients"] + saved["coalitions"]]
    kinds = {entry["multipliers"]["kind"] for entry in entries if entry["multipliers"]}
    assert kinds == {proof.kind for proof in get_args(get_args(AnyProof)[0])}


@pytest.mark.parametrize("path", RESULTS, ids=lambda path: path.stem)
def test_a_results_scenario_is_the_same_game(path):
    saved = content_of(path)["scenario"]
    now = gt.load(saved).to_dict()
    assert all(keys.items() <= now[table].items() for table, keys in saved.items() if isinstance(keys, dict))


def test_a_saved_coalition_replays():
    path = Path(__file__).parent / "results" / "check.json"
    saved = content_of(path)
    gain = gt.evaluate(gt.load(saved["scenario"]), witness=path).gain
    assert gain == pytest.approx(max(each["gain"] for each in saved["coalitions"]))


def test_a_proof_from_before_fedavgm_says_which_protocol_it_is_about(tmp_path):
    path = Path(__file__).parent / "proofs" / "momentum-on-deltas.json"
    saved = content_of(path)
    assert "not FedAvgM" in gt.verify(path).notes[0]
    now = gt.check(gt.load(saved["scenario"]), proof=tmp_path / "proof.json")
    assert now.worst_gain != pytest.approx(max(each["gain"] for each in saved["clients"]), rel=0.01)
    found = gt.verify(tmp_path / "proof.json", rigorous=True)
    assert (found.failures, "is about FedAvgM" in found.notes[0]) == ((), True)
