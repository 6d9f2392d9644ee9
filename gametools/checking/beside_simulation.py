"""The proofs that need no linear-quadratic form, for games whose witnesses come from the simulator."""

import dataclasses

from gametools.base.arrays import Array
from gametools.base.progress import announce
from gametools.checking.response import Findings, Response, revised
from gametools.game.rules import Game
from gametools.proofs.convex.bound import MAX_RESOLUTION, caveat, obstacles
from gametools.proofs.identities import NoInfluence, ScoreIdentity
from gametools.proofs.problem import BestResponseProblem, Bound, Refusal
from gametools.proofs.verifier import ConvexBound, attempt

_WORTH_REFINING = 30
"""A finer grid is tried only on a bound within this multiple of ε."""


def can_prove(game: Game) -> bool:
    """Whether some proof applies to the simulated ``game``, at strong enough payments."""
    return not obstacles(game)


def with_proofs(game: Game, findings: Findings, profile: Array | None) -> Findings:
    """The ``findings`` of a search from ``profile`` in ``game``, with bounds, or a note on why some have none."""
    reasons = dict.fromkeys(obstacles(game))
    is_convex, may_certify = not reasons, not any(each.gain > game.epsilon for each in findings.responses)
    responses: list[Response] = []
    for response in findings.responses:
        problem = BestResponseProblem(game, response.members, profile)
        proved = attempt(NoInfluence(), problem) or attempt(ScoreIdentity(), problem)
        if proved is None and is_convex:
            announce("Proving a bound", len(responses), len(findings.responses))
            try:
                proved = _convex_bound(problem, refine=may_certify)
            except Refusal as refusal:
                reasons[str(refusal)] = None
        may_certify &= proved is not None and proved.value <= game.epsilon
        if proved is not None:
            response = revised(game, response, response.witness, response.without_tolerance(), proved)
        responses.append(response)
    notes = list(findings.notes)
    if reasons and any(each.proved is None for each in responses):
        notes.append(f"No bound is proved. {' '.join(reasons)}")
        if game.messages == "any" and can_prove(dataclasses.replace(game, messages="scaled")):
            notes.append("It covers scalings. To ask about those alone, set deviation.scalings.")
    if any(each.proof == ConvexBound.name for each in responses) and (trusted := caveat(game)):
        notes.append(trusted)
    return Findings(tuple(responses), findings.searched, tuple(notes))


def _convex_bound(problem: BestResponseProblem, *, refine: bool) -> Bound:
    best, epsilon = ConvexBound().bound(problem), problem.game.epsilon
    for resolution in range(1, MAX_RESOLUTION + 1):
        if refine and epsilon < best.value < _WORTH_REFINING * epsilon:
            best = min(best, attempt(ConvexBound(resolution), problem) or best, key=lambda bound: bound.value)
    return best
