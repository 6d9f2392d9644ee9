import os
import signal
import subprocess
import sys
import threading
from fractions import Fraction

import pytest
import sympy

import gametools as gt
from gametools.prover import decision, worker
from gametools.prover.reals.encoding import Answer, Encoding

# Far beyond what cylindrical decomposition finishes, and true, so no search refutes it.
HARD = " + ".join(f"x{i}^14" for i in range(14)) + " >= 14*" + "*".join(f"x{i}" for i in range(14))

KILLING = ("signal.raise_signal", (signal.SIGKILL,), 60, 1)

PROVED = [
    ("1 - a^2 <= -(a-1)^2", "a >= 1"),
    ("0.1 + 0.2 == 0.3", ()),
    ("1e-3 * 1000 = 1 < 1 + 1e-400", ()),
    ("-x**2 <= 0", ()),
    ("(x + 1)^50 = (x^2 + 2*x + 1)^25", ()),
    ("2^3^2 = 512 and -2^2 = -4 and 2^-1 = .5 and 8/2/2 = 2 and 1-2-3 = -4", ()),
    ("lambda^2 + N^2 + gamma^2 + μ^2 + I^2 + E^2 + S^2 + None^2 + if^2 >= 0", ()),
    ("σ² ≥ 0 and 2 × x₁ − x₁ = x₁", ()),
    ("sqrt(x*y) <= (x + y)/2", ["x >= 0", "y >= 0"]),
    ("sqrt(x + y) <= sqrt(x) + sqrt(y)", "x >= 0 and y >= 0"),
    ("sqrt(x^2) = abs(x)", ()),
    ("min(a, b, c) <= (a + b + c)/3 <= max(a, b, c)", ()),
    ("max(1/x, 2/x) = 1/x and abs(1/x) = -1/x", "x < 0"),
    ("(x^(1/3))^3 = x and x^1.5 = x*sqrt(x) and x^(-1/2) > 0", "x > 0"),
    ("x > 0", "1/x > 0"),
    ("x >= 0", "x = 0 or 1/x > 0"),
    ("not (x > 1 and x < 0)", ()),
    ("1/(1 + 1/x) = x/(x + 1)", "x > 0"),
    ("sqrt(2) + sqrt(3) = sqrt(5 + 2*sqrt(6))", ()),
    ("a/(b+c) + b/(a+c) + c/(a+b) >= 3/2", "a > 0 and b > 0 and c > 0"),
    ("(a*x + b*y)^2 <= (a^2 + b^2)*(x^2 + y^2)", ()),
    ("(m^2 + N*m*(m - u))/(m^2 + s^2) > 1", ["m*(m - u) > s^2/N", "N >= 2"]),
]


@pytest.mark.parametrize(("claim", "assume"), PROVED)
def test_true_claims_are_proved(claim, assume):
    result = gt.prove(claim, assume=assume)
    assert (result.verdict, result.counterexample) == ("proved", None)


@pytest.mark.parametrize(
    ("claim", "assume", "point"),
    [
        ("1 - a^2 <= -(a-1)^2", "abs(a) >= 1", {"a": "-1"}),
        ("x > 0", "x = 0 or 1/x > 0", {"x": "0"}),
        ("x >= 0", "x = -77 or sqrt(x) > 1", {"x": "-77"}),
        ("x != 77", "x = 77 or sqrt(1/(x - 77)) > 1", {"x": "77"}),
        ("x != 0.1234567890123456789012", (), {"x": "308641972530864197253/2500000000000000000000"}),
        ("x^2 != 2", "x < 0", {"x": "-sqrt(2)"}),
        ("0.3333333333333333 = 1/3", (), {}),
        ("sqrt(2) < 1.4142135623730950488", (), {}),
    ],
)
def test_the_counterexample_is_exact(claim, assume, point):
    result = gt.prove(claim, assume)
    assert (result.verdict, result.counterexample) == ("refuted", point)


@pytest.mark.parametrize(
    "polynomial", ["x**5 - 4*x + 1", "(x**2 - 2)*(x**3 - 3*x + 1)", "(x**3 - 2)**2*(x**2 - x - 1)"]
)
def test_every_algebraic_root_is_named_rightly(polynomial):
    for root in set(sympy.real_roots(sympy.sympify(polynomial))):
        result = gt.prove(f"{polynomial} != 0", f"abs(x - ({root.n(8)})) < 1e-5")
        assert abs(sympy.sympify(result.counterexample["x"]).n(40) - root.n(40)) < 1e-35


@pytest.mark.parametrize(("first", "second"), [("µ", "μ"), ("x₁", "x1"), ("ℌ", "H"), ("é", "e\u0301")])
def test_names_that_normalise_alike_stay_apart(first, second):
    result = gt.prove(f"{first} = {second}")
    assert set(result.counterexample) == {first, second}
    assert "look alike" in repr(result)


@pytest.mark.parametrize(
    ("claim", "missing"),
    [
        ("x/x = 1", ("x != 0",)),
        ("0 * (1/x) = 0", ("x != 0",)),
        ("x^0 = 1", ("x != 0",)),
        ("x^-2 > 0", ("x != 0",)),
        ("sqrt(x)^2 = x", ("x >= 0",)),
        ("(x^(1/3))^3 = x", ("x >= 0",)),
        ("x^(-1/2) > 0", ("x > 0",)),
        ("(N^2 - 1)/(N - 1) = N + 1", ("(N - 1) != 0",)),
        ("1/(1/x) = x", ("x != 0",)),
        ("1 = 1 or 1/x > 0", ("x != 0",)),
        ("sqrt(x)/y^2 >= 0", ("x >= 0", "y^2 != 0")),
    ],
)
def test_an_undefined_term_names_the_assumption_that_completes_the_proof(claim, missing):
    result = gt.prove(claim)
    assert (result.verdict, result.missing_assumptions) == ("unknown", missing)
    assert gt.prove(claim, missing).verdict == "proved"


@pytest.mark.parametrize("claim", ["1/0 = 1/0", "0^0 = 1", "sqrt(-1) != 0", "(-8)^(1/3) = -2", "x/(x-x) = 5"])
def test_a_claim_defined_nowhere_is_unknown(claim):
    result = gt.prove(claim)
    assert result.verdict == "unknown"
    assert "undefined at every point" in result.reason


@pytest.mark.parametrize("assume", [["x > 1", "x < 0"], "x^2 < 0", "sqrt(y) < 0", "1/0 = y", "1 > 2"])
def test_contradictory_assumptions_are_refused(assume):
    with pytest.raises(gt.InputError, match="contradict"):
        gt.prove("x = x", assume)


@pytest.mark.parametrize(
    ("claim", "assume", "reading"),
    [("x <= 0", "x^2 = 2e-40", "1.414213562373e-20… <= 0"), ("x <= 1", "x^2 = 1 + 2e-20", "1.00000000000000000001")],
)
def test_the_sides_are_shown_with_the_digits_that_tell_them_apart(claim, assume, reading):
    assert gt.prove(claim, assume).reason.partition(" reads ")[2].startswith(reading)


@pytest.mark.parametrize("command", [("prove", "a < b"), ("steps", "a < b")])
def test_a_solver_that_is_killed_gives_no_verdict(cli, command, monkeypatch):
    monkeypatch.setattr(worker.pickle, "dumps", lambda _, dumps=worker.pickle.dumps: dumps(KILLING))
    outcome = cli(*command)
    assert (outcome.code, "not a verdict" in outcome.err) == (2, True)


def test_a_wrong_model_is_not_shown(monkeypatch):
    monkeypatch.setattr(Encoding, "solve", lambda *_, **__: Answer("sat", {"x": Fraction(5)}))
    assert decision.decide_text("x^2 >= 0", []).verdict == "unknown"


def test_the_time_limit_ends_in_unknown_and_the_prover_recovers():
    result = gt.prove(HARD, timeout=0.3)
    assert (result.verdict, result.exit_code) == ("unknown", 3)
    assert "time limit" in result.reason
    assert gt.prove("x <= x").verdict == "proved"


def test_ctrl_c_exits_130_and_leaves_no_solver_running(cli):
    gt.prove("x = x")
    solver = worker._workers[os.getpid(), 0].process
    threading.Timer(0.3, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT)).start()
    assert cli("prove", HARD, "--timeout", 60).code == 130
    assert solver.poll() is not None


@pytest.mark.parametrize(
    ("arguments", "code", "verdict"),
    [
        (["-x^2 <= 0"], 0, "proved"),
        (["--x = x"], 0, "proved"),
        (["-h - j < 0", "--assume", "-h < 0", "--assume", "-j < 0"], 0, "proved"),
        (["--assume", "abs(a) >= 1", "-a <= -1"], 1, "refuted"),
        (["-1/x != 0"], 3, "unknown"),
    ],
)
def test_the_command_takes_a_leading_minus(cli, arguments, code, verdict):
    outcome = cli("prove", *arguments, "--json")
    assert (outcome.code, outcome.json["verdict"]) == (code, verdict)


@pytest.mark.parametrize("extra", [["--asume", "x > 0"], ["--timeout", "0"], ["--timeout", "nan"]])
def test_a_bad_option_is_refused(cli, extra):
    assert cli("prove", "x > 0", *extra).code == 2


def test_files_in_the_working_folder_are_not_imported(tmp_path):
    (tmp_path / "z3.py").write_text("raise SystemExit(9)")
    command = [sys.executable, "-P", "-m", "gametools", "prove", "x^2 >= 0"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ("if(x > 0, x, -x) = abs(x)", "proved"),
        ("if(x != 0, x/x, 1) = 1", "proved"),
        ("if(x > 0, log(x), x - 1) <= x - 1", "proved"),
        ("if(x > 0, log(x), x) <= x - 1", "refuted"),
        ("if(x = 0, 5, 1/x) != 5 or x = 1/5", "refuted"),
        ("if(x >= 0, x/x, 1) = 1", "unknown"),
        ("abs(median(t, a, b) - t) <= abs(median(r, a, b) - t)", "proved"),
        ("median(a, b, c, d) <= (a + b + c + d)/4", "refuted"),
    ],
)
def test_branches_and_medians(claim, verdict):
    result = gt.prove(claim)
    assert result.verdict == verdict
    assert result.missing_assumptions == ("if(x >= 0, x, 1) != 0",) * (verdict == "unknown")
