"""No convex bound is worked out twice, or on a finer grid than the verdict needs."""

import pytest

import gametools as gt
from gametools.checking.convex import is_cheaply_certified, least_bound
from gametools.proofs import verifier
from gametools.proofs.problem import BestResponseProblem


@pytest.mark.parametrize(
    ("bounds", "probed", "passes", "checked"),
    [
        ((0.9, 0.8, 0.7), [0], True, [0]),
        ((1.2, 0.9, 0.8), [0, 1], True, [0, 1]),
        ((1.4, 1.1, 0.9), [0, 1, 2], True, [0, 1, 2]),
        ((1.5, 1.2, 1.05), [0, 1], False, [0, 1, 2]),
        ((1.3, 1.25, 1.2), [0, 1], False, [0, 1, 2]),
    ],
)
def test_a_check_goes_on_from_the_grids_of_a_probe(bounds, probed, passes, checked, monkeypatch):
    game, asked = gt.load("x1").replace({"epsilon": 1}).game, []

    def convex_bound(game, client, resolution, **options):
        asked.append(resolution)
        return bounds[resolution]

    monkeypatch.setattr(verifier, "convex_bound", convex_bound)
    assert (is_cheaply_certified(game, 0), asked) == (passes, probed)
    assert least_bound(BestResponseProblem(game, (0,)), refine=False).value == bounds[0]
    assert (least_bound(BestResponseProblem(game, (0,)), refine=True).value, asked) == (bounds[checked[-1]], checked)
    least_bound(BestResponseProblem(game.with_constants(1), (0,)), refine=False)
    assert asked == [*checked, 0]
