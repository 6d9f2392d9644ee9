"""Compressed and binary tables, and one file for each client."""

import bz2
import gzip
import io
import json
import lzma
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

import gametools as gt
from gametools.tables import formats
from tests.tables.samples import CLEAN, NAMES, assert_clean, load, population, save, scenario

FRAME = pd.read_csv(io.StringIO(CLEAN))


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def npz(**arrays):
    np.savez_compressed(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


ARRAYS = {name: np.array(cells.tolist()) for name, cells in FRAME.items()}
SAME_TABLE = {
    "gz": gzip.compress(CLEAN.replace(",", ";").encode("cp1252")),
    "bz2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped({"data/": "", "data/table.csv": CLEAN, "__MACOSX/data/._table.csv": "?"}),
    "parquet": FRAME.to_parquet(),
    "indexed.parquet": FRAME.set_index("site").to_parquet(),
    "npz": npz(**ARRAYS),
    "bytes.npz": npz(**{**ARRAYS, "site": np.strings.encode(ARRAYS["site"], "utf-8")}),
    "records.npz": npz(table=np.rec.fromarrays(list(ARRAYS.values()), names=list(ARRAYS))),
}


@pytest.mark.parametrize("ending", SAME_TABLE)
def test_each_format_gives_the_clean_rows_or_says_that_it_is_cut_short(tmp_path, ending):
    assert_clean(load(save(tmp_path, SAME_TABLE[ending], f"table.{ending}")))
    with pytest.raises(gt.InputError, match="is damaged"):
        load(save(tmp_path, SAME_TABLE[ending][:-9], f"table.{ending}"))


def test_a_matrix_gives_numbered_columns_unless_they_are_named(tmp_path):
    path = save(tmp_path, npz(X=np.array([[1, 2], [3, 4]]), y=np.array([[5], [6]])))
    assert gt.read_table(path).to_dict("list") == {"X0": [1, 3], "X1": [2, 4], "y": [5, 6]}
    assert list(gt.read_table(path, columns=["a", "b", "c"])) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "holds 2 files"),
        (npz(X=np.ones((3, 2)), y=np.ones(4)), r"X is \(3, 2\), y is \(4,\)"),
        (npz(y=np.array([{}, {}])), "Object arrays"),
        (gzip.compress(gzip.compress(gzip.compress(b"x"))), "archives around"),
        (gzip.compress(b"1\n" * 1000), "unpacked size"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_doubtful_archive_is_refused(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(formats, "MAX_TABLE_BYTES", 1000)
    with pytest.raises(gt.InputError, match=message):
        gt.read_table(save(tmp_path, content))


def test_parquet_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(gt.InputError, match="'parquet' extra"):
        gt.read_table(save(tmp_path, SAME_TABLE["parquet"]))


@pytest.fixture
def sites(tmp_path):
    """Each saved in its own way."""
    first, second, third = (rows.drop(columns="site") for _, rows in FRAME.groupby("site", sort=False))
    first.to_csv(tmp_path / "Zürich.csv", index=False)
    second.iloc[:, ::-1].rename(columns=str.upper).to_csv(tmp_path / "Lyon.csv.gz", index=False, sep=";", decimal=",")
    third.to_parquet(tmp_path / "São Paulo.parquet")
    return [str(tmp_path / name) for name in ("Zürich.csv", "Lyon.csv.gz", "São Paulo.parquet")]


def test_a_file_for_each_client_gives_the_clean_rows_and_loads_again(sites):
    first = scenario(sites, target="outcome")
    assert_clean(first.game.population.learners.rows)
    assert first.to_dict()["clients"]["data"] == sites
    again = gt.load(json.loads(json.dumps(first.to_dict())))
    assert again.to_dict() == first.to_dict()
    assert_clean(again.game.population.learners.rows)
    assert_clean(population(gt.read_table(sites), target="outcome").learners.rows)


def test_files_of_one_name_are_told_apart_by_their_folders(tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
    paths = [save(tmp_path / folder, "x,target\n1,2\n", "train.csv") for folder in "ab"]
    assert population(paths).names == ("a/train", "b/train")


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        ("x,target\n1,2\n,4\n", {}, r"b\.csv, row 3, column 'x'.*no value"),
        ("z,target\n1,2\n", {}, "Only one of.*column 'x'"),
        ("x,target\n", {}, r"b\.csv has no rows"),
        ("x,target\n1,2\n", {"count": 2}, "clients.count does not apply"),
        ("x,target\n1,2\n", {"client_column": "x"}, "clients.client_column does not apply"),
    ],
)
def test_a_fault_among_several_files(tmp_path, content, keys, message):
    with pytest.raises(gt.InputError, match=message):
        population([save(tmp_path, "x,target\n1,2\n", "a.csv"), save(tmp_path, content, "b.csv")], **keys)


def test_a_file_listed_twice_is_refused(tmp_path):
    with pytest.raises(gt.InputError, match="listed twice"):
        population([save(tmp_path, CLEAN)] * 2, target=NAMES["target"])
