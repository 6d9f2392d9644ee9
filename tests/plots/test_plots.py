"""The plots of a check, a calibration and an equilibrium, and what all plots share."""

import dataclasses
import io
import math
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import gametools as gt
from gametools.plots.labels import math_number
from tests.games import mean_game
from tests.plots.pictures import assert_embeds_truetype, assert_fit_to_print, legend_of, line


@pytest.fixture(scope="module")
def checked():
    return gt.check(mean_game([3, 0, 0]))


def with_clients(result, *changes):
    clients = tuple(dataclasses.replace(c, **each) for c, each in zip(result.clients, changes, strict=True))
    return dataclasses.replace(result, clients=clients)


def drawn_text(figure):
    """Mathematics is written glyph by glyph, so only plain text is found whole."""
    buffer = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        Figure.savefig(figure, buffer, format="svg")
    return buffer.getvalue()


def test_a_check_shows_each_bracket_beside_epsilon(checked):
    ax = gt.plots.plot_check(checked)
    assert_allclose(line(ax, "best gain found").get_ydata(), [289 / 90, 0, 0])
    assert_allclose(line(ax, "proved bound").get_ydata(), [289 / 90, 0, 0], atol=1e-9)
    assert_allclose(line(ax, r"$\varepsilon = 0.01$").get_ydata(), 0.01)
    assert ax.get_legend().get_title().get_text() == "Verdict: violated"
    assert_fit_to_print(ax.figure)


@pytest.mark.parametrize("gain", [1e-300, 5.0, 1e200, 1e308, math.inf, math.nan])
def test_a_missing_bound_never_looks_like_a_proved_one(checked, gain):
    endless = {"gain": gain, "unbounded": True, "upper_bound": None}
    ax = gt.plots.plot(with_clients(checked, endless, {"upper_bound": None}, {}))
    assert list(line(ax, "unbounded").get_xdata()) == [0]
    assert list(line(ax, "no bound proved").get_xdata()) == [1]
    assert list(np.isfinite(line(ax, "proved bound").get_ydata())) == [False, False, True]
    assert_fit_to_print(ax.figure)


def test_sampled_gains_have_intervals_and_diverged_runs_are_marked(checked):
    lost = {"gain_interval": (-math.inf, math.inf), "diverged": 3}
    result = with_clients(checked, {"gain_interval": (3, 4)}, lost, {"gain_interval": (0, 0)})
    ax = gt.plots.plot(dataclasses.replace(result, engine="simulation"))
    assert_allclose(ax.containers[0].lines[2][0].get_segments()[0], [(0, 3), (0, 4)])
    assert list(line(ax, "runs diverged").get_xdata()) == [1]
    assert_fit_to_print(ax.figure)


def test_an_endless_interval_is_flagged(checked):
    endless = {"gain_interval": (-math.inf, math.inf), "upper_bound": None}
    ax = gt.plots.plot(dataclasses.replace(with_clients(checked, endless, {}, endless), engine="simulation"))
    assert list(line(ax, "no finite interval").get_xdata()) == [0, 2]
    assert_fit_to_print(ax.figure)


@pytest.mark.parametrize(("optima", "shown"), [([3, 0, -1], 6), (np.linspace(-1, 2, 12), 20)])
def test_a_check_shows_the_coalitions_that_gain_most(optima, shown):
    result = gt.check(mean_game(optima).replace({"deviation.coalition": 2, "deviation.messages": "biased"}))
    ax = gt.plots.plot(result)
    names = [label.get_text() for label in ax.get_xticklabels()]
    drawn = dict(zip(names, line(ax, "best gain found").get_ydata(), strict=True))
    assert len(drawn) == shown
    assert drawn["+".join(map(str, result.worst.members))] == result.worst.gain
    assert_fit_to_print(ax.figure)


def test_a_repair_shows_each_rule_s_gain_and_cost():
    result = gt.repair(mean_game([3, 0, 0]))
    ax, rules = gt.plots.plot(result), (result.original, *result.candidates)
    assert_allclose(ax.containers[0].datavalues, [each.cost for each in rules])
    assert_allclose(line(ax.figure.axes[1], "best gain found").get_ydata(), [each.gain for each in rules])
    assert_fit_to_print(ax.figure)


def test_an_axis_of_zeros_is_not_scaled_to_rounding():
    ax = gt.plots.plot(gt.check(gt.load("game-a").replace({"epsilon": 0, "protocol.rounds": 4})))
    assert ax.get_ylim() == (-1, 1)


def test_two_hundred_clients():
    scenario = mean_game(np.linspace(-1, 2, 200))
    ax = gt.plots.plot(gt.check(scenario))
    assert len(line(ax, "best gain found").get_xdata()) == 200
    assert len(ax.get_xticks()) < 12
    assert_fit_to_print(ax.figure)
    ax = gt.plots.plot(gt.equilibrium(scenario, start=np.linspace(1, 2, 200), max_iterations=0))
    assert legend_of(ax) == ["client 197", "client 198", "client 199", "197 others", "truthful"]
    assert_fit_to_print(ax.figure)


def test_names_stay_text(checked):
    names = (r"$\frac$ a_b", "_x [b]\x1b", "é北")
    shown = (r"0 ($\frac$ a_b)", r"1 (_x [b]\x1b)", r"2 (é\u5317)")
    dynamics = dataclasses.replace(gt.equilibrium(checked.source), names=names)
    for result in with_clients(checked, *({"name": name} for name in names)), dynamics:
        text = drawn_text(gt.plots.plot(result).figure)
        assert all(f">{label}<" in text for label in shown)


def test_long_names_leave_room_for_the_data(checked):
    ax = gt.plots.plot(with_clients(checked, *({"name": "W" * 500 + end} for end in "abc")))
    assert_fit_to_print(ax.figure)
    assert ax.get_window_extent().height > ax.figure.dpi


def test_a_calibration_shows_its_interval_and_recommendation():
    result = gt.calibrate(gt.load("game-a").replace({"clients.noise_std": 0.05}))
    ax = gt.plots.plot_calibration(result)
    (band,) = ax.patches
    assert_allclose(band.get_patch_transform().transform(band.get_path().vertices)[:, 0].max(), result.high)
    assert_allclose(line(ax, "recommended").get_xdata(), result.multiple)
    assert "against any per-round scaling with a ≥ 1" in ax.get_legend().get_title().get_text()
    assert_fit_to_print(ax.figure)


@pytest.mark.parametrize("per_round", [False, True])
def test_an_impossible_calibration_shows_a_gain_above_epsilon_everywhere(per_round):
    ax = gt.plots.plot(gt.calibrate(gt.load("x1"), per_round=per_round))
    assert_allclose(line(ax, "gain of the lies found, at every $C$").get_ydata(), 3 / 8)
    assert not ax.patches
    assert "recommended" not in legend_of(ax)
    assert_fit_to_print(ax.figure)


def test_a_calibration_that_needs_no_payment():
    ax = gt.plots.plot(gt.calibrate(mean_game([0, 0])))
    assert_allclose(line(ax, "recommended").get_xdata(), 0)
    assert_fit_to_print(ax.figure)


def test_a_designed_schedule_is_drawn_by_round():
    result = gt.calibrate(gt.load("game-a").replace({"protocol.rounds": 4}), per_round=True)
    ax = gt.plots.plot(result)
    assert_allclose(ax.lines[0].get_data(), [(1, 2, 3, 4), result.constants])
    assert_fit_to_print(ax.figure)


def test_diverged_dynamics():
    ax = gt.plots.plot_equilibrium(gt.equilibrium(mean_game([1, -1], noise=0)))
    assert_allclose(line(ax, "client 0").get_ydata()[:4], [1, 3, 7, 11])
    assert ax.get_legend().get_title().get_text() == "Status: diverged"
    assert_fit_to_print(ax.figure)


def test_dynamics_that_end_in_an_unbounded_gain_do_not_look_settled():
    rivals = {"optima": [1, -1], "noise_std": 1, "reward_weights": [[1, -3], [0, 1]]}
    ax = gt.plots.plot(gt.equilibrium(gt.Scenario(rivals, {"rounds": 2, "step_size": 0.5})))
    assert list(line(ax, "unbounded gain").get_xdata()) == [0]


def test_a_schedule_is_shown_by_its_boldest_scaling():
    result = gt.equilibrium(
        gt.load("x2").replace({"deviation.scalings": "any"}), start=[[2, -1], [1, 3]], max_iterations=0
    )
    assert [each.get_ydata()[0] for each in gt.plots.plot(result).lines[:2]] == [-1, 3]


def test_plots_change_no_global_state_and_use_the_axes_given(checked, tmp_path):
    scenario = checked.source
    results = (checked, gt.calibrate(scenario), gt.equilibrium(scenario), gt.sweep(scenario, {"epsilon": [1, 2]}))
    with matplotlib.rc_context({"font.size": 17, "pdf.fonttype": 3}):
        before = dict.copy(matplotlib.rcParams), plt.get_fignums()
        for result in results:
            ax = Figure().add_subplot()
            assert gt.plots.plot(result, ax) is ax
            assert ax.lines
            assert ax.xaxis.label.get_fontsize() == 17
            assert gt.plots.plot(result).xaxis.label.get_fontsize() == 9
        gt.plots.plot(checked).figure.savefig(tmp_path / "own.pdf", metadata={"CreationDate": None})
        assert (dict.copy(matplotlib.rcParams), plt.get_fignums()) == before
    assert_embeds_truetype((tmp_path / "own.pdf").read_bytes())


def test_a_notebook_shows_the_figure(checked):
    assert gt.plots.plot(checked).figure._repr_png_().startswith(b"\x89PNG")


def test_wrong_arguments_are_refused(checked):
    with pytest.raises(gt.InputError, match="no plot of a Scenario"):
        gt.plots.plot(checked.source)
    with pytest.raises(gt.InputError, match="needs the result of sweep"):
        gt.plots.plot_sweep(checked)
    with pytest.raises(gt.InputError, match="one Matplotlib Axes"):
        gt.plots.plot(checked, Figure())


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0"), (0.01, "0.01"), (1e-4, "10^{-4}"), (3714.2, "3710"), (0.12345, "0.123"), (2.5e7, r"2.5 \times 10^{7}")],
)
def test_numbers_in_mathematics(value, text):
    assert math_number(value) == text


@pytest.mark.parametrize(
    ("command", "file", "start", "code"),
    [("check", "a.pdf", b"%PDF", 1), ("calibrate", "new/b.PNG", b"\x89PNG", 0), ("equilibrium", "c.svg", b"<?xml", 0)],
)
def test_the_plot_option_writes_the_same_file_each_time(cli, tmp_path, command, file, start, code):
    contents = set()
    for _ in range(2):
        outcome = cli(command, "proposition-3", "--json", "--plot", tmp_path / file)
        assert (outcome.code, outcome.json["format"]) == (code, 1)
        contents.add((tmp_path / file).read_bytes())
    (content,) = contents
    assert content.startswith(start)


@pytest.mark.parametrize("file", ["plot.jpg", "plot", "folder.pdf"])
def test_a_bad_plot_path_is_refused_before_the_work(cli, tmp_path, file):
    (tmp_path / "folder.pdf").mkdir()
    outcome = cli("check", "proposition-3", "--plot", tmp_path / file)
    assert (outcome.code, outcome.out) == (2, "")
    assert file in outcome.err


def test_threads_draw_the_same_bytes_and_leave_the_settings_alone(tmp_path):
    result, paths = gt.check(gt.load("x1")), [tmp_path / f"{number}.svg" for number in range(6)]
    with matplotlib.rc_context({"font.size": 23}), ThreadPoolExecutor(6) as threads:
        before = dict(matplotlib.rcParams.copy().find_all("font|axes|savefig"))
        list(threads.map(lambda path: gt.plots.save_plot(result, path), paths))
        assert dict(matplotlib.rcParams.find_all("font|axes|savefig")) == before
    assert len({path.read_bytes() for path in paths}) == 1
