import dataclasses
import json

import pytest
import sympy

import gametools as gt
from gametools.paper import bounds, evidence, instances, ledger
from gametools.paper.claims import basics, convergence, incentives, payments
from gametools.symbolic import mean_game


@pytest.fixture(scope="module")
def audited():
    return gt.audit()


@pytest.fixture(scope="module")
def entries(audited):
    return {entry["id"]: entry for entry in json.loads(audited.to_json())["claims"]}


def verdict_of(name):
    (claim,) = (claim for claim in ledger.CLAIMS if claim.id == name)
    return claim.examine().verdict


def test_the_verdicts(entries, audited):
    def having(verdict):
        return {name for name, entry in entries.items() if entry["verdict"] == verdict}

    assert having("proved") == {"proposition-3", "budget-balance", "claim-21-upscaling"}
    assert having("refuted") == {
        *("theorem-6", "corollary-7", "claim-18", "claim-21", "proposition-22", "claim-23"),
        *("proposition-8", "corollary-29", "theorem-9", "examples-rates"),
    }
    assert not having("unknown")
    assert {entry["repairs"] for entry in entries.values()} <= {None, *entries}
    assert audited.exit_code == 0
    assert "first version" in repr(audited)


@pytest.mark.parametrize(
    ("name", "figures"),
    [
        ("theorem-6", ["3/8", "7*sqrt(2)*epsilon/4", "51/128 + (-6 + 8*sqrt(2))/epsilon"]),
        ("corollary-19", ["25/4 ≤ 1/16"]),
        ("claim-18", ["9/64 ≤ 1/8"]),
        ("theorem-9", ["1/50 for all t"]),
        ("proposition-8", ["183*sqrt(2)/200", "63*sqrt(2)/200"]),
        ("theorem-6-repaired", ["B = 16", "C = [9, 2]"]),
    ],
)
def test_the_counterexamples_figures(entries, name, figures):
    assert all(figure in entries[name]["evidence"] for figure in figures)


@pytest.mark.parametrize("part", basics.PROPOSITION_3)
def test_a_wrong_coefficient_turns_a_proof(monkeypatch, part):
    monkeypatch.setitem(basics.PROPOSITION_3, part, basics.PROPOSITION_3[part].replace("sigma", "1.001*sigma"))
    assert verdict_of("proposition-3") == "refuted"


def test_a_wrong_rule_turns_budget_balance(monkeypatch):
    monkeypatch.setattr(mean_game, "rule_one", lambda constant, own, others, count: constant * (own - others / count))
    assert verdict_of("budget-balance") == "refuted"


@pytest.mark.parametrize(
    ("module", "name", "claim", "change"),
    [
        (incentives, "X1", "theorem-6", {"lipschitz": 6}),
        (incentives, "X2", "theorem-6", {"domain": (-1, 2)}),
        (incentives, "X2", "claim-23", {"lie": (1, 1)}),
        (incentives, "X1", "claim-21", {"lie": (sympy.Rational(1, 2),)}),
        (payments, "X6", "proposition-8", {"lie": (2,)}),
        (convergence, "X5", "theorem-9", {"epsilon": sympy.Rational(1, 4)}),
        (convergence, "X5", "theorem-9", {"gradient_gap": 1}),
    ],
)
def test_a_spoilt_instance_refutes_nothing(monkeypatch, module, name, claim, change):
    monkeypatch.setattr(module, name, dataclasses.replace(getattr(instances, name), **change))
    assert verdict_of(claim) == "unknown"


@pytest.mark.parametrize(
    ("claim", "function", "spoilt"),
    [
        ("claim-20-contraction", "contraction_constants", lambda true: lambda setting: true(setting) / 2),
        ("theorem-6-repaired", "distortion_prices", lambda true: lambda setting, _, each: true(setting, 0, each)),
        ("proposition-8-repaired", "log10_proposition8_repaired_bound", lambda _: bounds.log10_proposition8_bound),
        ("theorem-9-repaired", "theorem9_repaired_bound", lambda true: lambda *given, **keys: true(*given, **keys) / 2),
        ("theorem-9-truthful", "theorem9_bound", lambda true: lambda *given, **keys: true(*given, **keys) / 4),
    ],
)
def test_the_search_finds_a_spoilt_bound(monkeypatch, claim, function, spoilt):
    monkeypatch.setattr(bounds, function, spoilt(getattr(bounds, function)))
    assert verdict_of(claim) == "unknown"


def test_a_search_never_proves():
    survived = evidence.searched("0 ≤ 1", lambda *_: (0, 1))
    assert evidence.proof(survived).verdict == evidence.refutation(survived).verdict == "unknown"
    assert evidence.searched("nan ≤ 1", lambda *_: (float("nan"), 1)).outcome == "unknown"
