"""``figures --scenario``, and the same figures as functions."""

import dataclasses
import itertools
import math

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import gametools as gt
from gametools.plots.figures import SCENARIO_FIGURES
from gametools.plots.study import calibration, gains, training, utility, witness
from gametools.plots.study.study import Study
from tests.games import mean_game
from tests.plots.pictures import assert_embeds_truetype, assert_fit_to_print, legend_of, line

SHORT = {"protocol.rounds": 3, "payment.constant": 0.001}


@pytest.fixture(scope="module")
def checked():
    return gt.check(gt.load("game-a").replace(SHORT))


def test_the_command_writes_all_five_with_the_mean_game_s_closed_forms(cli, tmp_path):
    outcome = cli("figures", "--scenario", "proposition-3", "--set", "epsilon=0.1", "--out", tmp_path, "--json")
    assert (outcome.code, outcome.json["left_out"]) == (0, [])
    expected = {f"{name}.{kind}" for name in SCENARIO_FIGURES for kind in ("pdf", "png", "csv")}
    assert {path.name for path in tmp_path.iterdir()} == expected
    assert_embeds_truetype((tmp_path / "witness.pdf").read_bytes())
    data = {name: pd.read_csv(tmp_path / f"{name}.csv") for name in SCENARIO_FIGURES}

    def gain(scaling):
        return 13 / 3 - (scaling - 3) ** 2 - (scaling**2 + 2) / 9

    own = data["gains"].query("client == 0").set_index("lie")
    assert_allclose(own.loc["a ≥ 1", ["gain", "upper_bound", "epsilon"]].astype(float), [289 / 90, 289 / 90, 0.1])
    assert_allclose(own.gain[["bias", "any message"]], [4, 4 + 1 / 9])  # no bias is left, and then no own noise
    assert_allclose(data["witness"].iloc[-1][["scaling_0", "loss_saved"]].astype(float), [2.7, 289 / 90])
    unpaid = data["utility"].query("constant == 0")
    assert_allclose(unpaid.gain, gain(unpaid.scaling), atol=1e-7)
    assert unpaid.scaling.max() > 2.7
    ends = data["training"].groupby("play").last()
    assert_allclose(ends.loss_0[["all truthful", "client 0 lying"]], [13 / 3, 13 / 3 - 289 / 90])
    assert_allclose(ends.mean_loss["equilibrium"], gt.equilibrium(gt.load("proposition-3")).global_loss)
    probes = data["calibration"]
    assert (probes.gain[probes.multiple < 0.99 * probes.interval_low] > 0.1).all()
    assert (probes.gain[probes.multiple >= probes.interval_low] <= 0.1 + 1e-9).all()


@pytest.mark.parametrize("engine", ["exact", "simulation"])
def test_each_utility_curve_is_what_evaluate_gives_at_its_constant(checked, engine):
    study = Study(checked.source, engine)
    study.check = checked
    data = utility.tabulate(study)
    assert data.constant.nunique() >= 4
    assert set(data.constant[data.in_scenario]) == {0.001}
    for row in data.groupby("constant").last().reset_index().itertuples():
        scenario = checked.source.replace({"payment.constant": row.constant})
        run = gt.evaluate(scenario, checked.worst_client, row.scaling, engine=engine)
        assert_allclose(row.gain, run.gain)
        assert (row.low < run.gain < row.high) == (engine == "simulation")


@pytest.mark.parametrize("lies", [{"deviation.coalition": 2}, {"deviation.messages": "any"}])
def test_a_witness_s_effects_end_at_its_gain(checked, lies):
    result = gt.check(checked.source.replace(lies))
    ax = gt.plots.plot_witness(result)
    saved, paid = (line(ax, label).get_ydata()[-1] for label in ("loss saved", "extra payments so far"))
    assert_allclose(saved - paid, result.worst.gain)
    assert_fit_to_print(ax.figure)


def test_a_figure_that_does_not_apply_is_left_out_with_the_reason(tmp_path):
    (tmp_path / "witness.pdf").touch()
    scenario = gt.load("game-a").replace({"protocol.rounds": 2, "payment.rule": "score"})
    result = gt.figures("witness", "calibration", "utility", scenario=scenario, out=tmp_path)
    assert [each.name for each in result.figures] == ["utility"]
    assert "Left out witness: No lie was found that gains anything" in repr(result)
    assert repr(result).count("earlier build") == 1
    assert "Left out calibration: The score rule has no constant" in repr(result)
    assert result._repr_html_().count("<img") == 1
    with pytest.raises(gt.InputError, match="No lie was found"):
        gt.plots.plot_witness(scenario)


def test_an_unbounded_gain_has_no_equilibrium_and_no_height():
    rivals = {"optima": [1, -1], "noise_std": 1, "reward_weights": [[1, -3], [0, 1]]}
    result = gt.check(gt.Scenario(rivals, {"rounds": 1, "step_size": 0.5}))
    with pytest.warns(gt.GametoolsWarning, match="did not converge"):
        ax = gt.plots.plot_training(result)
    assert legend_of(ax.figure.axes[1]) == ["all truthful", "client 0 lying"]
    ax = gt.plots.plot_gains(result)
    assert math.isnan(line(ax, "best gain found").get_ydata()[0])
    assert legend_of(ax).count("unbounded") == 1
    assert_fit_to_print(ax.figure)


def test_a_name_starts_no_formula_and_no_mathematics(tmp_path):
    rows = pd.DataFrame({"site": ["=1+$x^", "=1+$x^", "b", "b"], "x": [0, 1, 2, 4], "y": [1, 0, 5, 3]})
    clients = {"model": "ridge", "data": rows, "target": "y", "client_column": "site", "l2": 0.1}
    gt.figures("gains", scenario=gt.Scenario(clients, {"rounds": 1, "step_size": 0.1}), out=tmp_path)
    assert set(pd.read_csv(tmp_path / "gains.csv").name) == {"'=1+$x^", "b"}


def test_a_lie_that_overflows_leaves_the_truthful_losses():
    clients = {"optima": [0, 0]}
    study = Study(gt.Scenario(clients, {"rounds": 3, "step_size": 0.5, "start": 1}), "simulation")
    lie = dataclasses.replace(gt.check(study.scenario).clients[0], gain=1.0, witness=gt.Strategy.of([1e120] * 3))
    study.check = dataclasses.replace(gt.check(study.scenario), clients=(lie,))
    play, (truthful, _) = next(training._plays(study))
    assert play == "all truthful"
    assert_allclose(truthful.losses[:, 0], 0.5 / 4 ** np.arange(4))
    assert "diverges" in study.notes[0]


def test_a_crowd_is_ranked():
    ax = gt.plots.plot_gains(mean_game(np.sin(range(14))))
    ranks, found = line(ax, "bias").get_data()
    assert np.all(np.diff(found[np.argsort(ranks)]) < 0)
    assert_fit_to_print(ax.figure)


def test_each_kind_of_lie_has_a_strip_in_which_nothing_touches():
    ax = gt.plots.plot_gains(mean_game([3, 0, 0, 1, -1, 2]).replace({"deviation.scalings": [0.5, 2.5]}))
    titles = ax.get_xticklabels()
    assert [" ".join(title.get_text().split()) for title in titles] == [
        *("scaling 0.5 ≤ a ≤ 2.5", "the same in a pair", "scaling a ≥ 1", "scaling |a| ≥ 1", "bias", "any message")
    ]
    assert_fit_to_print(ax.figure)
    boxes = [label.get_window_extent() for label in (*titles, *ax.get_xticklabels(minor=True))]
    assert not any(first.overlaps(second) for first, second in itertools.combinations(boxes, 2))
    places, found = line(ax, "best gain found").get_data()
    freely = gt.check(mean_game([3, 0, 0, 1, -1, 2]).replace({"deviation": {"messages": "any"}}))
    assert_allclose(found[np.abs(places - ax.get_xticks()[-1]) < 3], [each.gain for each in freely.clients])


def test_a_late_lie_fills_its_picture():
    ax = gt.plots.plot_witness(gt.check(gt.load("diabetes"), 0))
    assert ax.get_xlabel() == "round $t$ (truthful before round 48)"
    assert list(line(ax, "loss saved").get_xdata()) == list(range(44, 51))
    assert 1 in ax.figure.axes[1].get_yticks()


def test_a_calibration_is_checked_at_the_scenario_s_own_constant(checked):
    ax = gt.plots.plot_calibration(checked.source)
    assert_allclose(line(ax, "in use").get_xdata(), 0.001)
    assert_allclose(dict(zip(*line(ax, "best gain found").get_data(), strict=True))[0.001], checked.worst.gain)
    assert np.isfinite(line(ax, "proved bound").get_ydata()).all()


def test_a_simulated_calibration_shows_constants_that_fail():
    scenario = mean_game([3, 0, 0]).replace({"epsilon": 0.1, "simulation.replicates": 32})
    result = calibration.surveyed(Study(scenario, "simulation"))
    for probe in result.probes[:2]:
        assert probe.multiple < result.low / 2
        best = gt.check(scenario.replace({"payment.constant": probe.multiple})).worst.gain
        assert (probe.verdict, probe.upper_bound) == ("violated", None)
        assert probe.gain == pytest.approx(best, rel=0.3)


def test_play_that_stops_early_is_an_equilibrium_only_within_epsilon():
    scenario = mean_game([2, 1, -1])
    found = gt.equilibrium(scenario, max_iterations=1)
    assert found.status == "stopped"
    for share, name in (0.99, "1 best response each"), (1.01, "ε-equilibrium"):
        assert training._name_of(found, scenario.replace({"epsilon": share * max(found.regret)}).game) == name


def test_a_coalition_s_bound_needs_every_coalition(checked):
    pairs = Study(checked.source.replace({"deviation.coalition": 2})).check
    rows = gains._rows("pairs", pairs, coalitions=True)
    assert_allclose(rows.gain, [max(each.gain for each in pairs.coalitions if i in each.members) for i in range(5)])
    assert rows.upper_bound.notna().all()
    assert rows.members[pairs.worst_client] == " + ".join(map(str, pairs.worst_members))
    fewer = dataclasses.replace(pairs, coalitions=pairs.coalitions[:1])
    assert gains._rows("pairs", fewer, coalitions=True).upper_bound.isna().all()


def test_a_second_panel_stays_within_the_axes_given(checked):
    figure, data = Figure(), witness.tabulate(Study(checked))
    for ax in figure.add_subplot(1, 2, 1), figure.add_axes((0.6, 0.1, 0.3, 0.8)):
        room = ax.get_position().padded(1e-9)
        witness.draw(ax, data)
        lower, upper = ax.get_position(), figure.axes[-1].get_position()
        assert room.y0 < lower.y0 < lower.y1 < upper.y0 < upper.y1 < room.y1
    ax = Figure().add_subplot()
    assert gt.plots.plot_utility(checked, ax) is ax


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("gains",), "add --scenario"),
        (("--set", "epsilon=1"), "Add --scenario"),
        (("--engine", "exact"), "Add --scenario"),
        (("witnes", "--scenario", "x1"), "Did you mean 'witness'?"),
        (("--scenario", "x1", "--set", "protocol.aggregator=median", "--engine", "exact"), "does not apply"),
    ],
)
def test_bad_input_is_refused_before_any_work(cli, tmp_path, arguments, cause):
    outcome = cli("figures", *arguments, "--out", tmp_path)
    assert outcome.code == 2
    assert cause in outcome.err
    assert not list(tmp_path.iterdir())
