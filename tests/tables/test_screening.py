"""Which columns become features, and what a saved file says of them."""

import numpy as np
import pandas as pd
import pytest

import gametools as gt
from tests.tables.samples import CLEAN, NAMES, assert_clean, pooled, population, save, scenario

ROWS = 120
RANDOM = np.random.default_rng(0)


def table(folder, name, cells):
    columns = {"site": np.repeat(["a", "b"], ROWS // 2), "dose": np.resize([0.5, 1.5, 4], ROWS), "target": 1.5}
    return save(folder, pd.DataFrame({**columns, name: np.resize(cells, ROWS)}).to_csv(index=False))


SUSPECTS = [
    ("patient_id", [f"P-{number}" for number in range(6)]),
    ("PatientID", [17, 4, 230]),
    ("subject", [17, 4, 230]),
    ("Account No.", [17, 4, 230]),
    ("distid", RANDOM.integers(1000, 9000, 30)),
    ("index", RANDOM.permutation(500)[:ROWS]),
    ("x", RANDOM.permutation(ROWS)),
    ("x", np.repeat(np.arange(1001, 1031), 4)),
    ("x", [f"P{number:03}" for number in range(5)]),
    ("x", [f"{first}{second} Smith" for first in "ABCDE" for second in "aeiouy"]),
    ("x", [f"{name}@example.org" for name in "abcd"]),
    ("x", RANDOM.integers(2_000_000_000, 9_000_000_000, 30)),
    ("x", [20240101, 20231231]),
    ("x", [202401, 202312]),
    ("x", [31012024, 1022024]),
    ("x", [20240101093000, 20240102093000]),
    ("x", 1_700_000_000 + RANDOM.integers(0, 10**7, ROWS)),
    ("visit date", [45292, 45310.5]),
    *(("x", [date, date.replace("24", "23")]) for date in ("2024-01", "01/2024", "2024Q1", "Jan-24", "02.01.2024")),
    *(("x", [date, date.replace("24", "23")]) for date in ("March 2024", "2024-W05", "1 day, 2:24:00", "2024年1月")),
    ("x", ["02139", "10001"]),
    ("x", ["038.9", "401.1"]),
    ("ZIP", [94110, 10001]),
    ("postcode", ["SW1A 1AA", "M1 1AE"]),
    ("icd9", [389, 401, 250]),
    ("x", ["5 kg", "6 kg", "7 kg"]),
    ("x", ["unknown", "<LOD", "pending", "1.5", "2.5"]),
]


@pytest.mark.parametrize(("name", "cells"), SUSPECTS, ids=[f"{name} {cells[0]}" for name, cells in SUSPECTS])
def test_identifiers_dates_and_codes_are_refused_until_they_are_named(tmp_path, name, cells):
    path = table(tmp_path, name, cells)
    with pytest.raises(gt.InputError, match=rf"column '{name}'.*clients\.ignore.*clients\.labels.*clients\.features"):
        population(path, client_column="site")
    for keys in {"ignore": [name]}, {"features": ["dose"]}:
        assert population(path, client_column="site", **keys).data.features == ("dose", "intercept")
    assert population(path, client_column="site", labels=[name]).data.labels == {name: len(set(cells))}
    assert population(path, client_column="site", features=[name]).data.columns == (name, "intercept")


MEASUREMENTS = [
    ("age", np.arange(18, 78)),
    ("education-num", RANDOM.integers(1, 17, ROWS)),
    ("number of children", [0, 1, 2, 5]),
    ("year", np.arange(1990, 2020)),
    ("built", np.arange(1990, 2020)),
    ("price", RANDOM.integers(190_000, 210_000, ROWS)),
    ("population", RANDOM.integers(200_000_000, 300_000_000, ROWS)),
    ("pressure", RANDOM.integers(1000, 1025, ROWS)),
    ("paid", RANDOM.integers(0, 900, ROWS)),
    ("uric acid", RANDOM.integers(150, 450, ROWS)),
    ("UV index", RANDOM.integers(0, 11, ROWS)),
    ("NO", RANDOM.integers(0, 50, ROWS)),
    ("lines of code", RANDOM.integers(10, 5000, ROWS)),
    ("sales to date", RANDOM.integers(20_000, 90_000, ROWS)),
    ("has_id", [0, 1]),
    ("band", ["20-29", "30-39", "100-109", "110-119"]),
    ("class", ["1st", "2nd", "3rd"]),
    ("quarter", ["Q1", "Q2", "Q3", "Q4"]),
    ("month", ["Jan", "Feb", "Mar", "Apr", "May"]),
]


@pytest.mark.parametrize(("name", "cells"), MEASUREMENTS, ids=[name for name, _ in MEASUREMENTS])
def test_measurements_and_categories_are_features(tmp_path, name, cells):
    assert population(table(tmp_path, name, cells), client_column="site").data.columns == ("dose", name, "intercept")


def test_one_message_names_every_suspect():
    frame = pd.DataFrame({"id": [5, 7], "day": [20240101, 20240102], "zip": [94110, 10001], "target": [1, 2]})
    with pytest.raises(gt.InputError, match=r"column 'id'.*the same for 'day', 'zip'"):
        population(frame, count=2)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([[1.0, 2.0], [3.0, 4.0]], "several values"),
        ([{"a": 1}, {"a": 2}], "several values"),
        (pd.to_timedelta([1, 30], unit="h"), "a date or a time"),
        (pd.Categorical(["2024-01", "2024-02"]), "a date or a time"),
    ],
)
def test_parquets_own_types_are_no_features(tmp_path, cells, message):
    path = save(tmp_path, pd.DataFrame({"x": cells, "target": [1, 2]}).to_parquet())
    with pytest.raises(gt.InputError, match=message):
        population(path, count=2)


def test_a_padded_number_that_is_named_a_feature_is_its_value(tmp_path):
    found = population(table(tmp_path, "hour", ["09", "10"]), client_column="site", features=["hour"])
    assert pooled(found.learners.rows.training)[0][:2, 0].tolist() == [9, 10]


def test_labels_may_look_like_numbers(tmp_path):
    path = table(tmp_path, "stage", ["1", "2", "2a", "3", "1.1", "1.10"])
    with pytest.raises(gt.InputError, match=r"'2a' is not a number.*clients\.labels"):
        population(path, client_column="site")
    found = population(path, client_column="site", labels=["Stage"])
    assert found.data.features[1:-1] == tuple(f"stage={label}" for label in ("1", "1.1", "1.10", "2", "2a", "3"))
    assert pooled(found.learners.rows.training)[0][2, 1:-1].tolist() == [0, 0, 0, 0, 1, 0]


def test_features_come_in_the_order_given_and_the_other_columns_may_hold_anything(tmp_path):
    extras = ["other", "1.5", '"2,5"', "", "NA", "x", "1"]
    path = save(tmp_path, "".join(f"{line},{cell}\n" for line, cell in zip(CLEAN.splitlines(), extras, strict=True)))
    assert_clean(population(path, features=["Dose_level", "income", "smoker"], missing="drop", **NAMES).learners.rows)
    assert population(path, features=["income", "dose level"], **NAMES).data.columns[:2] == ("income", "dose level")
    assert len(gt.read_table(path, features=["income"], missing="drop", **NAMES)) == 6


def test_files_need_to_share_only_the_columns_in_use(tmp_path):
    paths = [save(tmp_path, "x,id,target\n1,7,2\n", "a.csv"), save(tmp_path, "target,x,note\n3,4,new\n", "b.csv")]
    assert pooled(population(paths, features=["x"]).learners.rows.training)[0].tolist() == [[1, 1], [4, 1]]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"features": ["incme"]}, r"clients\.features.*Did you mean 'income'"),
        ({"labels": ["smokr"]}, r"clients\.labels.*Did you mean 'smoker'"),
        ({"features": ["outcome"]}, "both name 'outcome'"),
        ({"features": ["income"], "ignore": ["income"]}, "both name 'income'"),
        ({"labels": ["outcome"]}, "predicts a number"),
    ],
)
def test_keys_that_do_not_fit_the_table(tmp_path, keys, message):
    with pytest.raises(gt.InputError, match=message):
        population(save(tmp_path, CLEAN), **keys, **NAMES)


def test_a_saved_file_counts_labels_and_holds_none(tmp_path):
    game = scenario(table(tmp_path, "disease", ["gout", "lupus", "flu"]), client_column="site")
    assert game.game.population.data.saved() == {
        "rows": ROWS,
        "dropped": 0,
        "features": ["dose", "disease", "intercept"],
        "labels": {"disease": 3},
        "encoding": "utf-8",
    }
