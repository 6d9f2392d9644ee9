"""Bad input is exit 2 and a message that names the cause; never a traceback or a verdict."""

import math
import re
import warnings

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import gametools as gt
from gametools.files.examples import find_scenario
from gametools.game.scenario import SECTIONS


@pytest.mark.parametrize(
    ("assignments", "fragments"),
    [
        (["clients.optimum=1"], ["clients.optimum", "Did you mean 'optima'"]),
        (["payments.constant=1"], ["payments", "Did you mean 'payment'"]),
        (["rounds=3"], ["rounds", "Did you mean protocol.rounds"]),
        (["clients.model=quadratc"], ["clients.model", "'quadratic'"]),
        (["clients.optima=[1]"], ["clients.optima", "at least two"]),
        (["clients.optima=[1, nan]"], ["clients.optima", "NaN"]),
        (["clients.optima=[[1, 2], [1]]"], ["clients.optima", "equally long"]),
        (["clients.optima=[1, true]"], ["clients.optima", "number"]),
        (["clients.optima=[1, 1e200]"], ["clients.optima", "overflow"]),
        (["clients.optima="], ["clients.optima is missing"]),
        (["clients.noise_std=[1, 2]"], ["clients.noise_std", "2 entries", "one per client (5)"]),
        (["clients.noise_std=1e-170"], ["clients.noise_std", "underflow"]),
        (["clients.noise_std=-1"], ["clients.noise_std", "at least 0"]),
        (["clients.curvature=[1, 2]"], ["clients.curvature", "5 clients"]),
        (["clients.curvature=-1"], ["clients.curvature", "positive semidefinite"]),
        (["clients.optima=[[0, 0], [1, 1]]", "clients.curvature=[1, [[1, 2], [2, 1]]]"], ["semidefinite for client 1"]),
        (["clients.optima=[[0, 0], [1, 1]]", "clients.curvature=[1, [[2, 1], [0, 2]]]"], ["not symmetric"]),
        (["clients.reward_weights=[[1]]"], ["clients.reward_weights", "5 clients"]),
        (["clients.l2=1"], ["clients.l2", "does not apply"]),
        (["clients.model=mean", "clients.curvature="], ["[protocol]", "Remove"]),
        (["protocol="], ["[protocol] table is missing"]),
        (["protocol.rounds=0"], ["protocol.rounds", "1"]),
        (["protocol.rounds=2.5"], ["protocol.rounds", "integer"]),
        (["protocol.rounds=1000000000000"], ["protocol.rounds", "100000"]),
        (["protocol.step_size=[0.1, 0.1]"], ["protocol.step_size", "one per round (50)"]),
        (["protocol.step_size=0"], ["protocol.step_size", "positive"]),
        (["protocol.step_size=2.5"], ["diverges", "protocol.step_size", "under 2"]),
        (["protocol.step_size=1e60"], ["diverges", "protocol.step_size"]),
        (["protocol.step_size=theorem9", "clients.curvature=0"], ["theorem9", "strongly convex"]),
        (["protocol.start=[1, 2]"], ["protocol.start", "coordinate"]),
        (["protocol.domain={low=0, high=1}"], ["protocol.start", "outside"]),
        (["protocol.domain={low=0}"], ["protocol.domain", "radius"]),
        (["payment.constant=1e999"], ["payment.constant", "float64"]),
        (["payment.constant=1e308"], ["payment.constant", "float64"]),
        (["payment.constant=0,01"], ["payment.constant", "as in 0.01"]),
        (["clients={data = 'sklearn:iris'}"], ["clients.model is missing"]),
        (["payment.constant=-1"], ["payment.constant", "at least 0"]),
        (["payment.constant=theorem6"], ["payment.epsilon is missing"]),
        (["payment.constant=theorem6", "payment.epsilon=0.1", "protocol.rounds=4000"], ["payment.constant", "float64"]),
        (["payment.rule=mine.py:rule"], ["payment.rule", "--allow-plugins"]),
        (["deviation.scalings=[2, 3]"], ["deviation.scalings", "truthful scaling 1"]),
        (["deviation.scalings=a>1"], ["deviation.scalings", "a>=1"]),
        (["epsilon=nan"], ["epsilon", "NaN"]),
        (["format='1'"], ["format", "without quotes"]),
        (["format=2"], ["format", "upgrade"]),
        (["epsilon.x=1"], ["not a table"]),
        (["epsilon"], ["SECTION.KEY=VALUE"]),
    ],
)
def test_bad_keys(cli, assignments, fragments):
    outcome = cli("check", "game-a", "--json", *(word for each in assignments for word in ("--set", each)))
    assert (outcome.code, outcome.out) == (2, "")
    assert [fragment for fragment in fragments if fragment not in outcome.err] == []


@pytest.mark.parametrize(
    ("content", "fragment"),
    [
        (b"[clients\n", "line 1"),
        (b"", "[clients] table is missing"),
        (b"clients = 3", "must be a table"),
        (b"\x81\xff\x90", "not text"),
        (b"x = " + b"[" * 5000, "too deeply"),
        (b"epsilon = " + b"9" * 5000, "not valid TOML"),
        ("[clients]\nmodel = “mean”".encode(), "curly quotes"),
        ("epsilon =\u00a00.1".encode(), "invisible"),
        (rb'clients.data = "C:\Users\me.csv"', "Windows path"),
        (b'clients.model = "MEAN"', "Did you mean 'mean'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files(cli, tmp_path, content, fragment):
    (tmp_path / "bad.toml").write_bytes(content)
    outcome = cli("check", tmp_path / "bad.toml")
    assert (outcome.code, outcome.out) == (2, "")
    assert fragment in outcome.err


@pytest.mark.parametrize(
    ("arguments", "fragment"),
    [
        (["check", "nowhere.toml"], "nowhere.toml"),
        (["check", "gamea"], "Did you mean 'game-"),
        (["check", "."], "Cannot read"),
        (["check", "game-a", "--client", "5"], "from 0 to 4"),
        (["check", "game-a", "--client", "-1"], "from 0 to 4"),
        (["check", "diabetes", "--client", "under 53"], "'under 35'"),
        (["check", "game-a", "--engine", "exact", "--set", "protocol.aggregator=median"], "protocol.aggregator"),
        (["check", "game-a", "--engine", "simulation", "--rigorous"], "exact engine"),
        (["evaluate", "x2", "--scalings", "1,2,3"], "one per round (2)"),
        (["evaluate", "x2", "--scalings", "two"], "not a number"),
        (["evaluate", "x2", "--scalings", "nan"], "NaN"),
        (["evaluate", "x2", "--scalings", "1e200"], "float64"),
        (["evaluate", "x2", "--witness", "nowhere.json"], "nowhere.json"),
        (["evaluate", "x2", "--witness", "a.json", "--scalings", "2"], "not both"),
        (["examples", "game"], "Did you mean"),
    ],
)
def test_bad_arguments(cli, arguments, fragment):
    outcome = cli(*arguments)
    assert (outcome.code, outcome.out) == (2, "")
    assert fragment in outcome.err


def test_slightly_unstable_training_is_checked_with_a_warning():
    with pytest.warns(gt.GametoolsWarning, match="unstable"):
        assert gt.check(gt.load("x2", overrides={"protocol.step_size": 2.5})).verdict == "violated"


def test_a_game_past_the_limits_is_refused():
    wide = gt.Scenario({"optima": [[0.0] * 5000] * 2}, {"rounds": 100_000, "step_size": 0.1})
    with pytest.raises(gt.InputError, match="past the limit"):
        gt.check(wide)


KEYS = [
    "epsilon",
    "format",
    *SECTIONS,
    *(f"{name}.{key}" for name, kind in SECTIONS.items() for key in kind.model_fields),
]
WORDS = ["mean", "ridge", "softmax", "theorem6", "theorem9", "contraction", "none", "any", "constant", "inf", "\0", ""]
LEAVES = st.booleans() | st.integers(-2, 6) | st.floats() | st.just(10**400) | st.sampled_from(WORDS) | st.dates()
VALUES = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["low", "high", "radius", "self"]), inner)
    ),
    max_leaves=6,
)


def outcome_of(action):
    """The action's result, or the input error that it raises."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", gt.GametoolsWarning)
        try:
            return action()
        except gt.InputError as error:
            return error


@settings(max_examples=600)
@given(st.sampled_from(["x2", "proposition-3", "diabetes"]), st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=2))
def test_any_keys_give_a_scenario_or_an_error_that_names_a_key(name, overrides):
    outcome = outcome_of(lambda: gt.load(name, overrides=overrides))
    if isinstance(outcome, gt.InputError):
        assert any(word in str(outcome) for word in ("epsilon", "format", *SECTIONS))
    else:
        assert outcome.to_dict()["format"] == 1


MAGNITUDES = st.sampled_from([0, 1e-160, 1e-70, 1e-9, 1, 1e9, 1e70, 1e300])


@settings(max_examples=200)
@given(
    st.tuples(*[MAGNITUDES] * 6),
    st.sampled_from(["a>=1", "|a|>=1", [0, 2]]),
    st.sampled_from(["per-round", "constant"]),
)
def test_extreme_numbers_give_finite_results_or_an_error_about_their_size(sizes, scalings, schedule):
    optimum, curvature, noise_std, step, start, constant = sizes
    clients = {"optima": [-optimum, 1], "curvature": [curvature, 1], "noise_std": noise_std}
    protocol, deviation = {"rounds": 2, "step_size": step, "start": start}, {"scalings": scalings, "schedule": schedule}
    outcome = outcome_of(lambda: gt.check(gt.Scenario(clients, protocol, {"constant": constant}, deviation)))
    if isinstance(outcome, gt.InputError):
        assert re.search("overflow|underflow|float64|diverges|step_size.*positive", str(outcome))
    else:
        result = outcome.to_dict()
        keys = "gain", "truthful_utility", "max_distortion"
        numbers = [result["tolerance"], *(each[key] for each in result["clients"] for key in keys)]
        assert all(isinstance(number, float) and math.isfinite(number) for number in numbers)


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 400), st.integers(0, 20), st.binary(max_size=8))
def test_any_damaged_file_gives_a_scenario_or_an_error_that_says_where(tmp_path, position, length, patch):
    content = find_scenario("game-a").read_bytes()
    (tmp_path / "damaged.toml").write_bytes(content[:position] + patch + content[position + length :])
    outcome = outcome_of(lambda: gt.load(tmp_path / "damaged.toml"))
    if isinstance(outcome, gt.InputError):
        assert any(word in str(outcome) for word in ("damaged.toml", "Unknown", "epsilon", *SECTIONS))
    else:
        assert outcome.game.clients >= 2
