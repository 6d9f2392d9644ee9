import numpy as np
import pytest
from numpy.testing import assert_allclose

import gametools as gt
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
    assert gt.plots.plot_sweep(result, x="clients.noise_std").get_xlabel().startswith("clients.noise_std")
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
    assert len(line(ax, "violated").get_xdata()) == np.sum(cells > 0.01)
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
    assert_fit_to_print(gt.plots.plot(swept(grid)).figure)


def test_the_plot_option(cli, tmp_path):
    files = "--out", tmp_path / "rows.csv", "--plot", tmp_path / "rows.pdf"
    assert cli("sweep", "proposition-3", "--vary", "payment.constant=[0, 0.1]", *files).code == 0
    assert (tmp_path / "rows.pdf").read_bytes().startswith(b"%PDF")
