"""What the stages of the search may spend. Work is estimated from the game's size, never timed, so that results repeat.

A unit is about a second on one core.
"""

import math
from collections.abc import Sequence

from gametools.checking.exact.bracket import Bracket
from gametools.proofs.problem import BestResponseProblem

BUDGET_TO_NARROW = 3.0
"""For one stage, where it can only narrow a bracket."""
BUDGET_TO_DECIDE = 200.0
"""For one stage, where the verdict hangs on it."""
BUDGET_ALONE = 20.0
"""For one stage, where one client is checked."""
MAX_COUPLED_ENTRIES = 5_000_000
"""Rounds × the state's size², where separate coordinates must be held as one block."""
_MOST_PARTS_BY_SIGN, _MOST_PARTS_BY_SIZE = 64, 512
_MOST_ROUNDS_SPLIT = 24


def _size(problem: BestResponseProblem, *, coupled: bool) -> tuple[int, int, int]:
    """Rounds, blocks, and the size of a block's state, with the members taking turns."""
    mechanism, count = problem.engine.mechanism, len(problem.members)
    blocks, width = (1, problem.game.dimension) if coupled else (mechanism.blocks, mechanism.width)
    return problem.game.rounds * count, blocks, 1 + width * (sum(mechanism.memory.values()) + count - 1)


def _of_one_pass(problem: BestResponseProblem, *, coupled: bool = False) -> float:
    rounds, blocks, states = _size(problem, coupled=coupled)
    if coupled and problem.engine.mechanism.blocks > 1 and rounds * states**2 > MAX_COUPLED_ENTRIES:
        return math.inf
    is_additive = problem.game.participation is None and problem.engine.mechanism.messages.tensor is None
    channels = 0 if is_additive else 4e-9 * states**4
    return rounds * (1e-7 + blocks * (3e-8 * states**2 * (1 + states / 50) + channels))


def of_restarts(problem: BestResponseProblem) -> float:
    return 600 * _of_one_pass(problem) + 3e-3 * problem.game.rounds


def of_certificates(problem: BestResponseProblem) -> float:
    return 20 * _of_one_pass(problem, coupled=True) + 5e-4 * problem.game.rounds


def of_sign_splits(problem: BestResponseProblem) -> float:
    return 6 * of_certificates(problem)


def parts_by_sign(bracket: Bracket) -> int:
    """How many parts may be bounded by certificates."""
    budget = BUDGET_TO_DECIDE / 20 if bracket.is_undecided else BUDGET_TO_NARROW / 3
    return int(min(_MOST_PARTS_BY_SIGN, 4 + budget / (40 * _of_one_pass(bracket.problem, coupled=True))))


def _of_solving(problem: BestResponseProblem) -> float:
    """One semidefinite program."""
    if _of_one_pass(problem, coupled=True) == math.inf:
        return math.inf
    (rounds, _, states), controls = _size(problem, coupled=True), problem.game.dimension
    entries = (states + controls) * (states + controls + 1) // 2
    each_round = entries**2 * (1 + entries / 100) + 1000
    per_entry = 8e-7 if problem.game.population.noise_std.any() else 4e-7
    return per_entry * rounds * each_round


def of_program(problem: BestResponseProblem) -> float:
    return _of_solving(problem) + of_restarts(problem) / 2


def _of_a_part_by_size(problem: BestResponseProblem) -> float:
    """Splitting by size is hopeless in a long game."""
    rounds = problem.game.rounds * len(problem.members)
    return 0.02 + _of_solving(problem) if rounds <= _MOST_ROUNDS_SPLIT else math.inf


def of_size_splits(problem: BestResponseProblem) -> float:
    return 16 * _of_a_part_by_size(problem)


def parts_by_size(bracket: Bracket) -> int:
    """How many parts may be bounded by programs."""
    can_decide = bracket.is_undecided and bracket.problem.game.epsilon > 0  # no split bound is exactly 0
    budget = BUDGET_TO_DECIDE / 10 if can_decide else BUDGET_TO_NARROW / 4
    return int(min(_MOST_PARTS_BY_SIZE, max(budget / _of_a_part_by_size(bracket.problem), 1)))


def of_even_prices(problem: BestResponseProblem) -> float:
    return 30 * _of_one_pass(problem) + 3e-4 * problem.game.rounds


def of_polynomial(problem: BestResponseProblem) -> float:
    return 16 * problem.game.rounds * _of_one_pass(problem)


def affordable(brackets: Sequence[Bracket], wanting: Sequence[Bracket], work_each: float) -> list[Bracket]:
    """Those of ``wanting`` that a stage may run on. Whether a verdict is reached never depends on their order."""
    if work_each > BUDGET_TO_DECIDE:
        return []
    if len(brackets) == 1 and work_each <= BUDGET_ALONE:
        return list(wanting)
    violated = any(bracket.is_violation for bracket in brackets)
    deciding = [] if violated else [bracket for bracket in wanting if bracket.is_undecided]
    if work_each * len(deciding) > BUDGET_TO_DECIDE:
        deciding = []
    others = [bracket for bracket in wanting if bracket not in deciding]
    return deciding + others[: int(BUDGET_TO_NARROW / work_each)]
