"""A sweep's file after a spreadsheet, or a person, has saved it."""

import csv
import io

import pytest

import gametools as gt
from tests.sweeps.support import records

VARY = {"payment.constant": [0, 0.1 + 0.2]}


@pytest.fixture(scope="module")
def scenario():
    return gt.load("proposition-3")


@pytest.fixture
def out(scenario, tmp_path):
    gt.sweep(scenario, VARY, out=tmp_path / "rows.csv")
    return tmp_path / "rows.csv"


def save(out, edit=lambda rows: rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(edit(list(csv.reader(out.read_text().splitlines()))))
    out.write_bytes(buffer.getvalue().encode("utf-8-sig"))


def in_column(name, change):
    def edit(rows):
        place = rows[0].index(name)
        return [rows[0], *([*row[:place], change(row[place]), *row[place + 1 :]] for row in rows[1:])]

    return edit


@pytest.mark.parametrize(
    "saving",
    [
        {"edit": in_column("unbounded", str.upper)},
        {"edit": in_column("gain", lambda cell: f"{float(cell):.17E}")},
        {"edit": in_column("client", lambda cell: f"{cell}.0")},
        {"edit": in_column("payment.constant", lambda cell: str(float(cell)))},
        {"edit": lambda rows: [[name.upper() for name in rows[0]], *rows[:0:-1], [""] * 9]},
        {"edit": lambda rows: [[*row[::-1], ""] for row in rows]},
        {"delimiter": ";", "quoting": csv.QUOTE_ALL},
        {"delimiter": "\t", "lineterminator": "\r"},
    ],
)
def test_other_spellings_of_the_same_values_resume(scenario, out, saving):
    whole = out.read_bytes()
    save(out, **saving)
    assert gt.sweep(scenario, VARY, out=out).resumed == 2
    assert out.read_bytes() == whole


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (in_column("gain", lambda cell: f"{float(cell):.15g}"), "Line 2 .* spreadsheet rounded"),
        (in_column("payment.constant", lambda cell: f"{float(cell):.15g}"), "Line 5 .* spreadsheet rounded"),
        (in_column("verdict", lambda _: "certified"), "Line 2 .* changed"),
        (in_column("gain", lambda cell: cell.replace(".", ",")), "'3,2.* in the column gain"),
        (lambda rows: [["My sweep"], *rows], "first line must be the header"),
        (lambda rows: [*rows, ["total", "6"]], "Line 8 .* not a sweep's row"),
    ],
)
def test_changed_values_are_refused_and_the_file_is_kept(scenario, out, edit, cause):
    save(out, edit)
    edited = out.read_bytes()
    with pytest.raises(gt.InputError, match=cause) as refusal:
        gt.sweep(scenario, VARY, out=out)
    assert "delet" not in str(refusal.value).lower()
    assert out.read_bytes() == edited


def test_the_users_own_column_is_kept(scenario, out):
    notes = ["note", "look,\nhere", *"bcdeé"]
    save(out, lambda rows: [[*row, note] for row, note in zip(rows, notes, strict=True)])
    for resumed in 2, 3:
        assert gt.sweep(scenario, {"payment.constant": [0, 0.1 + 0.2, 1]}, out=out).resumed == resumed
        assert [row["note"] for row in records(out)] == [*notes[1:], "", "", ""]
