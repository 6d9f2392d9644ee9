"""The CSV file: what it holds, what is resumed from it, and what is refused."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest

import gametools as gt
from gametools.base.progress import on_progress
from gametools.sweeps.fingerprint import fingerprint
from gametools.sweeps.result import shareable
from tests.sweeps.support import RULE, own_scenario, records, table

VARY = {"payment.constant": [0, -1, 0.1], "epsilon": [0.01]}


@pytest.fixture(scope="module")
def scenario():
    return gt.load("proposition-3")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "rows.csv"


def assert_refused(out, message, scenario, vary, **options):
    before = out.read_bytes()
    with pytest.raises(gt.InputError, match=message):
        gt.sweep(scenario, vary, out=out, **options)
    assert out.read_bytes() == before


def test_pandas_reads_the_same_floats(scenario, out):
    frame = gt.sweep(scenario, VARY, out=out).to_frame()
    read = pd.read_csv(out)
    columns = ["payment.constant", "epsilon", "client", "verdict", "gain", "upper_bound", "truthful_utility"]
    pd.testing.assert_frame_equal(read[columns], frame[columns], rtol=1e-12, atol=0)
    assert [float(row["gain"]) for row in records(out) if row["gain"]] == list(frame.gain.dropna())
    assert list(out.parent.iterdir()) == [out]


def test_a_file_cut_anywhere_resumes_to_the_same_bytes(scenario, out):
    fresh = gt.sweep(scenario, VARY, out=out)
    whole = out.read_bytes()
    ends = [place + 1 for place, byte in enumerate(whole) if byte == ord("\n")]
    for cut in sorted({0, *(end + shift for end in ends for shift in (-1, 0, 1, 40)), *(e - 2 for e in ends[1:])}):
        out.write_bytes(whole[:cut])
        result = gt.sweep(scenario, VARY, out=out)
        assert out.read_bytes() == whole
        assert result.rows == fresh.rows
        assert result.resumed == (cut >= ends[3] - 1) + (cut >= ends[7] - 1)


def test_each_point_is_on_disk_when_it_is_announced(scenario, out):
    seen = []
    with on_progress(lambda stage, done, total: seen.append((done, len({r["point"] for r in records(out)})))):
        gt.sweep(scenario, VARY, out=out)
    assert seen == [(0, 0), (1, 1), (2, 2), (3, 3)]


def test_other_lists_of_values_lose_no_row(scenario, out, tmp_path):
    gt.sweep(scenario, {"payment.constant": [0.0, 0.2], "epsilon": [1]}, out=out)
    shorter = gt.sweep(scenario, {"epsilon": [1], "payment.constant": [0.2]}, out=out)
    assert (shorter.resumed, shorter.other_points, len(shorter.rows), len(records(out))) == (1, 1, 3, 6)
    longer = {"payment.constant": [0, 0.1, 0.2], "epsilon": [1]}
    assert gt.sweep(scenario, longer, out=out).resumed == 2
    gt.sweep(scenario, longer, out=tmp_path / "fresh.csv")
    assert out.read_bytes() == (tmp_path / "fresh.csv").read_bytes()


def test_a_failed_point_is_tried_again(tmp_path, out):
    scenario, vary = own_scenario(tmp_path), {"clients.data": ["table.csv", "late.csv"]}
    assert gt.sweep(scenario, vary, out=out).failed == 1
    (tmp_path / "late.csv").write_text(table(shift=1))
    result = gt.sweep(scenario, vary, out=out)
    assert (result.failed, result.resumed, len(records(out))) == (0, 1, 4)
    (tmp_path / "late.csv").write_text(table(shift=2))
    assert_refused(out, "late.csv from a table or plug-in that has changed", scenario, vary)


def test_another_sweeps_file_is_refused(scenario, out):
    gt.sweep(scenario, VARY, out=out)
    assert_refused(out, "another sweep", scenario.replace({"clients.noise_std": 2}), VARY)
    assert_refused(out, "another sweep", scenario, {"epsilon": [0.01]})
    assert_refused(out, "another sweep", scenario, VARY, engine="simulation")
    assert_refused(out, "another sweep", scenario, VARY, client=0)


def test_the_fingerprint_covers_contents_and_not_the_folder(tmp_path, out):
    vary = {"epsilon": [1]}
    gt.sweep(own_scenario(tmp_path / "here"), vary, out=out)
    assert gt.sweep(own_scenario(tmp_path / "there"), vary, out=out).resumed == 1
    assert_refused(out, "another sweep", own_scenario(tmp_path / "there", rows=9), vary)
    assert_refused(out, "another sweep", own_scenario(tmp_path / "there", rule=RULE.replace("2", "4")), vary)


def test_functions_are_told_apart_by_what_they_do(tmp_path, out):
    def with_rule(source, **names):
        exec(source, names)
        return own_scenario(tmp_path).replace({"payment.rule": names["rule"]})

    source, vary = RULE.replace("2", "power"), {"epsilon": [1]}
    gt.sweep(with_rule(source, power=2), vary, out=out)
    assert gt.sweep(with_rule("\n\n" + source, power=2, mean="unrelated"), vary, out=out).resumed == 1
    assert_refused(out, "another sweep", with_rule(source, power=4), vary)
    assert len({fingerprint(partial(np.apply_along_axis, f)) for f in (np.sin, np.cos, np.mean, np.median)}) == 4
    assert_refused(out, "another sweep", with_rule(source.replace("sum", "max"), power=2), vary)


@pytest.mark.parametrize("content", [b"a,b\n1,2\n", b"notes", b"\n", b"\xff\xfe\0\1", b"a\rb\n"])
def test_any_other_file_is_refused(scenario, out, content):
    out.write_bytes(content)
    assert_refused(out, "not a sweep's file", scenario, VARY)


def test_an_edited_or_newer_file_is_refused(scenario, out):
    gt.sweep(scenario, VARY, out=out)
    whole = out.read_text()
    out.write_text(whole.replace(",1,s", ",2,s"))
    assert_refused(out, "format 2", scenario, VARY)
    out.write_text(whole.replace("False", "perhaps", 1))
    assert_refused(out, "Line 2 ", scenario, VARY)
    out.write_text(whole.replace("tolerance", "mine"))
    assert_refused(out, "columns", scenario, VARY)


def test_windows_line_ends_are_read(scenario, out):
    gt.sweep(scenario, VARY, out=out)
    out.write_bytes(b"\xef\xbb\xbf" + out.read_bytes().replace(b"\n", b"\r\n"))
    assert gt.sweep(scenario, VARY, out=out).resumed == 2


def test_a_path_that_cannot_be_written_is_refused(scenario, out):
    out.write_text("")
    for path in out.parent, out / "rows.csv":
        with pytest.raises(gt.InputError, match="Cannot write"):
            gt.sweep(scenario, VARY, out=path)


def test_a_second_sweep_in_this_process_is_refused(scenario, out):
    with on_progress(lambda *_: assert_refused(out, "Another sweep is writing", scenario, VARY)):
        assert gt.sweep(scenario, VARY, out=out).points == 3


def test_text_never_becomes_a_formula(out):
    names = ["=1+1", "+x", "-x", "@x", "'x", "-3", 'a,"b"', "[red]é"]
    frame = pd.DataFrame({"owner": names * 2, "x": range(16), "y": [1, 5, 2, 7] * 4})
    clients = gt.Clients(model="ridge", data=frame, target="y", client_column="owner", l2=0.1)
    scenario = gt.Scenario(clients, {"rounds": 1, "step_size": 0.1}, {"constant": 1})
    vary = {"protocol.start": [-1.5, "=2+2"]}
    fresh = gt.sweep(scenario, vary, out=out)
    rows = records(out)
    assert [row["name"] for row in rows[:-1]] == ["'=1+1", "'+x", "'-x", "'@x", "''x", "-3", 'a,"b"', "[red]é"]
    assert (rows[0]["protocol.start"], rows[-1]["protocol.start"]) == ("-1.5", "'=2+2")
    assert min(float(row["truthful_utility"]) for row in rows[:-1]) < 0
    assert gt.sweep(scenario, vary, out=out).rows == fresh.rows


def test_the_file_names_no_folder_of_this_machine(tmp_path):
    folder = tmp_path / "my private folder"
    scenario, out = own_scenario(folder), folder / "rows.csv"
    vary = {"clients.data": [str(folder / "table.csv"), "missing.csv"]}
    result = gt.sweep(scenario, vary, out=out)
    assert "table missing.csv: No such file" in result.rows[-1]["error"]
    assert [row["clients.data"] for row in records(out)] == ["table.csv", "table.csv", "missing.csv"]
    assert "private" not in out.read_text()
    assert gt.sweep(scenario, vary, out=out).resumed == 1


@pytest.mark.parametrize(
    ("message", "kept"),
    [
        ("Only one of /a b/x.csv and /c/y.csv has it.", "Only one of x.csv and y.csv has it."),
        (r"No such file: 'C:\\Users\\Jo Li\\k.txt' or \\server\jo\k.txt", "No such file: 'k.txt' or k.txt"),
        ("ε/100, a / b / c and tables/rows.csv", "ε/100, a / b / c and tables/rows.csv"),
    ],
)
def test_a_message_loses_only_its_absolute_folders(message, kept):
    assert shareable(message) == kept


@pytest.mark.parametrize("by_function", [False, True])
def test_no_message_quotes_a_cell(tmp_path, out, by_function):
    scenario = own_scenario(tmp_path)
    (tmp_path / "slip.csv").write_text(table(rows=40) + "north,31secret,4\n")
    rows = (f"{'ab'[row % 2]},{row % 7},secret,{row % 5}\n" for row in range(8))
    (tmp_path / "constant.csv").write_text("owner,x,ward,y\n" + "".join(rows))
    source = (lambda data: gt.load(scenario, overrides={"clients.data": data})) if by_function else scenario
    with warnings.catch_warnings(action="ignore"):
        result = gt.sweep(source, {"data" if by_function else "clients.data": ["slip.csv", "constant.csv"]}, out=out)
    assert "row 42, column 'x'" in result.rows[0]["error"]
    assert "column 'ward'" in result.rows[1]["warning"]
    assert "secret" not in out.read_text() + result.to_json().replace(str(out), "")
    assert str(tmp_path) not in out.read_text()


def test_nor_does_the_error_of_a_function_that_reads_a_table_itself():
    (row,) = gt.sweep(lambda size: pd.Series(["secret"]).astype(float), {"size": [1]}).rows
    assert row["error"] == "ValueError: could not convert string to float: '…'"
