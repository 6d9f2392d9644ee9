import pytest

from gametools.base.errors import InputError
from gametools.tables.reader import read_table
from tests.tables.samples import save


def column(folder, cells, beside="1", separator=";", **options):
    content = f"x{separator}y\n" + "".join(f'"{cell}"{separator}"{beside}"\n' for cell in cells)
    return read_table(save(folder, content), **options)["x"].tolist()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "1,234"], [1.5, 1.234]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1,234,567", "2,000"], [1234567, 2000]),
        (["12,34,567.5", "1"], [1234567.5, 1]),
        (["950.5", "1,234"], [950.5, 1234]),
        (["1\xa0234,5", "1’000"], [1234.5, 1000]),
        (["−1.5", "(2.5)", "3.5-", "+.5"], [-1.5, -2.5, -3.5, 0.5]),
        (["1,5E-3", "2e2"], [0.0015, 200]),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (["1,5 €", "2 €"], [1.5, 2]),
        (["12.3%", "7 %"], [0.123, 0.07]),
    ],
)
def test_spellings(tmp_path, cells, values):
    assert column(tmp_path, cells) == values


@pytest.mark.parametrize("cells", [["$1", "€2"], ["5%", "5"], ["1 2", "3"], ["1.2.3", "4"], ["1-2", "3"], ["$", "1"]])
def test_what_is_not_a_number_stays_text(tmp_path, cells):
    assert column(tmp_path, cells) == cells


@pytest.mark.parametrize(("cell", "point", "comma"), [("1,234", 1234, 1.234), ("1.234", 1.234, 1234)])
def test_an_ambiguous_number_needs_the_option_or_another_column(tmp_path, cell, point, comma):
    with pytest.raises(InputError, match=f"row 3, column 'x': '{cell}'.*clients.decimal"):
        column(tmp_path, ["5", cell])
    assert column(tmp_path, [cell], decimal=".") == column(tmp_path, [cell], beside="0.5") == [point]
    assert column(tmp_path, [cell], decimal=",") == column(tmp_path, [cell], beside="0,5") == [comma]
    assert column(tmp_path, [cell], ignore=["X"]) == [cell]


def test_a_comma_separated_file_has_decimal_points_unless_it_shows_otherwise(tmp_path):
    assert column(tmp_path, ["1.234"], separator=",") == [1.234]
    for cell, beside in (("1,234", "1"), ("1.234", "1,5")):
        with pytest.raises(InputError, match=r"clients\.decimal"):
            column(tmp_path, [cell], beside, separator=",")


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["1.5", "2.5", "3,5"], {}, "row 4, column 'x': '3,5' is not written with a decimal point"),
        (["1.5", "2.5", "3,125"], {}, "row 4, column 'x': '3,125' could have"),
        (["1", "2.5"], {"decimal": ","}, "row 3, column 'x': '2.5' is not a number under clients.decimal"),
        (["1"], {"decimal": "comma"}, "clients.decimal must be"),
    ],
)
def test_conflicting_marks_are_refused(tmp_path, cells, options, message):
    with pytest.raises(InputError, match=message):
        column(tmp_path, cells, **options)
