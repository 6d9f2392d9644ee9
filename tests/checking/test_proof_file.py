"""Where a proof may be saved."""

import pytest

import gametools as gt
from tests.games import base_game


@pytest.mark.parametrize("path", [True, b"proof.json", "a\0.json"])
def test_a_proof_needs_a_file_name(path):
    with pytest.raises(gt.InputError, match="must name the file"):
        gt.check(base_game(), proof=path)


@pytest.mark.parametrize("name", ["rows.csv", "rows.tsv", "rows.txt"])
def test_a_proof_never_replaces_the_table_that_it_is_about(tmp_path, name):
    table, rows = tmp_path / name, "x\ty\tsite\n" + "".join(f"{k}\t{k % 3}\t{'ab'[k % 2]}\n" for k in range(12))
    table.write_text(rows)
    clients = {"model": "ridge", "data": str(table), "target": "y", "client_column": "site"}
    with pytest.raises(gt.InputError, match=name):
        gt.check(gt.load({"clients": clients, "protocol": {"rounds": 2, "step_size": 0.1}}), proof=table)
    assert table.read_text() == rows
