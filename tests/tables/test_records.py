"""No record is lost, merged or taken for a client without a word."""

import io

import numpy as np
import pandas as pd
import pytest

import gametools as gt
from gametools.tables.summary import DataSummary, Feature
from tests.tables.samples import CLEAN, NAMES, ROWS, assert_clean, population, save, scenario

BODY = CLEAN.split("\n", 1)[1]
JOBS = "39,clerk,north,low\n50,smith,south,high\n38,clerk,south,low\n53,smith,north,high\n"


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        (JOBS, {}),
        (JOBS, {"target": "low", "client_column": "north"}),
        (JOBS.replace("39", "?"), {}),
        ("clerk,north\nsmith,south\nclerk,south\n", {}),
        ("P-01,2024-01-02\nP-02,2024-01-03\n", {}),
        ("1,2,3\n4,5,6\n", {"target": "3"}),
        ("39,baker,east\n50,smith,south\n", {}),
    ],
)
def test_a_record_in_the_headers_place_is_announced(tmp_path, content, keys):
    with pytest.warns(gt.GametoolsWarning, match=r"row 1 .*looks like a record.*clients\.columns"):
        gt.read_table(save(tmp_path, content), **keys)


@pytest.mark.parametrize("header", ["site,2023,2024", "site,1,y", "0,1,2"])
def test_names_may_be_numbers(tmp_path, header):
    assert len(gt.read_table(save(tmp_path, f"{header}\nA,1,2\nB,3,4\n"), target=header.split(",")[-1])) == 2


@pytest.mark.parametrize(
    "content",
    [BODY, CLEAN, BODY.replace(",", ";").replace(".", ","), "".join(f",{line},\n" for line in BODY.splitlines())],
    ids=["bare", "the same header", "semicolons", "margins"],
)
def test_columns_name_a_table_with_no_header(tmp_path, content):
    assert_clean(population(save(tmp_path, content), columns=ROWS[0], **NAMES).learners.rows)


@pytest.mark.parametrize("columns", [ROWS[0][1:], [*ROWS[0], "more"], ["a"] * 5, "site", []])
def test_columns_must_fit(tmp_path, columns):
    with pytest.raises(gt.InputError, match=r"clients\.columns"):
        population(save(tmp_path, BODY), columns=columns, **NAMES)


def test_columns_name_an_array_and_cannot_rename_a_file_already_read(tmp_path):
    named = population(np.array([[1.0, 2], [3, 4]]), columns=["x", "y"], target="y", count=2)
    assert named.data.features == ("x", "intercept")
    with pytest.raises(gt.InputError, match="once the table is read"):
        scenario(save(tmp_path, CLEAN), **NAMES).replace({"clients.columns": list("abcde")})


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
@pytest.mark.parametrize("header", ["a b c", "a,b,c", "a\tb\tc"])
def test_numpys_savetxt(tmp_path, delimiter, header):
    values = np.random.default_rng(0).normal(size=(4, 3))
    np.savetxt(tmp_path / "table.txt", values, delimiter=delimiter, header=header)
    frame = gt.read_table(tmp_path / "table.txt")
    assert list(frame) == ["a", "b", "c"]
    np.testing.assert_array_equal(frame, values)


def test_decimal_commas_in_every_row_are_not_taken_for_row_names(tmp_path):
    with pytest.raises(gt.InputError, match="row 2 has 3 cells"):
        gt.read_table(save(tmp_path, "x,y\n12,5,3\n17,25,4\n"))


def test_rs_row_names_may_be_shuffled(tmp_path):
    with pytest.warns(gt.GametoolsWarning, match="R's row names"):
        frame = gt.read_table(save(tmp_path, '"x","y"\n"12",5,3\n"7",25,4\n'))
    assert frame.to_dict("list") == {"x": [5, 25], "y": [3, 4]}


def test_an_encoding_is_taken_at_its_word(tmp_path):
    path = save(tmp_path, "c,x,target\nМосква,1,2\nКазань,2,3\n".encode("cp1251"))
    assert population(path, client_column="c", encoding="Windows-1251").names == ("Москва", "Казань")
    for encoding, message in ("utf-8", "not text in utf-8"), ("cyrillic!!x", "not an encoding"):
        with pytest.raises(gt.InputError, match=message):
            gt.read_table(path, encoding=encoding)


@pytest.mark.parametrize(
    ("labels", "word"), [(("1", "1.0", "01"), "same number"), (("AA", "Aa", "aa"), "differs only in case")]
)
def test_labels_that_may_be_one_stay_apart_with_a_warning(tmp_path, labels, word):
    path = save(tmp_path, "c,x,target\n" + "".join(f"{label},1,2\n" for label in labels))
    with pytest.warns(gt.GametoolsWarning, match=word):
        assert population(path, client_column="c").names == labels


def test_words_that_differ_only_in_case_are_refused_until_they_are_called_labels(tmp_path):
    path = save(tmp_path, "c,x,target\nNorth,1,2\nNorth,2,2\nnorth,1,3\nSouth,3,4\n")
    with pytest.raises(gt.InputError, match=r"row 4.*differs only in case from 'North'.*clients\.labels"):
        population(path, client_column="c")
    assert population(path, client_column="c", labels=["c"]).names == ("North", "north", "South")


@pytest.mark.parametrize(
    ("encoding", "header", "names"),
    [
        ("utf-8", "site,x", ("é", "ε")),
        ("utf-16", "site,x", ("Zürich", "Łódź")),
        ("windows-1252", "Klinik,Größe", ("München", "Köln")),
        ("windows-1251", "город,доза", ("Москва", "Казань")),
        ("windows-1250", "město,dávka", ("Plzeň", "Třebíč")),
        ("gbk", "医院,剂量", ("北京", "上海")),
        ("euc-kr", "병원,용량", ("서울", "부산")),
        ("shift_jis", "病院,用量", ("東京", "大阪")),
    ],
)
def test_the_encoding_is_found_and_named(tmp_path, encoding, header, names):
    text = f"{header},target\n" + "".join(f"{name},1.5,2\n" for name in names * 3)
    found = population(save(tmp_path, text.encode(encoding)), client_column=header.split(",")[0])
    assert found.names == names
    assert text.encode(encoding).decode(found.data.saved()["encoding"]) == text
    assert (found.data.encoding in found.data.sentence()) == (encoding != "utf-8")


def test_each_file_has_an_encoding_of_its_own(tmp_path):
    text = "город,target\nМосква,1\nКазань,2\n"
    paths = [save(tmp_path, text.encode(name), f"{name}.csv") for name in ("utf-8", "cp1251")]
    assert population(paths).data.encoding == ("utf-8", "windows-1251")
    paths[1].write_bytes(text.encode("cp866"))
    assert population(paths, encoding=["utf-8", "cp866"]).data.labels == {"город": 2}
    for data, message in (paths, "has 3 entries"), (paths[0], "is one table"):
        with pytest.raises(gt.InputError, match=message):
            population(data, encoding=["utf-8"] * 3)


def test_a_name_that_is_not_found_points_to_the_encoding(tmp_path):
    with pytest.raises(gt.InputError, match=r"no column 'Größe'.*read as windows-1251.*clients\.encoding"):
        population(save(tmp_path, "x,Größe\n1,2\n".encode("cp1252")), target="Größe", count=2, encoding="windows-1251")


GAPS = ["Lyon,,1,no,2", "Lyon,1.5,NA,no,2", ",1,1,no,2", "Lyon,1,1,?,2", "Lyon,1,1,no,#N/A", "Lyon,1,1"]


@pytest.mark.parametrize("convert", [str, lambda text: text.replace(",", ";").replace(".", ",")])
def test_incomplete_rows_are_dropped_and_counted(tmp_path, convert):
    path = save(tmp_path, convert(CLEAN.replace("\n", "\n" + "\n".join(GAPS) + "\n", 1)))
    found = population(path, missing="drop", **NAMES)
    assert_clean(found.learners.rows)
    features = ("dose level", "income", "smoker=no", "smoker=yes", "intercept")
    assert (found.data.rows, found.data.dropped, found.data.features) == (6, 6, features)
    with pytest.warns(gt.GametoolsWarning, match="6 of 12 rows"):
        assert gt.read_table(path, missing="drop").index.tolist() == list(range(8, 14))


def test_only_the_columns_in_use_can_make_a_row_incomplete():
    frame = pd.read_csv(io.StringIO(CLEAN)).assign(remark=None)
    assert population(frame, missing="drop", ignore=["remark"], holdout=0.5, **NAMES).data.rows == 6
    with pytest.raises(gt.InputError, match=r"No row is complete.*'remark'"):
        population(frame, missing="drop", **NAMES)


def test_a_client_whose_rows_are_all_dropped_is_announced(tmp_path):
    with pytest.warns(gt.GametoolsWarning, match="'Oslo' has no complete row"):
        assert_clean(population(save(tmp_path, CLEAN + "Oslo,,1,no,2\n"), missing="drop", **NAMES).learners.rows)


def test_the_summary_is_a_short_sentence():
    assert gt.load("x2").game.population.data is None
    assert DataSummary.of(1200, 0, [Feature("x")], "utf-8").sentence() == "Read 1,200 rows and 1 feature: x."
    wide = DataSummary.of(5, 2, [Feature(f"x{index}") for index in range(500)], None).sentence()
    assert wide.startswith("Read 5 rows (2 more dropped as incomplete) and 500 features: x0, x1")
    assert wide.endswith("x16, … 480 more …, x497, x498, x499.")


def test_a_repeated_header_is_not_taken_for_a_client(tmp_path):
    path = save(tmp_path, "site,target\nA,yes\nA,no\nB,no\nsite,target\nB,yes\n")
    with pytest.warns(match="a record"), pytest.raises(gt.InputError, match=r"row 5.*'site' repeats the header"):
        population(path, model="softmax", client_column="site")


def test_row_names_are_judged_on_the_whole_column(tmp_path):
    def with_labels(labels):
        return save(tmp_path, "x y\n" + "".join(f"{label} 5 6\n" for label in labels))

    assert gt.read_table(with_labels(range(1, 301))).to_dict("list") == {"x": [5] * 300, "y": [6] * 300}
    with pytest.raises(gt.InputError, match="row 2 has 3 cells"):
        gt.read_table(with_labels([*range(1, 301), 1]))


def test_short_rows_are_dropped_unless_all_are_short(tmp_path):
    content = "x,y,z\n" + "1,2\n" * 300
    with pytest.warns(gt.GametoolsWarning, match="300 of 301 rows"):
        assert gt.read_table(save(tmp_path, content + "3,4,5\n"), missing="drop").index.tolist() == [302]
    with pytest.raises(gt.InputError, match="row 2 ends before column 'z'"):
        gt.read_table(save(tmp_path, content), missing="drop")


@pytest.mark.parametrize("files", [1, 2])
@pytest.mark.parametrize(("cost", "value"), [("1.200", 1200), ("1,2", 1.2)])
def test_a_column_that_is_no_longer_ignored_is_never_misread(tmp_path, files, cost, value):
    paths = [tmp_path / f"{name}.csv" for name in "ab"]
    for path in paths:
        path.write_text(f"site;x;cost;target\nA;1,5;{cost};1\nB;2;950;3\n")
    data = {"data": paths[0], "client_column": "site"} if files == 1 else {"data": paths}
    clients = {"model": "ridge", "ignore": ["cost"], "standardize": False, **data}
    ignoring = gt.load({"clients": clients, "protocol": {"rounds": 1, "step_size": 1e-9}})
    with pytest.raises(gt.InputError, match=r"'cost' was ignored .* clients\.data too"):
        ignoring.replace({"clients.ignore": []})
    again = gt.load(ignoring, overrides={"clients.ignore": [], "clients.data": data["data"]})
    assert again.game.population.learners.rows.training[0].features[0, -2] == value


def test_an_ignored_column_of_plain_numbers_may_be_used_after_all(tmp_path):
    path = save(tmp_path, "site,cost,target\nA,1.200,1\nB,2.500,3\n")
    ignoring = scenario(path, client_column="site", ignore=["cost"], standardize=False)
    assert ignoring.replace({"clients.ignore": []}).game.population.learners.rows.training[0].features[0, 0] == 1.2
