import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from gametools.base.errors import GametoolsWarning, InputError
from gametools.tables import features as encoding
from gametools.tables.reader import read_table
from tests.tables.samples import deal, pooled, population, save


def in_order(target_kind="number", rows=6, **columns):
    """The partition of a table whose clients' rows, pooled, are in the table's order."""
    sites = np.repeat(["b", "a"], rows // 2)
    frame = pd.DataFrame({"site": sites, "target": np.resize([2.5, 7.0], rows), **columns})
    return deal(frame, client_column="site", count=None, target_kind=target_kind, standardize=False)


@pytest.mark.parametrize("intercept", [True, False])
def test_standardising_matches_scikit_learn_on_the_training_rows(intercept):
    frame = read_table("sklearn:digits").assign(tenth=0.1, far=lambda table: 1e6 + table["pixel_3_3"])
    options = {"count": 3, "holdout": 0.25, "intercept": intercept}
    raw, scaled = deal(frame, standardize=False, **options), deal(frame, **options)
    scaler = StandardScaler().fit(pooled(raw.training)[0][:, :66])
    for before, after in ((raw.training, scaled.training), (raw.held_out, scaled.held_out)):
        expected = scaler.transform(pooled(before)[0][:, :66])
        if intercept:
            expected = np.column_stack([expected, np.ones(len(expected))])
        np.testing.assert_allclose(pooled(after)[0], expected, rtol=0, atol=1e-9)


def test_text_is_one_hot_as_in_scikit_learn():
    colours = ["red", "blue", "green", "red", "blue", "green"]
    rows = in_order(colour=colours)
    assert rows.names == ("b", "a")
    assert rows.feature_names == ("colour=blue", "colour=green", "colour=red", "intercept")
    expected = OneHotEncoder(sparse_output=False).fit_transform(np.array(colours)[:, None])
    np.testing.assert_array_equal(pooled(rows.training)[0][:, :-1], expected)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([True, False], [[1], [0]]),
        (["TRUE", "false"], [[1], [0]]),
        (["1.5", 2], [[1.5], [2]]),
        (pd.array([1, 2], dtype="Int64"), [[1], [2]]),
        (pd.Categorical([10, 9]), [[0, 1], [1, 0]]),
    ],
)
def test_a_frames_own_types(cells, expected):
    assert pooled(in_order(rows=2, x=cells).training)[0][:, :-1].tolist() == expected


@pytest.mark.parametrize(
    ("kind", "cells", "names", "values"),
    [
        ("classes", [10, 9, -1, 9], ("-1", "9", "10"), [2, 1, 0, 1]),
        ("classes", ["10", "9", "9.0", "10"], ("9", "10"), [1, 0, 0, 1]),
        ("two-classes", ["yes", "no", "no", "yes"], ("no", "yes"), [1, 0, 0, 1]),
        ("two-classes", [True, False, False, True], ("False", "True"), [1, 0, 0, 1]),
        ("any", ["dog", "cat", "cat", "dog"], ("cat", "dog"), [1, 0, 0, 1]),
        ("any", [10, 9, -1, 9], None, [10, 9, -1, 9]),
        ("number", [True, False, False, True], None, [1, 0, 0, 1]),
    ],
)
def test_targets(kind, cells, names, values):
    rows = in_order(kind, rows=4, target=cells)
    assert rows.class_names == names
    assert pooled(rows.training)[1].tolist() == values


@pytest.mark.parametrize(
    ("kind", "cells", "message"),
    [
        ("number", ["cat", "dog"] * 3, "row 0.*'cat' is text.*clients.model"),
        ("two-classes", [0, 1, 0, 1, 2, 1], "row 4.*'2' is the rarest of 3 classes"),
        ("classes", [0, 1, 0, 1, "x", 1], "row 4.*'x' is not a number"),
        ("classes", [1] * 6, "the one class '1'"),
        ("classes", np.linspace(0, 1, 40), "too many to be classes"),
    ],
)
def test_a_target_that_does_not_suit_the_model(kind, cells, message):
    with pytest.raises(InputError, match=message):
        in_order(kind, rows=len(cells), target=cells)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([1, np.nan], "row 1.*no value"),
        (pd.array([1, None], dtype="Int64"), "row 1.*no value"),
        (pd.array([True, None], dtype="boolean"), "row 1.*no value"),
        (pd.Categorical(["a", None]), "row 1.*no value"),
        (["a", None], "row 1.*no value"),
        ([1, -np.inf], "row 1.*not a finite number"),
        ([1, 1e200], "row 1.*past the limit"),
        (["1", "2,5"], "row 1.*as a plain number"),
        ([1j, 2], "complex"),
        (pd.to_datetime(["2024-01-02", "2024-01-03"]), "is a date"),
    ],
)
def test_a_bad_feature_in_a_frame(cells, message):
    with pytest.raises(InputError, match=message):
        in_order(rows=2, x=cells)


@pytest.mark.parametrize(
    ("name", "cells", "word"),
    [
        ("x", ["EU", "NA"] * 3, "row 1.*'NA' is read as a label"),
        ("x", ["low", "high", "low", "high", "low", "3"], "row 5.*a number among text"),
        ("x", ["green", "red", "green", "red", "gren", "red"], "row 4.*resembles 'green'"),
        ("Target", [1, 2] * 3, "named almost as 'target'"),
    ],
)
def test_a_doubtful_feature_is_used_with_a_warning(name, cells, word):
    with pytest.warns(GametoolsWarning, match=word):
        assert in_order(**{name: cells}).feature_names[0].startswith(name)


@pytest.mark.parametrize("kind", ["classes", "any"])
def test_classes_that_differ_in_their_zeros_stay_apart(tmp_path, kind):
    path = save(tmp_path, "x,target\n" + "1.5,0389\n2,389\n4,401\n" * 2)
    with pytest.warns(GametoolsWarning, match="same number"):
        rows = deal(read_table(path), target_kind=kind)
    assert sorted(rows.class_names) == ["0389", "389", "401"]
    assert sorted(pooled(deal(read_table(path)).training)[1]) == [389] * 4 + [401] * 2


@pytest.mark.parametrize(
    ("cells", "count"),
    [(("250.1", "250.10", "401"), 3), (("1", "1.0", "2"), 2), (("9007199254740993", "9007199254740992", "1"), 3)],
)
@pytest.mark.filterwarnings("ignore:.*same number")
def test_a_classifier_keeps_the_classes_that_floats_would_merge(tmp_path, cells, count):
    path = save(tmp_path, "x,target\n" + "".join(f"1.5,{cell}\n" for cell in cells * 2))
    assert len(population(path, model="softmax", count=2).learners.rows.class_names) == count
    assert len(population(path, model="softmax", count=2, labels=["target"]).learners.rows.class_names) == 3


def test_an_ignored_column_may_hold_anything():
    frame = pd.DataFrame({"Free Text": ["a", None, [1], 2], "x": [1, 5, 2, 4], "TARGET": [1, 2, 3, 4]})
    assert deal(frame, ignore=["free_text"]).feature_names == ("x", "intercept")


def test_one_hot_features_count_towards_the_size_limit(monkeypatch):
    monkeypatch.setattr(encoding, "MAX_NUMBERS", 23)
    with pytest.raises(InputError, match="6 rows × 4 features"):
        in_order(x=["a", "b", "c"] * 2)


def test_importing_does_not_load_pandas():
    code = "import sys, gametools.tables.partition; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
