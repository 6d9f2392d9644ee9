import tomllib
from fractions import Fraction

import pytest
import sympy

import gametools as gt
from gametools.one_round.commands.check import check
from tests.one_round.known_games import ANSWERS, FOLDER, known, source

TEXTBOOK = tomllib.loads(FOLDER.with_name("textbook.toml").read_text())


def having(command):
    return pytest.mark.parametrize("name", [name for name in ANSWERS if command in ANSWERS[name]])


@having("check")
def test_check_gives_each_answer_and_its_witness_replays(name):
    result = gt.check(game := known(name))
    assert result.claims.keys() == ANSWERS[name]["check"].keys()
    for claim, answer in ANSWERS[name]["check"].items():
        found = result.claims[claim]
        assert found.verdict == answer["verdict"]
        if answer.get("unbounded"):
            assert found.upper_bound is None
            assert found.gain >= 1e12
        else:
            assert answer["gain"] - 1e-9 <= found.gain <= answer["gain"] <= found.upper_bound <= found.gain + 1e-9
        if (answer.get("gain_exact") or "x").replace("/", "").isdigit():
            assert found.upper_bound_exact == Fraction(answer["gain_exact"])
            assert (found.gain_exact == found.upper_bound_exact) == answer.get("attained", True)
        assert (found.witness is None) == (answer["gain"] == 0)
        if found.witness and found.method != "integration and Z3":
            assert gt.evaluate(game, witness=found.witness).gain_exact == found.gain_exact


@pytest.mark.parametrize("name", TEXTBOOK)
def test_a_textbook_mechanism_has_its_closed_forms(name):
    gains = {claim: float(sympy.S(text)) for claim, text in TEXTBOOK[name]["gains"].items()}
    result = check(gt.load(tomllib.loads(TEXTBOOK[name]["file"]) | {"claims": list(gains)}), ())
    for claim, gain in gains.items():
        found = result.claims[claim]
        assert found.verdict == ("violated" if gain else "certified")
        assert gain - 1e-9 <= found.gain <= gain <= found.upper_bound <= gain + 1e-9


@having("calibrate")
def test_calibrate_gives_the_least_constant(cli, name):
    outcome, answers = cli("calibrate", source(name), "--json"), ANSWERS[name]
    assert (outcome.json["constant"], outcome.json["constant_exact"]) == (
        answers["calibrate"],
        answers.get("calibrate_exact"),
    )
    assert (outcome.json["verdict"], outcome.code) == (("certified", 0) if answers["calibrate"] else ("impossible", 1))


@having("repair")
def test_repair_gives_the_revenue_and_writes_only_a_game_that_passes(cli, tmp_path, name):
    outcome, answer = (
        cli("repair", source(name), "--json", "--out", out := tmp_path / "new.toml"),
        ANSWERS[name]["repair"],
    )
    assert {key: outcome.json[key] for key in answer} == answer
    assert outcome.json["revenue_bound"] == answer["revenue"]
    assert out.exists() == (answer["verdict"] == "certified") == (outcome.code == 0)
    assert not out.exists() or cli("check", out).code == 0


@having("equilibrium")
def test_equilibrium_gives_the_welfare_beside_the_best(cli, name):
    outcome, answer = cli("equilibrium", source(name), "--json"), ANSWERS[name]["equilibrium"]
    assert {key: outcome.json[key] for key in answer} == answer
    assert (outcome.code, outcome.json["regret_bound"]) == (0, 0)
