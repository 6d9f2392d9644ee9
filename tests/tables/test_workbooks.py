import datetime
import re
import zipfile

import openpyxl
import pytest

from gametools.base.errors import GametoolsWarning, InputError
from gametools.tables import formats
from gametools.tables.reader import read_table
from tests.tables.samples import NAMES, ROWS, assert_clean, load, population, save

TYPED = [[float(cell) if cell[-1].isdigit() else cell for cell in row] for row in ROWS]


def workbook(folder, *sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(folder / "table.xlsx")
    return folder / "table.xlsx"


@pytest.mark.parametrize(
    "sheets",
    [
        [TYPED],
        [ROWS],
        [[[cell.replace(".", ",") for cell in row] for row in ROWS]],
        [[["Trial"], [], *([None, *row] for row in TYPED)]],
        [[["About this file"], ["Made in May"]], [], TYPED],
    ],
    ids=["numbers", "numbers as text", "decimal commas", "offset under a title", "later sheet"],
)
def test_each_workbook_gives_the_clean_rows(tmp_path, sheets):
    assert_clean(load(workbook(tmp_path, *sheets)))


def test_a_stored_number_is_never_ambiguous(tmp_path):
    path = workbook(tmp_path, [["site", "x", "y"], [1, 1.234, "1,5"], [2.5, 5.678, 2.5]])
    frame = read_table(path, client_column="site")
    assert frame.to_dict("list") == {"site": ["1", "2.5"], "x": [1.234, 5.678], "y": [1.5, 2.5]}


def test_a_second_sheet_that_fits_is_mentioned(tmp_path):
    with pytest.warns(GametoolsWarning, match="'Sheet' is read, and 'Sheet1' is not"):
        assert_clean(load(workbook(tmp_path, TYPED, TYPED[:3])))


@pytest.mark.parametrize("cell", [None, "#N/A", "=1+1", True, datetime.date(2024, 1, 2)])
def test_a_bad_cell_is_named_by_its_row(tmp_path, cell):
    rows = [["Trial"], [], *TYPED[:3], [*TYPED[3][:-1], cell], *TYPED[4:]]
    with pytest.raises(InputError, match="row 6, column 'outcome'"):
        load(workbook(tmp_path, rows))


def with_saved_values(folder, formulas, values, settings=b'fullCalcOnLoad="1"'):
    """The clean table beside a column of formulas, with the ``values`` that its writer saved for them."""
    rows = [[*row, cell] for row, cell in zip(TYPED, ["extra", *formulas], strict=True)]
    path, values = folder / "saved.xlsx", iter(values)
    with zipfile.ZipFile(workbook(folder, rows)) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            content = re.sub(rb"<v ?/>|<v></v>", lambda _: f"<v>{next(values)}</v>".encode(), old.read(name))
            new.writestr(name, content.replace(b'fullCalcOnLoad="1"', settings))
    return path


@pytest.mark.parametrize("settings", [b'fullCalcOnLoad="1"', b'calcMode="manual" calcOnSave="0"'])
@pytest.mark.parametrize("formulas", [["=B2*2"] * 6, [1, 2, 3, 4, 5, "=B2*2"]])
@pytest.mark.parametrize("value", [0, ""])
def test_formulas_that_were_never_calculated_are_refused_where_they_are_used(tmp_path, settings, formulas, value):
    path = with_saved_values(tmp_path, formulas, [value] * 6, settings)
    for keys in NAMES, {**NAMES, "missing": "drop"}, {**NAMES, "target": "extra"}:
        with pytest.raises(InputError, match=r"column 'extra'.*never calculated"):
            population(path, **keys)
    assert_clean(load(path, ignore=["extra"]))


@pytest.mark.parametrize(("values", "settings"), [([0, 1, 0, 2, 3, 0], b'fullCalcOnLoad="1"'), ([0] * 6, b"")])
def test_calculated_formulas_are_their_values(tmp_path, values, settings):
    assert read_table(with_saved_values(tmp_path, ["=B2*2"] * 6, values, settings))["extra"].tolist() == values


@pytest.mark.parametrize("cell", [datetime.timedelta(hours=30), datetime.timedelta(hours=3), datetime.time(9, 30)])
def test_durations_and_times_are_no_features(tmp_path, cell):
    cells = ["stay", *[cell, datetime.timedelta(days=2)] * 3]
    with pytest.raises(InputError, match=r"column 'stay'.*a date or a time"):
        load(workbook(tmp_path, [[*row, cell] for row, cell in zip(TYPED, cells, strict=True)]))


def test_zeros_that_only_the_format_shows_make_a_code(tmp_path):
    book = openpyxl.load_workbook(path := workbook(tmp_path, [["site", "area", "target"], [1, 2139, 1], [2, 10001, 5]]))
    for cell in *book.active["A"], *book.active["B"]:
        cell.number_format = "00000"
    book.save(path)
    with pytest.raises(InputError, match="'02139' is in a column that looks like codes"):
        population(path, client_column="site")
    assert population(path, client_column="site", labels=["area"]).names == ("1", "2")


def test_a_wrong_recorded_size_loses_no_rows(tmp_path):
    path = tmp_path / "resized.xlsx"
    with zipfile.ZipFile(workbook(tmp_path, TYPED)) as old, zipfile.ZipFile(path, "w") as new:
        assert b'ref="A1:E7"' in old.read("xl/worksheets/sheet1.xml")
        for name in old.namelist():
            new.writestr(name, re.sub(b'ref="A1:E7"', b'ref="A1:E5"', old.read(name)))
    assert_clean(load(path))


def test_a_damaged_or_oversized_workbook_is_refused(tmp_path, monkeypatch):
    path = workbook(tmp_path, TYPED)
    with pytest.raises(InputError, match="is damaged"):
        read_table(save(tmp_path, path.read_bytes()[:2000], "cut.xlsx"))
    monkeypatch.setattr(formats, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacked size"):
        read_table(path)


def test_strict_open_xml_is_named(tmp_path):
    path = tmp_path / "strict.xlsx"
    usual, strict = b"schemas.openxmlformats.org/spreadsheetml/2006/main", b"purl.oclc.org/ooxml/spreadsheetml/main"
    with zipfile.ZipFile(workbook(tmp_path, TYPED)) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(usual, strict))
    with pytest.raises(InputError, match="Strict Open XML"):
        read_table(path)
