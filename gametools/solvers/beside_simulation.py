"""The proofs that need no linear-quadratic form, for games whose witnesses come from the simulator."""

import dataclasses

import numpy as np

from gametools.base.arrays import Array
from gametools.base.progress import announce
from gametools.game.rules import Game
from gametools.proofs.convex.bound import MAX_RESOLUTION, caveat, obstacles
from gametools.proofs.identities import NoInfluence, ScoreIdentity
from gametools.proofs.problem import Bound, Problem, Proof
from gametools.proofs.refusal import Refusal
from gametools.proofs.verifier import ConvexBound, attempt
from gametools.solvers.response import Findings, Response, response_of

_WORTH_REFINING = 30
"""A finer grid is tried only on a bound within this multiple of ε."""


def can_prove(game: Game) -> bool:
    """Whether some proof applies to this simulated game, at strong enough payments."""
    return not obstacles(game)


def with_bound(game: Game, response: Response, proved: Bound | None) -> Response:
    if proved is None:
        return response
    bounded = response_of(
        game, response.members, np.zeros(game.clients), response.witness, response.without_tolerance(), proved
    )
    return dataclasses.replace(
        bounded, truthful_utility=response.truthful_utility, at_search_limit=response.at_search_limit
    )


def with_proofs(game: Game, findings: Findings, profile: Array | None) -> Findings:
    reasons = dict.fromkeys(obstacles(game))
    is_convex, hopeless = not reasons, any(each.gain > game.epsilon for each in findings.responses)
    responses: list[Response] = []
    for response in findings.responses:
        problem, cheap = Problem(game, response.members, profile), (NoInfluence(), ScoreIdentity())
        bounds = [bound for proof in cheap if (bound := attempt(proof, problem))]
        for resolution in range((MAX_RESOLUTION + 1) * is_convex):
            announce("Proving a bound", len(responses), len(findings.responses))
            proof: Proof = ConvexBound(resolution)
            try:
                bounds.append(proof.bound(problem))
            except Refusal as refusal:
                reasons[str(refusal)] = None
                break
            if hopeless or not game.epsilon < bounds[-1].value < _WORTH_REFINING * game.epsilon:
                break
        best = min(bounds, key=lambda bound: bound.value, default=None)
        hopeless |= best is None or best.value > game.epsilon
        responses.append(with_bound(game, response, best))
    notes = list(findings.notes)
    if reasons and any(each.proved is None for each in responses):
        notes.append(f"No bound is proved. {' '.join(reasons)}")
    if is_convex and (trusted := caveat(game)):
        notes.append(trusted)
    return Findings(tuple(responses), findings.searched, tuple(notes))
