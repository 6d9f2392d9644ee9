"""Proofs on a table verify, whichever release made them. Never edit or rebuild the files in formats/tables/."""

import json
import shutil
from pathlib import Path

import pytest

import gametools as gt

FOLDER = Path(__file__).parents[1] / "formats" / "tables"


@pytest.mark.filterwarnings("ignore:.*is read as a label of its own")
@pytest.mark.parametrize("name", ["suspects", "cyrillic", "files"])
def test_the_first_releases_proofs_verify(name):
    found = gt.verify(FOLDER / f"{name}.json")
    assert (found.valid, found.verdict, found.failures) == (True, "certified", ())


def test_a_proof_about_merged_classes_verifies_and_says_so():
    with pytest.warns(gt.GametoolsWarning, match="'diagnosis' spells a number in two ways"):
        assert gt.verify(FOLDER / "classes.json").valid


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(FOLDER, tmp_path / "tables"))


def test_a_proof_cannot_choose_its_features_through_its_data(folder):
    clients = {"model": "ridge", "data": str(folder / "cyrillic.csv"), "target": "days", "client_column": "site"}
    scenario = gt.load({"clients": {**clients, "features": []}, "protocol": {"rounds": 2, "step_size": 0.1}})
    gt.check(scenario, proof=folder / "new.json")
    proof = json.loads((folder / "new.json").read_text("utf-8"))
    proof["scenario"]["clients"]["encoding"] = "windows-1251"
    del proof["scenario"]["clients"]["features"]
    for data in proof["data"], {"rows": 6, "dropped": 0, "features": ["intercept"]}:
        (folder / "forged.json").write_text(json.dumps({**proof, "data": data}))
        assert not gt.verify(folder / "forged.json").valid


def test_a_new_proof_holds_no_label_and_verifies_whatever_is_guessed_later(folder, monkeypatch):
    rows = "".join(f"{site},{label},1\n" for site in ("Москва", "Казань") for label in ("gout", "lupus"))
    (folder / "new.csv").write_bytes(f"site,disease,target\n{rows}".encode("cp1251"))
    clients = {"model": "ridge", "data": str(folder / "new.csv"), "client_column": "site", "l2": 1}
    scenario = gt.load({"clients": clients, "protocol": {"rounds": 2, "step_size": 0.1}})
    result = gt.check(scenario, proof=folder / "new.json")
    assert result.data.features == ("disease=gout", "disease=lupus", "intercept")
    for text in (folder / "new.json").read_text("utf-8"), result.to_json(), result.to_latex(), repr(result):
        assert "lupus" not in text
    assert result.to_dict()["data"] == result.data.saved()
    monkeypatch.setattr("chardet.detect", lambda *_, **__: {"encoding": "windows-1250"})
    assert gt.verify(folder / "new.json").valid
