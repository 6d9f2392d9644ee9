"""A mistyped key or value leads to what was meant, or to the list of choices, and never to a look-alike."""

import pytest

import gametools as gt
from gametools.base.errors import misspelt, suggest
from gametools.game.fields import OTHER_NAMES
from gametools.game.scenario import SECTIONS

KEYS = [(section, key) for section, kind in SECTIONS.items() for key in kind.model_fields]


def refusal(setting):
    key, _, value = setting.partition("=")
    with pytest.raises(gt.InputError) as caught:
        gt.load("game-a", overrides={key: value or 1})
    return str(caught.value)


@pytest.mark.parametrize(
    ("setting", "meant"),
    [
        ("protocol.stepSize", "'step_size'"),
        ("protocol.max_rounds", "'rounds'"),
        ("protocol.aggregation", "'aggregator'"),
        ("protocol.LR", "protocol.step_size"),
        ("protocol.constant", "payment.constant"),
        ("protocol.weight_decay", "clients.l2"),
        ("clients.weights", "protocol.weights"),
        ("clients.rounds", "protocol.rounds"),
        ("clients.noise", "clients.noise_std"),
        ("deviation.noise", "deviation.max_noise"),
        ("deviation.message", "'messages'"),
        ("deviation.max_scaling", "simulation.max_scaling"),
        ("clients.bias", "clients.intercept"),
        ("clients.seed", "clients.split_seed"),
        ("simulation.n", "simulation.replicates"),
        ("rounds", "protocol.rounds"),
        ("lr", "protocol.step_size"),
        ("prior.sigma", "prior.optima_std"),
        ("payment.schedule", "payment.constant"),
        ("payment.eps", "'epsilon'"),
        ("clients.model=quadratic.", "'quadratic'"),
        ("payment.rule=groves", "'audited-groves'"),
        ("protocol.aggregator=trimmed_mean", "'trimmed-mean'"),
        ("deviation.scalings=a=>1", "'a>=1'"),
        ("payment.formula=norm2(prev)", "'previous'"),
        ("payment.formula=n*norm2(m)", "'N'"),
    ],
)
def test_what_was_meant_is_offered(setting, meant):
    assert f"Did you mean {meant}?" in refusal(setting)


@pytest.mark.parametrize(
    "setting",
    [
        *("description", "protocol.strategy", "protocol.time", "protocol.partition", "clients.dim"),
        *("clients.optimizer", "clients.timing", "deviation.actions", "payment.rule=cosine", "clients.model=median"),
        *("protocol.aggregator=min", "protocol.step_size=theorem6", "payment.constant=constant"),
        *("protocol.mu", "payment.beta", "payment.weight", "clients.samples", "simulation.steps", "protocol.c"),
        *("deviation.scalings=a<=1", "deviation.scalings=abs(a)>=1", "payment.formula=norm2(median)"),
    ],
)
def test_a_look_alike_is_not(setting):
    assert "Choose from: " in refusal(setting)


@pytest.mark.parametrize(
    "setting",
    [
        *(f"protocol.aggregator={kind}-median" for kind in ("clipped", "trimmed", "weighted", "k")),
        *(f"protocol.aggregator={name}" for name in ("geometric-mean", "multi-krum", "MultiKrum", "mkrum", "bulyan")),
        "payment.rule=cosine-distance",
    ],
)
def test_another_rule_is_sent_to_a_plug_in_and_is_no_misspelling(setting):
    message = refusal(setting)
    assert "file.py:name" in message
    assert "Did you mean" not in message


def test_an_epsilon_typed_under_a_table_is_sent_to_the_top():
    assert "above the first table" in refusal("deviation.epsilon")


def test_every_single_slip_in_a_key_leads_back_to_it():
    for section, key in KEYS:
        for place in range(len(key) if len(key) > 3 else 0):
            start, letter, rest = key[:place], key[place], key[place + 1 :]
            slips = start + rest, start + letter * 2 + rest, start + "q" + rest, start + rest[:1] + letter + rest[1:]
            for typed in slips:
                assert key in misspelt(typed, SECTIONS[section].model_fields), typed


def test_other_names_lead_to_real_keys():
    assert {tuple(home.split(".")) for home in OTHER_NAMES} <= set(KEYS)


def test_equally_near_choices_are_all_offered():
    assert suggest("game", ["game-a", "game-b", "x1"]) == "Did you mean 'game-a' or 'game-b'?"


def test_a_word_that_is_both_a_slip_and_a_beginning_gets_both():
    assert suggest("const", ["cost", "constant", "players"]) == "Did you mean 'constant' or 'cost'?"
