import json
import math
import tomllib
from pathlib import Path

import numpy as np
import pytest

import gametools as gt

SCENARIO = """# Three sites.
epsilon = 0.05  # tolerated

[clients]
model = "ridge"
data = "tables/rows.csv"  # from the registry
target = "y"
client_column = "site"

[protocol]
rounds = 1
step_size = 0.5

[payment]
constant = 0.0001

[deviation]
scalings = "a >= 1"
"""


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tables").mkdir()
    Path("tables/rows.csv").write_text("x,y,site\n1,3,a\n2,4,a\n1,0,b\n3,1,b\n2,-1,c\n4,0,c\n")
    Path("game.toml").write_text(SCENARIO)


def tables_of(path):
    return tomllib.loads(Path(path).read_text("utf-8"))


def test_only_the_payment_changes_and_comments_stay(cli):
    outcome = cli("repair", "game.toml", "--out", "mended.toml", "--set", "epsilon=0.04", "--json")
    result, before, after = json.loads(outcome.out), tables_of("game.toml"), tables_of("mended.toml")
    assert (outcome.code, result["written"]) == (0, ["mended.toml"])
    assert after == {**before, "epsilon": 0.04, "payment": result["payment"]}
    assert all(each in Path("mended.toml").read_text() for each in ("# Three sites.", "# tolerated", "# from the reg"))
    assert cli("check", "mended.toml").code == 0


@pytest.mark.parametrize(
    "text",
    [
        'clients = { model = "mean", optima = [3, 0] }\npayment = { constant = 0.001 }\n',
        'payment.constant = "theorem6"\nclients.model = "mean"\npayment.epsilon = 1\nclients.optima = [3, 0]',
        '\ufeff[clients]\r\nmodel = "mean"\r\noptima = [3, 0]',
    ],
)
def test_any_layout_of_toml_takes_its_changes(text):
    Path("odd.toml").write_text(text, "utf-8")
    overrides = {"epsilon": 0.5, "deviation.scalings": [1, math.inf], "clients.noise_std": np.int64(1)}
    result = gt.repair("odd.toml", out="mended.toml", overrides=overrides)
    assert gt.load("mended.toml").to_dict() == result.repaired.to_dict()


@pytest.mark.parametrize("source", [lambda: "game.toml", lambda: gt.load("game.toml")])
def test_a_table_is_still_found_from_another_folder(source):
    gt.repair(source(), out="deep/down/mended.toml")
    assert tables_of("deep/down/mended.toml")["clients"]["data"] == "../../tables/rows.csv"
    assert gt.check(gt.load("deep/down/mended.toml")).verdict == "certified"


def test_a_plug_in_is_still_found_from_another_folder():
    Path("mine.py").write_text("def middle(messages):\n    return messages.mean(axis=-2)\n")
    overrides = {"protocol.aggregator": "mine.py:middle", "epsilon": 100, "deviation.scalings": [1, 1]}
    gt.repair("game.toml", out="down/mended.toml", overrides=overrides, allow_plugins=True)
    assert gt.load("down/mended.toml", allow_plugins=True).to_dict()["protocol"]["aggregator"] == "../mine.py:middle"


@pytest.mark.parametrize("is_taken", [False, True])
def test_a_bundled_table_is_copied_unless_its_name_is_taken(is_taken):
    if is_taken:
        Path("diabetes.csv").write_text("mine")
    result = gt.repair("diabetes", out="mended.toml", overrides={"protocol.rounds": 1})
    assert result.written == ("mended.toml", "diabetes.csv")[: 2 - is_taken]
    assert (Path("diabetes.csv").read_text() == "mine") == is_taken
    assert gt.check(gt.load("mended.toml")).data.rows == 442


@pytest.mark.parametrize("out", ["game.toml", "tables/rows.csv", "tables", "game.toml/mended.toml"])
def test_no_file_of_the_user_is_replaced(out):
    with pytest.raises(gt.InputError, match="another path"):
        gt.repair(gt.load("game.toml"), out=out)
    assert Path("game.toml").read_text() == SCENARIO


def test_an_earlier_repair_is_replaced_but_not_by_a_failure():
    gt.repair("game.toml", out="mended.toml", overrides={"epsilon": 1})
    gt.repair("game.toml", out="mended.toml")
    assert gt.repair("x1", out="mended.toml").written == ()
    assert tables_of("mended.toml")["epsilon"] == 0.05
    with pytest.raises(gt.InputError, match="this command reads"):
        gt.repair("mended.toml", out="mended.toml")


def test_a_repair_of_a_repair_has_one_heading_and_can_be_made_again():
    gt.repair("game.toml", out="first.toml", overrides={"epsilon": 100})
    for _ in range(2):
        gt.repair("first.toml", out="second.toml")
    assert Path("second.toml").read_text().count("gametools repair`") == 1


def test_a_table_in_memory_cannot_be_named():
    scenario = gt.load("game.toml", overrides={"clients.data": gt.read_table("tables/rows.csv")})
    with pytest.raises(gt.InputError, match=r"clients\.data .* Python object"):
        gt.repair(scenario, out="mended.toml")
