import re
from contextlib import suppress
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import datasets

from gametools.base.errors import GametoolsWarning, InputError
from gametools.tables import formats, sheet
from gametools.tables.columns import cells_hidden
from gametools.tables.reader import read_table
from tests.tables.samples import CLEAN, ROWS, assert_clean, load, save

SEMICOLONS = CLEAN.replace(",", ";")
HEADER, BODY = CLEAN.split("\n", 1)


def with_first_column(cells):
    return "".join(f"{cell},{line}\n" for cell, line in zip(cells, CLEAN.splitlines(), strict=True))


SAME_TABLE = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1250000", "1.250.000").replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("61250.5", '"61,250.5"').replace("1200", '"1,200"'),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-le"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Trial results, 2024; final\n\n" + CLEAN,
    "padded title": "outcome,,,,\n,,,,\n" + CLEAN,
    "export details": "Target,outcome\nRows,6\n" + CLEAN,
    "separator hint": "sep=;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("Lyon", "\n , ,\nLyon") + ",,,,\n\n",
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "header case and spaces": HEADER.upper().replace(",", " , ") + "\n" + BODY,
    "all quoted": "\n".join(",".join(f'"{cell}"' for cell in row) for row in ROWS),
    "one accent decomposed": CLEAN.replace("ü", "u\u0308", 1),
    "UTF-16, big end first": CLEAN.encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "late margin": CLEAN + "\n" * 200 + "," * 30 + "\n",
    "R's write.csv2 without a corner": "\n".join(";".join([str(n)] * (n > 0) + row) for n, row in enumerate(ROWS)),
    "R's write.table": "\n".join(" ".join(f'"{c}"' for c in [n] * (n > 0) + row) for n, row in enumerate(ROWS)),
    "Markdown fence": f"```csv\n{CLEAN}```\n",
    "full-width digits": CLEAN.replace("1.25,", "１．２５,"),
    "padded label": CLEAN.replace("Lyon", " Lyon\xa0", 1),
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_each_way_of_saving_gives_the_clean_rows(tmp_path, content):
    assert_clean(load(save(tmp_path, content)))


@pytest.mark.parametrize(
    ("content", "word"),
    [
        (with_first_column(["", *range(6)]), "first column has no name"),
        (with_first_column(["remarks", *["checked"] * 6]), "'remarks' is 'checked' in every row"),
        (CLEAN + "\nSource: the trial\n", "row 9: 'Source: the trial' is a note"),
        (CLEAN.replace("Lyon", "# second site\nLyon", 1), "row 3: '# second site' is a note"),
        (with_first_column(["", *"ABCDEF"])[1:], "R's row names"),
        ("a,b,c,d,e\n" + CLEAN, "row 1 is left out"),
    ],
)
def test_what_is_left_out_is_announced(tmp_path, content, word):
    with pytest.warns(GametoolsWarning, match=word):
        assert_clean(load(save(tmp_path, content)))


@pytest.mark.parametrize("cell", ["", "NA", "n/a", "nan", "inf", "1e999", "#DIV/0!", "-", "about 2", "2_0", "5%"])
@pytest.mark.parametrize("separator", [",", ";"])
def test_a_bad_number_is_named_by_the_files_own_row(tmp_path, cell, separator):
    table = CLEAN if separator == "," else SEMICOLONS.replace(".", ",")
    content = "Title\n\n" + table.replace("48000", cell).replace("Lyon", "\nLyon", 1)
    with pytest.raises(InputError, match="row 8, column 'income'"):
        load(save(tmp_path, content))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("2.125", "2,125"), "row 3 has 6 cells, but the header has 5"),
        (CLEAN.replace("2.125,", ""), "row 3 ends before column 'outcome'"),
        (CLEAN.replace("income", "smoker"), "row 1: columns 3 and 4 are both named 'smoker'"),
        (CLEAN.replace("income", ""), "row 2, column 'Unnamed: 2'.*no name"),
        (CLEAN.replace("Lyon", "", 1), "row 3, column 'site'.*no value"),
        (CLEAN.replace("no", "N/A", 1), "row 3, column 'smoker'.*no value"),
        (CLEAN.replace("no", "no.", 1), r"row 3, column 'smoker': 'no\.' is nearly the same as 'no'"),
        (CLEAN + "Total,8.875,1451450.5,,1257.625\n", "row 8, column 'site': 'Total' marks a summary"),
        (CLEAN + "Lyon,8.875,1451450.5,no,1257.63\n", "row 8 holds the other rows' sums"),
        (CLEAN.replace("Zürich,0.5", "Both total,3.375,53200,no,17.5\nZürich,0.5"), "row 4.*marks a sum"),
        (CLEAN.replace("Lyon", "\n,,,,see below\nLyon", 1), "row 4: 'see below' stands alone"),
        (CLEAN + CLEAN, "row 8, column 'outcome': 'outcome' is not a number"),
        (with_first_column(["patient", *"ABCDEF"]), "column 'patient'.*identifiers.*clients.ignore"),
        (with_first_column(["day", *["2024-01-02", "2024-01-03"] * 3]), "column 'day'.*is a date"),
        (CLEAN.replace("Lyon", '"Lyon', 1), "row 3: a quotation mark"),
        (CLEAN.replace("Lyon", '"Lyon', 1).replace("\nLyon", '\nLyon"'), "row 3, column 1: a quotation mark"),
        (CLEAN.replace("Lyon", "Lyon\0", 1), "line 3 has a NUL"),
        ("Lyon,1,2,no,3\n" + CLEAN, "row 1 looks like data"),
        (BODY, "row 1 holds numbers, not column names"),
        (HEADER, "no rows of data"),
        ("\n\n", "is empty"),
        (CLEAN.replace("outcome", "outcomes"), "clients.target.*Did you mean 'outcomes'"),
        (b"%PDF-1.7", "is a PDF"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) and "\n" not in value else "",
)
def test_a_doubtful_file_is_refused_with_its_place(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load(save(tmp_path, content))
    with cells_hidden(), pytest.raises(InputError) as hidden:
        load(save(tmp_path, content))
    assert not re.search("'(Lyon|no|Total|see below|[-.0-9]+)'", str(hidden.value))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("label", ["Å", "Ö-1", "É1"])
def test_a_column_of_accented_capitals_is_not_garbled(tmp_path, label, encoding):
    content = "site;x\n" + f"{label};1\n" * 100
    assert read_table(save(tmp_path, content.encode(encoding)))["site"].tolist() == [label] * 100


def test_an_ignored_cell_may_be_of_any_length(tmp_path):
    content = with_first_column(["notes", f'"{"a long note, " * 20_000}"', *"BCDEF"])
    assert_clean(load(save(tmp_path, content), ignore=["notes"]))


def test_client_names_stay_text_and_rows_keep_their_numbers(tmp_path):
    frame = read_table(save(tmp_path, "Title\nSite;y\n007;1\n\n1.10;2\n"), target="y", client_column="site")
    assert frame.to_dict() == {"Site": {3: "007", 5: "1.10"}, "y": {3: 1, 5: 2}}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a   b\n1  2.5\n 3 4\n", {"a": [1, 3], "b": [2.5, 4]}),
        ("dose level\n1.5\n2\n", {"dose level": [1.5, 2]}),
        ("Results, final\na,b,c\n1,2,3\n4,5,6\n", {"a": [1, 4], "b": [2, 5], "c": [3, 6]}),
        ("0,1\n5,6\n", {"0": [5], "1": [6]}),
        ('a,b\n"x,\ny",1\nz,2\n', {"a": ["x, y", "z"], "b": [1, 2]}),
    ],
)
def test_the_layout_is_found_without_names(tmp_path, content, expected):
    assert read_table(save(tmp_path, content)).to_dict("list") == expected


def test_floats_survive_exactly_across_chunks(tmp_path):
    random = np.random.default_rng(0)
    values = random.normal(size=(1000, 3)) * 10.0 ** random.integers(-30, 30, size=(1000, 3))
    for options in ({}, {"sep": ";", "decimal": ","}):
        content = pd.DataFrame(values, columns=list("abc")).to_csv(index=False, **options)
        np.testing.assert_array_equal(read_table(save(tmp_path, content)), values)


@pytest.mark.parametrize(
    ("module", "limit", "size", "message"),
    [
        (formats, "MAX_TABLE_BYTES", len(CLEAN.encode()), "size in bytes"),
        (sheet, "MAX_TABLE_ROWS", 6, "number of rows"),
        (sheet, "MAX_TABLE_COLUMNS", 5, "number of columns"),
        (sheet, "MAX_TABLE_CELLS", 30, "number of cells"),
    ],
)
def test_limits_admit_their_size_and_no_more(tmp_path, monkeypatch, module, limit, size, message):
    monkeypatch.setattr(module, limit, size)
    assert_clean(load(save(tmp_path, CLEAN)))
    monkeypatch.setattr(module, limit, size - 1)
    with pytest.raises(InputError, match=message):
        load(save(tmp_path, CLEAN))


@pytest.mark.parametrize("name", ["digits", "iris", "wine", "breast_cancer", "diabetes"])
def test_scikit_learns_data_sets(name):
    features, target = getattr(datasets, f"load_{name}")(return_X_y=True)
    frame = read_table(f"sklearn:{name}")
    np.testing.assert_array_equal(frame.drop(columns="target"), features)
    np.testing.assert_array_equal(frame["target"], target)


def test_an_unknown_data_set_suggests_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'digits'"):
        read_table("sklearn:digit")


def test_the_bundled_diabetes_table_is_scikit_learns():
    frame = read_table(files("gametools") / "files/bundled/diabetes.csv")
    original = np.column_stack(datasets.load_diabetes(return_X_y=True, scaled=False))
    bands = np.digitize(original[:, 0], [35, 45, 55, 65])
    np.testing.assert_array_equal(frame.iloc[:, 1:], original[np.argsort(bands, kind="stable")])
    names = np.array(["under 35", "35-44", "45-54", "55-64", "65 and over"])
    assert frame["age_band"].tolist() == names[np.sort(bands)].tolist()


PIECES = st.sampled_from([*',;\t\n\r" .-%$()#e0\0\xa0é−', "1,234", "NA", "Total", "site", "outcome", "\n\n"])


@pytest.mark.filterwarnings("ignore::gametools.base.errors.GametoolsWarning")
@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 30), PIECES), max_size=5))
def test_a_damaged_file_gives_finite_rows_or_an_input_error(tmp_path_factory, edits):
    text = CLEAN
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]
    with suppress(InputError):
        for own in load(save(tmp_path_factory.getbasetemp(), text)).training:
            assert np.isfinite(own.features).all()
            assert np.isfinite(own.target).all()
