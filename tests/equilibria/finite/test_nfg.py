import warnings
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gametools as gt
from gametools.equilibria.finite.nfg import MAX_FILE_BYTES, parse_nfg

PAYOFF_FORM = 'NFG 1 R "t" { "Ann" "Bo" } { 3 2 }\n1 2  1/3 .5  0 0  1e3 -2.5E-1  1 2  0.1 +7.\n'
OUTCOME_FORM = """NFG 1 D "t" {"Ann" "Bo"} {{"1" "2" "3"} {"1" "2"}} "a { comment"
{ {"" 1, 2} {"b" 1/3 .5} {"c" 1000,-1/4} {"d" 1/10, 7} }
1 2 0 3 1 4"""
TABLE = [[[1, 1000], ["1/3", 1], [0, "1/10"]], [[2, -0.25], [0.5, 2], [0, 7]]]
HEADER = 'NFG 1 R "t" { "a" "b" } '


@pytest.mark.parametrize("text", [PAYOFF_FORM, OUTCOME_FORM], ids=["payoffs", "outcomes"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_both_forms_are_read(tmp_path, text, encoding):
    path = tmp_path / "game.nfg"
    path.write_text(text, encoding=encoding, newline="\r\n")
    assert gt.read_nfg(path) == gt.FiniteGame(TABLE, ["Ann", "Bo"], [[1, 2, 3], [1, 2]], "t")


def test_the_first_players_action_changes_fastest():
    game = parse_nfg('NFG 1 R "" {"" "" ""} {2 3 4} ' + " ".join(map(str, range(72))), "")
    for player, first, second, third in np.ndindex(3, 2, 3, 4):
        assert game.payoffs[player, first, second, third] == player + 3 * (first + 2 * (second + 3 * third))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "begins with NFG 1 R"),
        ('EFG 2 R "tree"', "begins with NFG 1 R"),
        ('NFG 1 R "t', "never closed"),
        ('NFG 1 R "t" { } { }', "at least one player"),
        (HEADER + "{ 2 }", "names 2 players but gives actions for 1"),
        (HEADER + "{ 1 0 }", "at least one action"),
        (HEADER + "{ 1 -1 }", "number of actions"),
        (HEADER + "{ 1 1 } 1", "2 payoffs.*the end of the file"),
        (HEADER + "{ 1 1 } 1 2 3", "Expected the end of the file"),
        (HEADER + "{ 1 1 } 1,5", "found ','"),
        (HEADER + "{ 1 1 }\n\n1 nan", "line 3: 'nan' is not a number"),
        (HEADER + "{ 1 1 } 1 1/0", "divides by zero"),
        (HEADER + "{ 1 1 } 1 1e999999999", "exponent"),
        (HEADER + "{ 1 1 } 1 1e-999999999", "exponent"),
        (HEADER + "{ 1 1 } 1 1e309", "past the limit"),
        pytest.param(HEADER + "{ 1 1 } 1 " + "9" * 10**6, "digits", id="long number"),
        pytest.param('NFG 1 R "t" {' + '"" ' * 100, "number of players", id="many players"),
        (HEADER + "{ 99999999999 2 }", "past the limit of 1,000"),
        ('NFG 1 R "t" {"" "" ""} { 999 999 999 }', "past the limit of 2,000,000"),
        (HEADER + '{ 1 1 } { {"" 1 2} } 2', "from 0 to 1"),
        (HEADER + '{ 1 1 } { {"" 1} } 1', "one payoff per player"),
        (HEADER + '{ 1 1 } { {"" 1 2 3} } 1', "close the outcome"),
    ],
)
def test_bad_files_are_refused_with_their_cause(text, cause):
    with pytest.raises(gt.InputError, match=cause):
        parse_nfg(text, "game.nfg")


def test_a_file_past_the_limit_is_refused(tmp_path):
    with open(tmp_path / "huge.nfg", "wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(gt.InputError, match="past the limit"):
        gt.read_nfg(tmp_path / "huge.nfg")


FRAGMENTS = st.sampled_from(
    [*'{}",\\/.-e0 \n', "", "NFG", "1e999999999", "1e308", "1e-400", "9" * 5000, "٣", "²", "1_0", '""', "{}"]
)


@st.composite
def damaged_files(draw):
    text = draw(st.sampled_from([PAYOFF_FORM, OUTCOME_FORM]))
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        text = text[:start] + draw(FRAGMENTS | st.text(max_size=2)) + text[start + draw(st.integers(0, 4)) :]
    return text.encode()


@settings(max_examples=400)
@given(damaged_files() | st.binary() | st.text().map(lambda text: (HEADER + text).encode()))
def test_any_file_gives_a_result_or_an_input_error(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "any.nfg"
    path.write_bytes(content)
    try:
        result = gt.nash(path)
    except gt.InputError as error:
        outcome = str(path) in str(error)
    else:
        outcome = result.complete and result.to_json()
    assert outcome


NAMES = st.text(st.sampled_from('\\"{}, a\n') | st.characters(codec="utf-8", exclude_characters="\0\r"), max_size=6)
PAYOFFS = st.floats(allow_nan=False, allow_infinity=False) | st.fractions(-(10**30), 10**30)


@settings(max_examples=60)
@given(st.lists(PAYOFFS, min_size=12, max_size=12), st.lists(NAMES, min_size=8, max_size=8))
def test_writing_loses_nothing(tmp_path_factory, payoffs, names):
    table = np.array(payoffs, dtype=object).reshape(2, 2, 3)
    game = gt.FiniteGame(table, names[:2], [names[2:4], names[4:7]], names[7])
    path = tmp_path_factory.getbasetemp() / "written.nfg"
    with warnings.catch_warnings(action="ignore", category=gt.GametoolsWarning):
        gt.write_nfg(game, path)
    again = gt.read_nfg(path)
    assert again == game
    assert list(map(Fraction, again.payoffs.ravel())) == list(map(Fraction, payoffs))


@pytest.mark.parametrize("name", ["Zürich", "two  spaces", "ends in\\"])
def test_a_name_that_gambit_cannot_read_is_announced(tmp_path, name):
    with pytest.warns(gt.GametoolsWarning, match="Gambit may refuse"):
        gt.write_nfg(gt.FiniteGame([[1]], [name]), tmp_path / "game.nfg")
    assert gt.read_nfg(tmp_path / "game.nfg").players == (name,)


def test_a_refused_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "game.nfg"
    path.write_text("old")
    with pytest.raises(gt.InputError, match="cannot hold"):
        gt.write_nfg(gt.FiniteGame([[1]], actions=[["a\rb"]]), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
