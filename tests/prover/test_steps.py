import os
import signal
import threading

import psutil
import pytest

import gametools as gt
from gametools.prover.worker import Stopped, run_within

CHAIN = r"""\documentclass{article}
\newcommand{\sq}[1]{\left\| #1 \right\|^2}
\begin{document}
% given: x, y \in \mathbb{R}^d
\begin{align}
  \sq{x + y} &= \sq{x} + 2 x^\top y + \sq{y} \\
  &\le \sq{x} + \sq{y} \\
  &\le a/bc
\end{align}
\input{other}
\end{document}
"""


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_each_step_has_its_line_and_verdict(cli, tmp_path, encoding, end):
    (tmp_path / "a.tex").write_bytes(CHAIN.replace("\n", end).encode(encoding))
    outcome = cli("steps", tmp_path / "a.tex", "--json")
    steps = outcome.json["steps"]
    assert (outcome.code, outcome.json["verdict"]) == (1, "refuted")
    assert [(step["line"], step["verdict"]) for step in steps] == [(6, "proved"), (7, "refuted"), (8, "unknown")]
    assert [step["counterexample"] is None for step in steps] == [True, False, True]
    assert "a.tex:10, was not opened" in outcome.json["notes"][0]


def test_exit_codes(cli, tmp_path):
    (tmp_path / "a.tex").write_text("a / a = 1")
    codes = [cli("steps", tmp_path / "a.tex", *more).code for more in ([], ["--given", "a > 0"], ["--given", "a is"])]
    assert codes == [3, 0, 2]
    assert "Did you mean 'appendix'" in cli("steps", "apendix").err


def test_the_bundled_appendix_fails_where_theorem_6_takes_a_sign_for_granted(tmp_path):
    (copy,) = gt.examples("appendix", out=tmp_path).copied
    lines = (tmp_path / copy).read_text("utf-8").splitlines()
    steps = gt.steps("appendix").steps
    flip, *others = [step for step in steps if step.verdict != "proved"]
    assert "This is where it goes wrong" in lines[flip.line - 2]
    assert flip.counterexample["a"].startswith("-")
    assert [step.verdict for step in others] == ["refuted", "refuted"]


def test_the_bundled_games_are_listed_and_copied(tmp_path):
    listed = gt.examples()
    gt.examples(out=tmp_path)
    assert [each.name for each in listed.derivations] == ["appendix"]
    assert {(tmp_path / f"{each.name}.toml").is_file() for each in listed.games} == {True}


def test_a_long_file_shows_progress():
    seen = []
    with gt.on_progress(lambda stage, done, total: seen.append((done, total))):
        result = gt.steps("\n".join(rf"\[ (a + {k})^2 = a^2 + {2 * k} a + {k * k} \]" for k in range(200)))
    assert (result.verdict, seen) == ("proved", [(done, 200) for done in range(201)])


def test_a_notebook_typesets_readings_and_nothing_else():
    page = gt.steps("a < a + 1 \\\\ a_{\\text{<img src=x>$}} = 1")._repr_html_()
    typeset, _, rest = page.partition("</table>")
    assert r"$\displaystyle a &lt; a + 1$" in typeset
    assert "<img" not in page
    assert rest.startswith('<div class="tex2jax_ignore')


@pytest.mark.parametrize("interrupt", [False, True])
def test_the_time_limit_and_ctrl_c_end_the_work(interrupt):
    worker = psutil.Process(run_within("os.getpid", (), 60))
    if interrupt:
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt if interrupt else Stopped):
        run_within("builtins.exec", ("while True: pass",), 30 if interrupt else 0.1, patience=10_000)
    assert not worker.is_running()


def test_the_clock_s_limit_is_no_crash_while_python_code_runs():
    busy = "def f(n): return n and f(n - 1) + sum(k for k in range(2))\nwhile True: f(400)"
    for _ in range(8):
        with pytest.raises(Stopped, match="time limit"):
            run_within("builtins.exec", (busy, {}), 10, patience=0.002)
