"""Long work says how far it is, and how long it has left."""

import pytest

import gametools as gt
from gametools.base.progress import WHOLE, Meter, Progress, announce, spend, step
from gametools.cli import output
from gametools.cli.output import Pace


@pytest.fixture
def heard(monkeypatch):
    monkeypatch.setattr("gametools.base.progress._SECONDS_BETWEEN_ANNOUNCEMENTS", 0)
    news = []
    with gt.on_progress(lambda *each: news.append(Progress(*each))):
        yield news


@pytest.mark.parametrize(
    ("second", "status"),
    [
        (("Rule a", 2, 10), "2/10, 0:01:10 left"),
        (("Rule b", 1, 10), "1/10, 0:02:50 left"),
        (("Rule a", 2, 12), "2/12, 0:01:30 left"),
        (("Other work", 0, 10), "0/10"),
        (("Rule a", 1, 2), "1/2"),
    ],
)
def test_the_time_left_follows_from_the_pace_of_one_loop(second, status):
    pace = Pace()
    pace.note(Progress("Rule a", 0, 10), now=100)
    pace.note(Progress(*second), now=120)
    assert pace.status(now=130) == status


def test_a_meter_learns_from_its_first_part_what_the_others_take(heard):
    meter = Meter("Work", parts=2)
    for _ in range(2):
        with meter.part(expected=100):
            spend(10)
            spend(10)
    assert [each.done / WHOLE for each in heard] == [0.05, 0.1, 0.5, 0.75, 0.995, 1]


def test_a_single_run_announces_its_rounds(heard):
    tables = {"clients": {"optima": [1, -1]}, "protocol": {"rounds": 50, "step_size": 0.1}}
    gt.evaluate(gt.load(tables), 0, 2, engine="simulation")
    shares = [each.done / WHOLE for each in heard if each.stage == "Measuring client 0"]
    assert shares[:99] == pytest.approx([done / 100 for done in range(1, 100)])


def test_a_log_line_has_the_long_loop_and_the_stage_within_it(monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr(output, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    with output.working():
        for done in range(2):
            with step(f"Rule {done}", done, 4):
                announce("Searching", 0, WHOLE)
                now[0] += 1.5
                announce("Searching", WHOLE // 4, WHOLE)
    assert capsys.readouterr().err == "Rule 1: 1/4, 0:00:03 left. Searching: 25%, 0:00:05 left\n"
