"""A small table, and what a correct reading of it holds."""

import numpy as np

import gametools as gt
from gametools.tables.partition import partition
from gametools.tables.reader import read_table

CLEAN = """\
site,dose level,income,smoker,outcome
Zürich,1.25,52000,yes,10.5
Lyon,2.125,1200,no,7
Zürich,0.5,61250.5,no,-3.25
Lyon,1.75,48000,yes,1234.5
São Paulo,0.25,39000,no,8.75
São Paulo,3,1250000,yes,0.125
"""
ROWS = [line.split(",") for line in CLEAN.splitlines()]
NAMES = {"target": "outcome", "client_column": "site"}


def save(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def load(path, **options):
    return partition(read_table(path, **NAMES), **NAMES, target_kind="number", count=None, standardize=False, **options)


def assert_clean(rows):
    assert rows.names == ("Zürich", "Lyon", "São Paulo")
    assert [own.features.tolist() for own in rows.training] == [
        [[1.25, 52000, 0, 1, 1], [0.5, 61250.5, 1, 0, 1]],
        [[2.125, 1200, 1, 0, 1], [1.75, 48000, 0, 1, 1]],
        [[0.25, 39000, 1, 0, 1], [3, 1250000, 0, 1, 1]],
    ]
    assert [own.target.tolist() for own in rows.training] == [[10.5, -3.25], [7, 1234.5], [8.75, 0.125]]


def deal(frame, **options):
    defaults = {"target": None, "target_kind": "number", "client_column": None, "count": 2}
    return partition(frame, **{**defaults, **options})


def scenario(data, **keys):
    clients = {"model": "ridge", "data": data, "standardize": False, **keys}
    return gt.load({"clients": clients, "protocol": {"rounds": 1, "step_size": 1e-13}})


def population(data, **keys):
    return scenario(data, **keys).game.population


def pooled(clients):
    return np.vstack([own.features for own in clients]), np.concatenate([own.target for own in clients])
