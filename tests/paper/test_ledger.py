import dataclasses
import json
import re

import pytest
import sympy

import gametools as gt
from gametools.paper import bounds, evidence, instances, ledger, mean_game
from gametools.paper.claims import basics, convergence, gain_bounds, payment_bounds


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

    assert having("proved") == {
        *("proposition-3", "budget-balance", "claim-21", "claim-21-upscaling"),
        *("claim-28", "corollary-29-stationary"),
    }
    assert {"proposition-22", "proposition-22-upscaling"} <= having("supported")
    assert having("refuted") == {
        *("theorem-6", "corollary-7", "claim-18", "claim-23"),
        *("proposition-8", "corollary-29", "theorem-9", "examples-rates"),
    }
    assert not having("unknown")
    assert {entry["repairs"] for entry in entries.values()} <= {None, *entries}
    assert audited.exit_code == 0
    assert "first version of arXiv 2412.00980: 4 proved, 8 refuted (from 4 causes), 5 supported." in repr(audited)
    assert {name for name, entry in entries.items() if entry["cause"]} == having("refuted")


def test_a_cause_counts_only_while_its_instance_refutes(monkeypatch):
    monkeypatch.setattr(ledger, "CLAIMS", [c for c in ledger.CLAIMS if c.id in ("claim-18", "corollary-29")])
    assert "2 refuted (from 2 causes)" in repr(gt.audit())
    monkeypatch.setattr(payment_bounds, "X6", dataclasses.replace(instances.X6, lipschitz=1))
    assert "1 refuted (from 1 cause), 1 unknown" in repr(gt.audit())


def test_one_line_for_each_claim_and_the_evidence_on_request(audited):
    brief, full, page = repr(audited), repr(audited.explain()), audited._repr_html_()
    assert len(brief.splitlines()) < len(audited.claims) + 10
    for entry in audited.claims:
        assert entry.statement not in brief
        assert all(line in full for line in (entry.statement, *entry.evidence.splitlines()))
        assert f"<details><summary>{entry.id}: {entry.verdict}</summary>" in page
    assert audited.explain().to_json() == audited.to_json()
    assert [entry.id for entry in audited.explain("Theorem 9").claims] == ["theorem-9"]


def test_a_notebook_gets_mathematics(audited):
    page = audited._repr_html_()
    assert r"\(\frac{7 \sqrt{2} \varepsilon}{4}\)" in page
    assert "E‖Δ<sub>t+1</sub>‖² ≤ c<sub>t</sub>" in page
    words = re.sub(r"\\\(.*?\\\)|<[^<>]*>", "", page)
    assert not re.search(r"\*\*|sqrt|[_^`]", words)
    assert "`" not in audited.to_json()


def test_asking_about_one_claim(cli):
    assert "9/64 ≤ 1/8" in cli("audit", "--claim", "Claim18").out
    assert [entry["verdict"] for entry in cli("audit", "--claim", "claim-21", "--json").json["claims"]] == ["proved"]
    mistyped, absent = cli("audit", "--claim", "prop 22"), cli("audit", "--claim", "claim-24")
    assert (mistyped.code, absent.code) == (2, 2)
    assert "'proposition-22'" in mistyped.err
    assert "Did you mean" not in absent.err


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


@pytest.mark.parametrize("claim", ["claim-28", "corollary-29-stationary"])
def test_a_weaker_hypothesis_undoes_a_derivation(monkeypatch, claim):
    weaker = [given.replace(r"\le R", r"\le 2 R") for given in payment_bounds._GRADIENT_GIVENS]
    monkeypatch.setattr(payment_bounds, "_GRADIENT_GIVENS", weaker)
    assert verdict_of(claim) == "unknown"


def test_a_wrong_rule_turns_budget_balance(monkeypatch):
    monkeypatch.setattr(mean_game, "rule_one", lambda constant, own, others, count: constant * (own - others / count))
    assert verdict_of("budget-balance") == "refuted"


@pytest.mark.parametrize(
    ("module", "name", "claim", "change"),
    [
        (gain_bounds, "X1", "theorem-6", {"lipschitz": 6}),
        (gain_bounds, "X2", "theorem-6", {"domain": (-1, 2)}),
        (gain_bounds, "X2", "claim-23", {"lie": (1, 1)}),
        (gain_bounds, "X1", "theorem-6", {"lie": (sympy.Rational(1, 2),)}),
        (payment_bounds, "X6", "proposition-8", {"lie": (2,)}),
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
    survived = evidence.searched("0 ≤ 1", [(0, 1)])
    assert evidence.proof(survived).verdict == evidence.refutation(survived).verdict == "unknown"
    assert evidence.searched("nan ≤ 1", [(float("nan"), 1)]).outcome == "unknown"
