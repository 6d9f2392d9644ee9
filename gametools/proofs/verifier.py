"""Every kind of proof, and the one way to check a claim: work its gain and its bound out again."""

import dataclasses
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, TypeAdapter

from gametools.base.arrays import Array
from gametools.base.errors import InputError
from gametools.engines.exact.arithmetic import balls, precision
from gametools.engines.exact.rounding import comparisons
from gametools.engines.interface import Comparison
from gametools.game.game import Game
from gametools.game.strategy import Strategy
from gametools.proofs.certificate import Certificate
from gametools.proofs.convex.bound import convex_bound
from gametools.proofs.floor import Floor
from gametools.proofs.identities import NoInfluence, ScoreIdentity
from gametools.proofs.noise import NoiseBound
from gametools.proofs.polynomial import Polynomial
from gametools.proofs.problem import BestResponseProblem, Bound, GainProof, Refusal, require
from gametools.proofs.relaxation import FreeMessages, PricedScalings
from gametools.proofs.split import Split
from gametools.proofs.tethered import Tethered
from gametools.proofs.unbounded import LeadingTerm, Runaway


@dataclass(frozen=True, eq=False)
class ConvexBound(GainProof):
    """The bound of ``convex``, whose only free choice is how fine its grids are."""

    name: ClassVar[str] = "convex bound"
    resolution: int = 0
    kind: Literal["convex"] = "convex"

    def bound(self, problem: BestResponseProblem, give_up_above: float = np.inf) -> Bound:
        require(len(problem.members) == 1, "it covers one client")
        require(problem.profile is None or np.all(problem.profile == 1), "the others are not truthful")
        game, client, rigorous = problem.game, problem.members[0], not problem.numbers.unit
        return self.at_most(convex_bound(game, client, self.resolution, rigorous=rigorous, give_up_above=give_up_above))


AnyProof = Annotated[
    Certificate
    | Split
    | Tethered
    | FreeMessages
    | PricedScalings
    | Floor
    | NoInfluence
    | ScoreIdentity
    | Polynomial
    | NoiseBound
    | Runaway
    | LeadingTerm
    | ConvexBound,
    Field(discriminator="kind"),
]


def proof_from(plain: Any) -> GainProof:
    """From its JSON. Raises pydantic's ``ValidationError``."""
    return TypeAdapter(AnyProof).validate_python(plain)  # type: ignore[no-any-return]


@np.errstate(all="ignore")
def attempt(proof: GainProof, problem: BestResponseProblem) -> Bound | None:
    """``None`` where the proof is refused."""
    try:
        return proof.bound(problem)
    except Refusal:
        return None


def _precisions(game: Game, members: tuple[int, ...]) -> list[int]:
    """Balls widen as a recursion goes on, so the precision is raised until the result is sharp."""
    return [192 + game.rounds * len(members) * bits for bits in (0, 2, 16)]


@np.errstate(all="ignore")
def rigorous_gain(game: Game, client: int, witness: Strategy, profile: Array | None, found: Comparison) -> Comparison:
    """The gain rounded down in ball arithmetic, which takes the game's floats as exact."""
    for bits in _precisions(game, witness.players(client)):
        with precision(bits):
            try:
                play = BestResponseProblem(game, (client,), profile, balls()).engine.play(client, witness, profile)
            except InputError:  # the balls grew past float64
                continue
            (enclosed,), highest = comparisons(play), play.form.numbers.upper(play.gains)[0]
        if highest - enclosed.gain <= max(1e-15 * abs(highest), 1e-6 * found.tolerance):
            return enclosed
    return dataclasses.replace(found, gain=-np.inf, tolerance=0.0)


def rigorous_bound(proof: GainProof, problem: BestResponseProblem, expected: float) -> Bound | None:
    """The proof in ball arithmetic, or ``None`` if that does not confirm it."""
    best = None
    for bits in _precisions(problem.game, problem.members)[: 1 if isinstance(proof, ConvexBound) else None]:
        with precision(bits):
            try:
                best = attempt(proof, dataclasses.replace(problem, numbers=balls())) or best
            except InputError:
                continue
        if best is not None and best.value <= expected * (1 + 1e-6):
            break
    return best
