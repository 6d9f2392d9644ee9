"""A true proof file verifies, and a false one never does, whatever was changed in it."""

import functools
import json
import operator
import shutil

import pytest

import gametools as gt
from tests.checking.exact.reference import quadratic
from tests.games import base_game

RISING, ANY, CONSTANT = (
    {"deviation.scalings": "a>=1"},
    {"deviation.messages": "any"},
    {"deviation.schedule": "constant"},
)
GAMES = {
    "certificate": lambda: base_game(RISING),
    "split": lambda: quadratic([1, 0, -1], rounds=6, noise_std=1, start=2, constant=0.01, scalings="|a|>=1"),
    "tethered": lambda: quadratic([1, 0, -1], rounds=3, noise_std=3, start=2, constant=0.003, scalings="|a|>=1"),
    "convex": lambda: gt.load("cancer", overrides={"payment.constant": 0.009}),
    "free-messages": lambda: base_game(ANY | {"deviation.coalition": 2, "protocol.participation": 2}),
    "priced-scalings": lambda: base_game(RISING | {"deviation.schedule": "adaptive", "epsilon": 0.5}),
    "floor": lambda: base_game({"payment.constant": 0, "deviation.messages": "biased"}),
    "no-influence": lambda: base_game({"deviation.scalings": [1, 1]}),
    "score-identity": lambda: base_game(ANY | {"payment.rule": "score"}),
    "polynomial": lambda: base_game(CONSTANT | {"payment.constant": 0.01}),
    "runaway": lambda: base_game(ANY | {"payment.rule": "distance", "deviation.coalition": 2}),
    "leading-term": lambda: base_game(CONSTANT | {"payment.formula": "-norm2(m)"}),
    "pairs": lambda: base_game(ANY | {"deviation.coalition": 2, "epsilon": 1.9}),
    "lying": lambda: base_game(RISING | {"payment.constant": 0.02, "protocol.start": -1, "epsilon": 0}),
}
KINDS = list(GAMES)[:-2]


@pytest.fixture(scope="module")
def proof(tmp_path_factory):
    """A fresh copy of a game's proof file."""

    @functools.cache
    def text(name):
        path = tmp_path_factory.mktemp("proofs") / "proof.json"
        gt.check(GAMES[name](), 0 if name == "convex" else None, thorough=True, proof=path)
        return path.read_text()

    return lambda name: json.loads(text(name))


@pytest.fixture
def verify(cli, tmp_path):
    def call(content, *options):
        (tmp_path / "proof.json").write_text(json.dumps(content))
        return cli("verify", tmp_path / "proof.json", "--json", *options)

    return call


def changed(content, path, value):
    *parents, last = (int(key) if key.isdigit() else key for key in path.split("."))
    holder = functools.reduce(operator.getitem, parents, content)
    holder[last] = value(holder[last]) if callable(value) else value
    return content


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_proof_verifies(proof, verify, kind):
    content = proof(kind)
    assert kind in [entry["multipliers"]["kind"] for entry in content["clients"] + content["coalitions"]]
    for options in [(), ("--rigorous",)][: 1 if kind == "polynomial" else 2]:
        found = verify(content, *options)
        assert (found.code, found.json["failures"], found.json["verdict"]) == (0, [], content["verdict"])


@pytest.mark.parametrize("constant", [0, 0.01])
def test_a_lie_whose_mean_is_a_ball_around_zero_verifies(tmp_path, constant):
    clients = {"optima": [[1, -1], [0, 0], [2, 1]], "noise_std": 0.5}
    scenario = gt.Scenario(clients, {"rounds": 4, "step_size": 0.3}, {"constant": constant}, {"scalings": "|a|>=1"})
    found = gt.check(scenario, 1, proof=tmp_path / "proof.json")
    confirmed = gt.verify(tmp_path / "proof.json", rigorous=True)
    assert confirmed.failures == ()
    assert confirmed.clients[0].max_distortion == pytest.approx(found.worst.max_distortion)


def test_a_constant_scalings_rigorous_proof_verifies(cli, tmp_path):
    gt.check(GAMES["polynomial"](), 0, rigorous=True, proof=tmp_path / "proof.json")
    found = cli("verify", tmp_path / "proof.json", "--json")
    assert (found.code, found.json["rigorous"]) == (0, True)


@pytest.mark.parametrize(
    ("name", "path", "value"),
    [
        ("lying", "verdict", "certified"),
        ("lying", "summary", "certified: all is well."),
        ("lying", "epsilon", 5),
        ("lying", "tolerance", 1),
        ("lying", "worst_client", lambda client: (client + 1) % 3),
        ("lying", "worst_gain", 0),
        ("lying", "clients.0.alone_utility", 0),
        ("lying", "step_sizes.0", 0.4),
        ("lying", "constants.1", 1),
        ("lying", "clients.0.gain", lambda gain: gain * 1.00001),
        ("lying", "clients.0.upper_bound", lambda bound: bound * 0.9999),
        ("lying", "clients.0.upper_bound", float("nan")),
        ("lying", "clients.0.reward_gain", 0),
        ("lying", "clients.0.payment_change", 0),
        ("lying", "clients.0.truthful_utility", 0),
        ("lying", "clients.0.max_distortion", 0),
        ("lying", "clients.0.tolerance", 1),
        ("lying", "clients.0.unbounded", True),
        ("lying", "clients.0.approximately_truthful", True),
        ("lying", "clients.0.proof", "loss floor"),
        ("lying", "clients.0.name", "1"),
        ("lying", "clients.0.witness.scalings.1", lambda scaling: scaling + 0.5),
        ("lying", "clients.0.witness.scalings.0", 0.5),
        ("lying", "clients.0.witness.bias", [[0], [1]]),
        ("lying", "clients.0.multipliers", None),
        ("lying", "clients.0.multipliers", {"kind": "no-influence"}),
        ("lying", "clients.0.multipliers.witness", [1, 1]),
        ("lying", "clients.0.multipliers.price", [-1, -1]),
        ("lying", "clients.0.multipliers.slack", [1, 1]),
        ("lying", "clients.0.multipliers.allowance", [0, 0]),
        ("lying", "scenario.clients.optima.0", 2.1),
        ("lying", "scenario.clients.noise_std", 0.9),
        ("lying", "scenario.protocol.momentum", 0.1),
        ("lying", "scenario.protocol.rounds", 3),
        ("lying", "scenario.payment.constant", 0.03),
        ("lying", "scenario.epsilon", 9),
        ("certificate", "verdict", "violated"),
        ("certificate", "clients", lambda clients: clients[:2]),
        ("certificate", "clients", lambda clients: clients[:1] * 3),
        ("certificate", "clients", []),
        ("certificate", "only_client", 0),
        ("certificate", "beyond.gain", 0.001),
        ("certificate", "beyond.upper_bound", 0.001),
        ("certificate", "beyond.unbounded", True),
        ("certificate", "beyond.members", [0, 1]),
        ("certificate", "scenario.deviation.scalings", "any"),
        ("certificate", "scenario.deviation.schedule", "adaptive"),
        ("certificate", "scenario.deviation.messages", "biased"),
        ("certificate", "scenario.deviation.coalition", 2),
        ("certificate", "scenario.deviation.max_noise", 1),
        ("certificate", "scenario.protocol.aggregator", "median"),
        ("certificate", "scenario.prior.optima_std", 1),
        ("split", "clients.0.upper_bound", lambda bound: bound - 1e-3),
        ("split", "clients.0.multipliers.round", 6),
        ("tethered", "clients.1.multipliers.tether", 1.5),
        ("tethered", "clients.1.multipliers.weight", [1e-9] * 3),
        ("tethered", "scenario.deviation.schedule", "adaptive"),
        ("convex", "scenario.payment.constant", 0.002),
        ("convex", "scenario.clients.batch_size", 8),
        ("polynomial", "scenario.deviation.schedule", "per-round"),
        ("no-influence", "scenario.deviation.scalings", [0, 1]),
        ("score-identity", "scenario.payment.public_curvature", 1),
        ("leading-term", "scenario.deviation.scalings", [-1e9, 1e9]),
        ("pairs", "coalitions.0.members", [0, 2]),
        ("pairs", "coalitions.0.witness.members", [0, 2]),
        ("pairs", "coalitions.0.witness.feedback.on_state.0.0.0.0", 7),
        ("pairs", "scenario.deviation.coalition", 1),
        ("pairs", "coalitions_allowed", 2),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_a_false_claim_is_found(proof, verify, name, path, value):
    found = verify(changed(proof(name), path, value))
    assert (found.code, found.json["valid"]) == (1, False)
    assert found.json["failures"]


def restated(content, verify):
    """With every number and sentence as ``verify`` works it out, as a forger would write them."""
    found = verify(content).json
    entries = found["clients"] + found["coalitions"]
    for entry, true in zip(content["clients"] + content["coalitions"], entries, strict=True):
        entry.update(true)
    worst = max(entries, key=lambda entry: entry["upper_bound"] or 0)
    content.update(verdict=found["verdict"], summary=found["summary"], tolerance=0)
    return content | {"worst_client": worst["client"], "worst_members": worst["members"]}


def test_dropping_the_coalitions_that_gain_certifies_nothing(proof, verify):
    content = proof("pairs")
    assert content["verdict"] == "violated"
    content["coalitions"] = [entry for entry in content["coalitions"] if entry["gain"] < content["epsilon"]]
    assert restated(content, verify)["verdict"] == "no-violation-found"


def test_a_witness_with_vast_rounding_excuses_no_bound(proof, verify):
    content = proof("lying")
    for entry in content["clients"]:
        entry["witness"]["scalings"][-1] = 1e11
    content = restated(content, verify)
    assert content["verdict"] != "certified"
    assert verify(changed(content, "clients.0.upper_bound", 0)).code == 1


@pytest.mark.parametrize("value", [[], {}, "x", -1, [[1.0]], float("nan"), 10**400], ids=lambda value: str(value)[:5])
def test_damage_is_no_crash(proof, verify, value):
    paths = "epsilon", "tolerance", "clients", "worst_members", "clients.0.members.0", "clients.0.gain"
    for path in *paths, "clients.0.witness", "clients.0.multipliers", "clients.0.multipliers.price":
        if (path, value) not in (("worst_members", []), ("worst_members", {})):
            assert verify(changed(proof("lying"), path, value)).code == 1, path


@pytest.mark.parametrize("content", [[], {}, 3, {"verdict": "certified"}], ids=str)
def test_another_file_is_not_a_proof(verify, content):
    found = verify(content)
    assert found.code == 2
    assert "--proof" in found.out + found.err


def test_a_result_is_not_a_proof(verify):
    found = verify(gt.check(GAMES["certificate"]()).to_dict())
    assert found.code == 2
    assert "--proof" in found.out + found.err


def test_the_headline_says_which_verdict_is_valid(cli, tmp_path):
    for name, verdict in ("x1", "violated"), ("game-a", "certified"):
        checked = cli("check", name, "--proof", tmp_path / f"{name}.json").out.splitlines()
        headline, next_line, *_ = cli("verify", tmp_path / f"{name}.json").out.splitlines()
        assert headline.startswith("valid:")
        assert f"the verdict is {verdict}" in headline
        assert (headline.endswith(checked[0]), next_line) == (True, checked[1])


def test_a_proof_moves_with_its_table_and_names_one_that_changed(cli, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    first.mkdir()
    (first / "rows.csv").write_text("c,x,y\nA,1,1\nA,1,3\nB,0,0\nB,2,0\nC,1,0\nC,1,-2\n")
    (first / "game.toml").write_text(
        'clients = {model="ridge", data="rows.csv", target="y", client_column="c", batch_size=1}\n'
        'protocol = {rounds=2, step_size=0.2}\npayment.formula = "norm2(m - mean)"\npayment.constant = 1\n'
    )
    cli("check", first / "game.toml", "--proof", first / "proof.json", "--set", "deviation.messages=biased")
    shutil.move(first, second)
    assert cli("verify", second / "proof.json").code == 0
    (second / "rows.csv").write_text((second / "rows.csv").read_text().replace("-2", "-3"))
    found = cli("verify", second / "proof.json")
    assert found.code == 1
    assert "rows.csv" in found.out


def test_a_file_that_names_code_does_not_run_it(proof, verify, tmp_path):
    (tmp_path / "rule.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\ndef pay(messages): ...\n")
    assert verify(changed(proof("lying"), "scenario.payment.rule", "rule.py:pay")).code == 2
    assert not (tmp_path / "ran").exists()
