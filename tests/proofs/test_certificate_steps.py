"""Each step of the open-loop certificate, under arbitrary multipliers, is the formula that its argument gives."""

import functools
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from gametools.engines.exact.arithmetic import FLOATS
from gametools.engines.exact.play import Slopes
from gametools.engines.exact.rounding import RoundingErrors
from gametools.proofs import certificate
from gametools.proofs.certificate import Multipliers, Rounds, best_gain_in_one_round
from gametools.proofs.limits import Limits
from tests.proofs.plain import (
    dot,
    is_positive,
    matrix,
    play_of,
    rounds_of,
    scenario_of,
    square,
    step_back,
    twice,
    variables,
)

errors_of = functools.cache(RoundingErrors.of)

# The game, the witness, and each round's price, slack, allowance and alignment.
CASES = [
    (("additive", (1, 2.5), 0.3), (1, 2.5, 1), [(0.1, 0.2, 0.03, 1), (0.2, 0.7, 0.05, 1), (0.06, 0.3, 0.04, 1)]),
    (("absences", "|a|>=1", 0.3), (1.2, -1, 1), [(0.1, 0, 0.03, 1), (0.02, 0.1, 0.05, 1), (0.03, 0, 0.04, 1)]),
    (("batches", (0.5, 3), 0.3), (2, 0.5, 3), [(0.1, 0.2, 0.03, 1), (0.2, 0.7, 0.05, 1), (0.9, 0.3, 0.04, 1)]),
    (("quiet", (1, 1.5), 0.3), (1.4, 1, 1), [(0.1, 0.2, 0.03, 0), (0.2, 0.7, 0.05, 1), (0.06, 0.3, 0.04, 1)]),
    (("absences", "a>=1", 0.3), (1, 1.3, 1), [(0, 0.2, 0.03, 1), (0.2, 30, 0.05, 0), (0.1, 9, 0.04, 1)]),
    (("batches", "a>=1", 2), (1.5, 1, 1), [(0, 0, 0.3, 1), (0.7, 0.1, 0.5, 1), (0.9, 0, 0.4, 1)]),
    (("additive", "|a|>=1", 2), (-1.5, -1, 1), [(0, 0, 0.3, 1), (0.1, 0.1, 0.5, 1), (0.2, 0, 0.9, 1)]),
    (("quiet", "any", 0.01), (0, 2, 1.2), [(0, 1, 0.3, 1), (0.7, 0.1, 0.5, 1), (0.9, 0.2, 0.4, 1)]),
    (("wide", "a>=1", 0.3), (2, 1, 1), [(0, 0, 0.3, 1), (0.1, 0.1, 0.05, 1), (0.2, 0.2, 0.04, 1)]),
    (("absences", "|a|>=1", 2), (-3, 1, 1), [(0, 0, 0.3, 1), (0.1, 0.1, 0.5, 1), (0.2, 0, 0.4, 1)]),
    (("additive", "any", 0), (1, 1, 1), [(0, 0, 0.3, 1), (0, 99, 1e-4, 1), (0, 99, 1e-4, 1)]),
]


def arguments(key, witness, multipliers):
    play, (price, slack, allowance, aligned) = play_of(witness, *key), np.transpose(multipliers)[..., None]
    limits = Limits.of(scenario_of(*key).game.actions, 3)
    return play, errors_of(play), limits, Multipliers(price, slack, allowance, aligned > 0)


def split_up(now, ends, multipliers, form, directional):
    """Steps 1 to 3: 2⟨u, y⟩ ≤ slack + along · φ² + 2 · pressure · φχ + 2φ⟨r, Δ⟩ − 2χ⟨r, u⟩ + whole · ‖u‖²."""
    (c1, c2), (price, slack, allowance, aligned) = ends, multipliers
    y, probe, spread = now.K @ now.z + (price * c1 * now.g - now.a * now.R @ now.g), now.g.copy(), now.g[:, 1:-2]
    if directional and not form.sample_channels and 2 * dot(spread, spread) < dot(now.g, now.g):
        probe[:, 1:-2] = 0
    n, slope = dot(probe, now.g), dot(y, now.g) * aligned
    multiplier = max(-slope * np.sign(c1) - slack / 2, 0) / abs(c1) if c1 else 0
    margin = (slope + multiplier * c1) ** 2 / slack if slack else 0
    found = SimpleNamespace(n=n, probe=probe * aligned, r=(y - slope * probe / n) * aligned, allowance=allowance)
    found.along, found.pressure, found.is_valid = multiplier * c2 + margin, multiplier * c1, bool(slack or multiplier)
    found.whole, found.c1, found.c2 = 0 if aligned else dot(y, y) / slack, price * c1, price * c2
    return found


def homogeneous(now, parts, state, own, u, on_control=0, on_gap=0):
    """The rest of the challenger's gain, with the price, and the map to w."""
    gap = now.G[:, 1:] @ state + own
    stage = twice(u, now.K[:, 1:] @ state - now.a * now.R @ gap + parts.c1 * gap) - u.T @ now.R @ u
    stage += (parts.c2 + parts.whole + on_control) * square(u) + on_gap * square(gap)
    return stage, np.vstack([state, now.a * gap + u])


def free_step(form, t, later, now, parts, on_control, on_gap):
    state, own, u = variables(form.states, 2 * bool(form.sample_channels), 2)
    return step_back(form, t, later, *homogeneous(now, parts, state, own if own.size else 0, u, on_control, on_gap), 2)


def plain_step(form, t, later, now, parts):
    size = np.sqrt(dot(parts.r, parts.r) / parts.n) + abs(parts.pressure) / parts.n
    on_control = parts.allowance + max(parts.along, 0) / parts.n
    on_gap = (size + 1e-6 * parts.allowance) ** 2 / parts.allowance
    return (free_step(form, t, later[0], now, parts, on_control, on_gap),) * 2


def directional_step(form, t, later, now, parts):
    """The weights may be any positive ones, as the means are credited with what the random parts are charged."""
    n, random = parts.n, np.s_[:, 1:] if form.sample_channels else np.s_[:, 1:-2]
    of_g, of_r = np.linalg.norm(parts.probe[random]), np.linalg.norm(parts.r[random])
    sizes = np.array([of_g * (np.linalg.norm(parts.r) + abs(parts.pressure) / n**0.5) / n, of_r / n**0.5])
    on_u = (1e-6 + sizes / (sizes.sum() or 1)) * parts.allowance
    on_gap = (sizes + 1e-6 * on_u) ** 2 / on_u
    on_u[0] += 2 * max(parts.along, 0) * of_g / n**1.5
    spread = free_step(form, t, later[1], now, parts, on_u.sum(), on_gap.sum())

    state, u, b, u_g, u_r, gap_g, gap_r = variables(form.states, 2, 1, 1, 1, 1, 1)
    stage, inputs = homogeneous(now, parts, state, 0, u)
    noise, gap, g, r = np.trace(now.noise), now.G[:, 1:] @ state, parts.probe[:, :1].T, parts.r[:, :1].T
    on_noise = parts.r[:, -2:] @ np.linalg.pinv(now.g[:, -2:])
    phi, chi = (g @ u + noise * g.any() * b + of_g * u_g) / n, (g @ gap + of_g * gap_g) / n
    stage += parts.along * square(phi) + parts.pressure * twice(phi, chi)
    stage += twice(phi, r @ gap + of_r * gap_r) - twice(chi, r @ u + dot(on_noise, now.noise) * b + of_r * u_r)
    stage -= sum(weight * square(each) for weight, each in zip([*on_u, *on_gap], [u_g, u_r, gap_g, gap_r], strict=True))
    stage -= (dot(spread.pivot + on_u.sum() * np.eye(2), now.noise) if noise else parts.allowance) * square(b)
    stage += inputs.T @ matrix(form.scatter(later[1], t)) @ inputs
    if form.sample_channels:
        stage += state.T @ matrix(form.sample_cost(spread.on_noise, t)) @ state
    return step_back(form.without_noise(), t, later[0], stage, inputs, 7), spread


@functools.cache
def expected(case, directional):
    """From the second round on, the two recursions' steps and whether they hold; and the first round's best gain."""
    play, _, limits, _ = arguments(*CASES[case])
    form, rounds, steps, holds = play.form.between_paths(), rounds_of(play), {}, {}
    ends = np.hstack(limits.inequality(play.scalings, FLOATS)[1:]) * limits.binds(play.scalings)
    later = [np.zeros((form.states,) * 2)] * 2
    for t in 2, 1:
        parts = split_up(rounds[t], ends[t], CASES[case][2][t], form, directional)
        steps[t] = (directional_step if directional else plain_step)(form, t, later, rounds[t], parts)
        later = [step.value for step in steps[t]]
        holds[t] = parts.is_valid and all(is_positive(step.pivot) for step in steps[t])
    now = rounds[0]
    lie = np.vstack([0 * now.z[1:], now.g])
    mean, spread = np.split(now.D[1:, 1:] @ lie, [1], axis=1)
    moved = dot(mean, later[0] @ mean) + dot(spread, later[1] @ spread)
    moved += dot(lie, matrix(form.scatter(later[1], 0)) @ lie)
    slope, curvature = dot(now.g, now.K @ now.z - now.a * now.R @ now.g), dot(now.g, now.R @ now.g) - moved
    ends = (each[0, 0].item() for each in (limits.low, limits.high, limits.gap))
    return steps, holds, best_gain_in_one_round((slope, slope), curvature, now.a, *ends)


def close(values):
    return pytest.approx(values, rel=1e-4, abs=1e-7)


@pytest.mark.parametrize("directional", [False, True], ids=["plain", "directional"])
@pytest.mark.parametrize("case", range(len(CASES)))
def test_the_recursions_are_those_of_the_argument(case, directional):
    rounds = Rounds(*arguments(*CASES[case]), directional)
    solutions = certificate._directional(rounds) if directional else [certificate._plain(rounds)] * 2
    each_round, _, opening = expected(case, directional)
    assert certificate._first_round(*arguments(*CASES[case])[:3], *solutions)[0] == close(opening)
    for t, steps in each_round.items():
        for solution, step in zip(solutions, steps, strict=True):
            assert np.allclose(matrix(solution.cost_to_go[t]), step.value, rtol=1e-4, atol=1e-7)
            assert np.allclose(matrix(solution.pivots[t])[:2, :2], step.pivot[:2, :2], rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize("directional", [False, True], ids=["plain", "directional"])
@pytest.mark.parametrize("case", range(len(CASES)))
def test_the_slack_is_the_later_rounds_and_the_first_rounds_best(case, directional):
    (_, holds, opening), given = expected(case, directional), arguments(*CASES[case])
    found = certificate.certify(*given, directional)
    assert found.holds[:, 0].tolist() == [opening < np.inf, holds[1], holds[2]]
    assert found.slack[0] == close(given[-1].slack[1:].sum() + opening if found.holds.all() else np.inf)


@pytest.mark.parametrize(
    ("witness", "multipliers", "is_valid"),
    [
        (1, (0, 0, 1e-9, 1), True),
        (1.5, (0, 1e-9, 0.1, 1), True),
        (1, (-1e-9, 0, 0.1, 1), False),
        (1, (0, -1e-9, 0.1, 1), False),
        (1, (0, 0, 0, 1), False),
        (1, (0, 0, -0.1, 1), False),
        (1, (0, 0, 0.1, 0), False),
        (1, (99, 0, 0.1, 1), False),
        (1.5, (0, 0, 0.1, 1), False),
    ],
    ids=str,
)
@np.errstate(all="ignore")
def test_a_round_needs_multipliers_in_range_and_a_slack_unless_it_is_pressed_on_an_end(witness, multipliers, is_valid):
    given = arguments(("batches", "a>=1", 2), (1, 1, witness), [multipliers] * 3)
    assert Rounds(*given, False).is_valid[2, 0] == is_valid
    assert is_valid or not certificate.certify(*given, False).holds[2, 0]


def test_the_multiplier_is_never_negative_and_the_margin_pays_for_what_it_leaves():
    play, errors, limits, chosen = arguments(("batches", "a>=1", 2), (1, 1, 1), [(0, 0, 0.1, 1)] * 3)
    for share in 0.5, 1.9, 2.1, 2.9, 5:
        rounds = Rounds(play, errors, limits, replace(chosen, slack=share * abs(play.slopes.slope)), False)
        assert np.all((rounds.multiplier > 0) if share < 2 else (rounds.multiplier == 0))
        assert rounds.leftover_cost * rounds.slack == close(
            (play.slopes.slope + rounds.multiplier * rounds.linear) ** 2
        )


@pytest.mark.parametrize("witness", [0.5, 3.0])
def test_the_first_round_keeps_to_its_own_limits(witness):
    play, errors, _, chosen = arguments(("absences", "any", 2), (witness, 1.5, 1.5), [(0, 99, 0.3, 1)] * 3)

    def slack(first, later):
        limits = Limits(*np.transpose([first, later, later])[..., None])
        return certificate.certify(play, errors, limits, chosen, False).slack[0]

    for first in (0.5, 3, 0), (-3, -2, 0), (-np.inf, np.inf, 2):
        assert slack(first, first) == slack(first, (1, 2, 0)) == slack(first, (-np.inf, np.inf, 1)) < np.inf


@pytest.mark.parametrize(
    "name", ["coupling", "stiffness", "gradient", "incentive", "covariance", *Slopes.__match_args__]
)
def test_each_rounding_error_raises_the_slack(name):
    """From a witness on either side of the first round's best scaling."""
    for witness in -1, 2:
        play, errors, *rest = arguments(("absences", "any", 2), (witness, 1, 1), [(0, 99, 0.3, 1)] * 3)
        part = errors.slopes if hasattr(errors.slopes, name) else errors
        more = replace(part, **{name: getattr(part, name) + 1e-6})
        more = more if part is errors else replace(errors, slopes=more)
        before, after = (certificate.certify(play, each, *rest, False).slack[0] for each in (errors, more))
        assert before < after < np.inf
