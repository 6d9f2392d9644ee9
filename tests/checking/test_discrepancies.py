import json

import gametools as gt


def test_where_clients_tie_a_proof_may_name_either_but_its_summary_must_be_true(tmp_path):
    path = tmp_path / "proof.json"
    mirrored = gt.Scenario({"optima": [1, -1]}, {"rounds": 2, "step_size": 0.5}, {"constant": 0.001})
    gt.check(mirrored.replace({"deviation.scalings": "a>=1"}), proof=path)
    content = json.loads(path.read_text())
    first, other = content["worst_client"], 1 - content["worst_client"]

    def is_valid(summary):
        path.write_text(json.dumps(content | {"worst_client": other, "worst_members": [other], "summary": summary}))
        return gt.verify(path).valid

    assert is_valid(content["summary"].replace(f"client {first}", f"client {other}"))
    assert not is_valid("certified: all is well.")
