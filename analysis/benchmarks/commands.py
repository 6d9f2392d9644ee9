"""Whole commands on hard games, in CPU seconds."""

import tempfile
import time
from pathlib import Path

import gametools as gt
from analysis.benchmarks.games import timed_game

RIDGE = {
    "clients.model": "ridge",
    "clients.batch_size": None,
    "deviation.scalings": "|a|>=1",
    "protocol.step_size": 0.05,
}
FEDAVG = {
    **{"protocol.local_steps": 3, "protocol.step_size": 0.03, "protocol.weights": "rows", "protocol.participation": 3},
    **{"clients.batch_size": 16, "payment.formula": "2*norm2(m) - dot(m, others)"},
}


def timed(run, *arguments, **keywords):
    start = time.process_time()
    return run(*arguments, **keywords), time.process_time() - start


def described(result, seconds):
    closed = sum(response.is_closed(result.epsilon) for response in result.clients)
    return f"{seconds:.1f} s: `{result.verdict}`, {closed} of {len(result.clients)} brackets closed"


def rows():
    half_line, both_signs = (timed_game(5, 10, 50, scalings=scalings) for scalings in ("a>=1", "|a|>=1"))
    gt.calibrate(timed_game(2, 1, 1))  # loads what it imports
    (_, easy), (_, hard) = timed(gt.calibrate, half_line), timed(gt.calibrate, both_signs)
    measured = f"{hard / easy:.1f}×: {hard:.1f} s against {easy:.1f} s"
    yield r"`calibrate`, N, d, T = 5, 10, 50, `\|a\|>=1`", "the same on `a>=1`", "at most 5×", measured
    played, seconds = timed(gt.equilibrium, both_signs.replace({"payment.constant": 0.001}))
    yield "`equilibrium` of that game at C = 0.001", "", "under 10 s", f"{seconds:.1f} s: `{played.status}`"
    checked = timed(gt.check, gt.load("digits", overrides=RIDGE))
    yield r"`check`, ridge on digits, `\|a\|>=1`", "", "under 5 s, proved", described(*checked)
    with tempfile.TemporaryDirectory() as folder:
        proof = Path(folder, "proof.json")
        checked = timed(gt.check, gt.load("diabetes", overrides=FEDAVG), proof=proof)
        verified, seconds = timed(gt.verify, proof)
    assert verified.valid
    work = "`check diabetes` with FedAvg, weights, minibatches, 3 of 5 present and a formula"
    yield work, "", "under 10 s, proved", f"{described(*checked)}; `verify` {seconds:.1f} s"
