import dataclasses
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gametools as gt
from gametools.plots.key_names import long_name
from gametools.plots.labels import value_labels
from tests.plots.pictures import assert_fit_to_print, legend_of, line


def swept(grid, **options):
    return gt.sweep(gt.load("proposition-3"), grid, **options)


def gain(constant, noise=1):
    """Of client 0 on a ≥ 1, where its cost is a parabola in a."""
    curvature = (9 + noise**2) * (1 / 9 + constant)
    return curvature * np.maximum(3 / curvature - 1, 0) ** 2


def test_the_key_with_most_values_takes_the_axis_and_the_other_gives_lines():
    constants = np.array([0.1, 0, 0.001, 1])
    result = swept({"clients.noise_std": [1, 2], "payment.constant": constants})
    ax = gt.plots.plot_sweep(result)
    for noise in 1, 2:
        drawn = line(ax, rf"$\sigma$ = {noise}").get_data()
        assert_allclose(drawn, [np.sort(constants), gain(np.sort(constants), noise)], atol=1e-12)
    assert ax.get_xscale() == "symlog"
    assert_fit_to_print(ax.figure)
    assert gt.plots.plot_sweep(result, x="clients.noise_std").get_xlabel() == r"noise level $\sigma$"
    with pytest.raises(gt.InputError, match="did not vary"):
        gt.plots.plot_sweep(result, x="epsilon")


def test_text_values_name_the_ticks_and_failed_points_are_marked():
    ax = gt.plots.plot(swept({"deviation.scalings": ["a>=1", r"$\oops$", "any"]}))
    assert [label.get_text() for label in ax.get_xticklabels()] == ["a>=1", r"\$\oops\$", "any"]
    assert list(line(ax, "failed").get_xdata()) == [1]
    assert_allclose(line(ax, "largest gain found").get_ydata(), [289 / 90, np.nan, 289 / 90])
    assert_fit_to_print(ax.figure)


def test_a_line_joins_the_means_over_seeds():
    grid = {"simulation.seed": [0, 1, 2], "payment.constant": [0, 0.1]}
    result = swept(grid, engine="simulation", client=0)
    ax = gt.plots.plot(result)
    means = result.to_frame().groupby("payment.constant").gain.mean()
    assert_allclose(line(ax, "largest gain found").get_ydata(), means)
    assert len(ax.collections[0].get_segments()) == 6
    assert "proved bound" not in legend_of(ax)


def test_many_lines_become_a_map():
    constants, noises = np.linspace(0, 0.2, 9), np.arange(-1, 8)
    ax = gt.plots.plot(swept({"payment.constant": constants, "clients.noise_std": noises}, client=0))
    cells = ax.images[0].get_array()
    assert_allclose(cells[1:], gain(constants, noises[1:, None]), atol=1e-12)
    assert cells.mask[0].all()
    assert list(line(ax, "failed").get_ydata()) == [0] * 9
    upright = [edge for edge in ax.collections[0].get_segments() if edge[0, 0] == edge[1, 0]]
    for row in range(9):
        ends = sorted(edge[0, 0] for edge in upright if edge[:, 1].mean() == row)
        assert ends == ([-0.5, np.sum(cells[row] > 0.01) - 0.5] if (cells[row].filled(0) > 0.01).any() else [])
    assert_fit_to_print(ax.figure)


@pytest.mark.parametrize(
    "grid",
    [
        {"epsilon": [0, 1, 10]},
        {"payment.constant": [0.1]},
        {"payment.constant": [None, 0.1], "clients.optima": [[3, 0, 0], [1, -1]]},
        {"payment.constant": [0, 1], "epsilon": [0, 1], "clients.noise_std": [0, 1], "payment.rule": ["none", "x"]},
    ],
)
def test_odd_grids_are_fit_to_print(grid):
    result = swept(grid)
    for show in "gain", "verdict":
        assert_fit_to_print(gt.plots.plot_sweep(result, show=show).figure)


def filled(**grid):
    """A large sweep without its cost: one real row, repeated."""
    one = swept({"payment.constant": [0]}, client=0)
    rows = [one.rows[0] | dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    return dataclasses.replace(one, keys=tuple(grid), rows=tuple(rows), points=len(rows))


@pytest.mark.parametrize(
    "values",
    [
        np.linspace(1e-5, 1e-3 / 3, 30),
        np.geomspace(1e-9 / 3, 7, 30),
        np.linspace(0, 1, 30) ** 3 / 7,
        np.arange(30) / 7e5 + 1,
    ],
)
def test_a_large_map_of_long_floats_is_legible(values):
    ax = gt.plots.plot_sweep(filled(first=values.tolist(), second=values.tolist()))
    assert_fit_to_print(ax.figure)
    for labels in ax.get_xticklabels(), ax.get_yticklabels():
        assert len({label.get_text() for label in labels}) == len(labels) > 1
        boxes = [label.get_window_extent() for label in labels]
        assert not any(first.overlaps(second) for first, second in itertools.combinations(boxes, 2))


def test_round_ticks_stand_where_their_numbers_would():
    across, up = np.linspace(4.3, 0.1, 30), np.geomspace(1 / 3000, 3, 20)
    ax = gt.plots.plot_sweep(filled(label_skew=across.tolist(), beta=up.tolist()))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("label skew", r"$\beta$")
    assert [label.get_text() for label in ax.get_xticklabels()] == ["1", "2", "3", "4"]
    assert_allclose(np.interp(ax.get_xticks(), range(30), across[::-1]), [1, 2, 3, 4])
    assert [label.get_text() for label in ax.get_yticklabels()] == ["0.001", "0.01", "0.1", "1"]
    assert_allclose(np.interp(ax.get_yticks(), range(20), np.log10(up)), [-3, -2, -1, 0], atol=1e-9)


def test_the_regions_are_those_of_the_closed_form():
    constants, noises = np.linspace(0, 0.2, 5), np.array([-1, 1, 3])
    result = swept({"payment.constant": constants, "clients.noise_std": noises}, client=0)
    ax = gt.plots.plot_sweep(result, show="verdict")
    colours = {patch.get_facecolor(): patch.get_label() for patch in ax.patches}
    drawn = [[colours[tuple(cell)] for cell in row] for row in ax.images[0].to_rgba(ax.images[0].get_array())]
    expected = np.where(gain(constants, noises[1:, None]) > 0.01, "violated", "certified").tolist()
    assert drawn == [["failed"] * 5, *expected]
    with pytest.raises(gt.InputError, match="Did you mean 'verdict'"):
        gt.plots.plot_sweep(result, show="verdicts")


def test_a_cell_is_certified_only_if_every_seed_is():
    result = filled(seed=[0, 1], C=[1])
    rows = result.rows[0] | {"verdict": "inconclusive"}, result.rows[1] | {"verdict": "certified"}
    assert legend_of(gt.plots.plot_sweep(dataclasses.replace(result, rows=rows), x="C", show="verdict")) == [
        "inconclusive"
    ]


def test_values_and_keys_read_as_in_a_paper():
    assert value_labels([0.1 + 0.2, 1 / 3, 2500.0, -1e-5, None]) == ["0.3", "0.333", "2500", "$-10^{-5}$", "default"]
    assert value_labels([1.0001, 1.0002, "[0.3333333333, 1]"]) == ["1.0001", "1.0002", "[0.33333, 1]"]
    assert [long_name(key) for key in ("protocol.momentum", "protocol.local_steps")] == [
        r"momentum $\beta$",
        "local steps",
    ]


def test_the_plot_option(cli, tmp_path):
    files = "--out", tmp_path / "rows.csv", "--plot", tmp_path / "rows.pdf"
    assert cli("sweep", "proposition-3", "--vary", "payment.constant=[0, 0.1]", *files).code == 0
    assert (tmp_path / "rows.pdf").read_bytes().startswith(b"%PDF")
    command = "sweep", "proposition-3", "--vary", "payment.constant=[0, 0.1]", "--show", "verdict"
    assert cli(*command, "--plot", tmp_path / "regions.svg").code == 0
    assert "<!-- violated -->" in (tmp_path / "regions.svg").read_text()
    assert cli(*command).code == 2


def test_a_formula_is_shown_whole_and_a_bound_in_its_curves_colour():
    formulas = ["norm2(m) + 0.5*norm2(m - others)", "2*norm2(m) - dot(m, others) + 0.1*norm2(m - others) + norm2(m)"]
    result = swept({"payment.formula": formulas, "payment.constant": [0, 0.01, 0.02]})
    lines = gt.plots.plot_sweep(result)
    others = gt.plots.plot_sweep(result, show="verdict"), gt.plots.plot_sweep(result, x="payment.formula")
    for text in " ".join(legend_of(lines)), *(ax.get_xlabel() for ax in others):
        assert all(formula in " ".join(text.split()) for formula in formulas)
    for ax in lines, *others:
        assert_fit_to_print(ax.figure)
    curves = [each for each in lines.lines if each.get_label().startswith("$q$")]
    bounds = [each for each in lines.lines if each.get_label() == "proved bound"]
    assert len({each.get_color() for each in curves}) == 2
    for curve, bound in zip(curves, bounds, strict=True):
        assert bound.get_color() == curve.get_color()
        assert_allclose(bound.get_ydata(), curve.get_ydata())
