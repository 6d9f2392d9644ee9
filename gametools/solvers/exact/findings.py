"""Best responses on the exact engine: which methods run, for whom, and within what work."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from gametools.base.arrays import Array
from gametools.base.progress import announce
from gametools.engines.exact.algebra import length
from gametools.engines.exact.baseline import Baseline, Deviators, Play
from gametools.engines.exact.batches import batches, take_rows
from gametools.engines.exact.engine import ExactEngine
from gametools.engines.exact.rounding import UNIT
from gametools.game.rules import Game
from gametools.game.strategy import Strategy
from gametools.solvers.exact import work
from gametools.solvers.exact.adaptive import bound_adaptive, measure_policies
from gametools.solvers.exact.bracket import NO_CHANGE, TIGHT_SHARE, Bracket, Setting
from gametools.solvers.exact.constant import bound_constants, search_constants
from gametools.solvers.exact.intervals import balls, verify
from gametools.solvers.exact.open_loop import bound_by_multipliers, search_harder, settle
from gametools.solvers.exact.proofs import LossFloor, NoInfluence
from gametools.solvers.response import Findings, Response

_SEARCHED = {
    "per-round": "every round's scaling, by exact ascent, with further starts where no proof closed the bracket",
    "constant": "one scaling for all rounds, on a grid refined around its peaks",
    "adaptive": "every round's scaling, then feedback policies built on the best of those and on the bound",
}


@dataclass(frozen=True)
class _Step:
    stage: str
    run: Callable[[Bracket, Baseline, Game], object]
    work: Callable[[Game], float]


_RESTARTS = _Step("Searching from more starts", search_harder, work.of_restarts)
_MULTIPLIERS = _Step(
    "Optimising the multiplier bound", partial(bound_by_multipliers, kind="open-loop"), work.of_multipliers
)
_TETHERED = _Step("Optimising the tethered bound", partial(bound_by_multipliers, kind="tethered"), work.of_multipliers)
_EVEN_PRICES = _Step("Bounding the rest roughly", partial(bound_adaptive, optimise=False), work.of_even_prices)
_POLYNOMIAL = _Step("Bounding the constant scalings", bound_constants, work.of_polynomial)


class _Run:
    def __init__(self, engine: ExactEngine, clients: Sequence[int], profile: Array | None) -> None:
        self.engine, self.game, self.clients = engine, engine.game, np.asarray(clients, dtype=np.intp)
        self.profile = self.game.truthful_profile() if profile is None else np.asarray(profile, dtype=float)
        self.outcome = engine.outcome(profile)
        self.deviators: Deviators = engine.deviators(profile)
        self.skipped: set[int] = set()

    def first_pass(self, *, constant: bool) -> list[Bracket]:
        brackets: list[Bracket] = []
        for batch in batches(len(self.clients), self.engine.entries_per_client):
            announce("Finding best responses", len(brackets), len(self.clients))
            baseline = self.deviators.baseline(self.clients[batch])
            fresh = [self._opened(int(client), baseline, row) for row, client in enumerate(self.clients[batch])]
            if constant:
                for row, bracket in enumerate(fresh):
                    search_constants(bracket, take_rows(baseline, np.array([row])), self.game)
            else:
                settle(fresh, baseline, self.game, self.game.actions.nearest(baseline.view.base))
            brackets += fresh
        return brackets

    def _opened(self, client: int, baseline: Baseline, row: int) -> Bracket:
        """The bracket before any search."""
        bracket, game = Bracket(client, self.profile[client], NO_CHANGE), self.game
        lying, unpaid = np.any(bracket.scalings != 1), not game.constants.any()
        if lying or unpaid or game.actions.is_single_point or not baseline.view.gradient[:, row].any():
            alone = take_rows(baseline, np.array([row]))
            bracket.comparison = alone.compare(Play(alone.view, alone.view.base))[0]
            for proof in NoInfluence(), LossFloor(self._excess_loss(client)):
                bracket.offer_bound(proof.bound(Setting(alone.view, game.actions, alone.sizes)), proof)
        return bracket

    def _excess_loss(self, client: int) -> float:
        game, path, sizes = self.game, self.deviators.path, self.deviators.sizes
        weights = np.arange(game.clients) == client if game.reward_weights is None else game.reward_weights[client]
        scored = game.population.scored_quadratics
        if scored is None or np.any(weights < 0):
            return math.inf
        system, final = path.system, path.positions[-1]
        losses = system.scored.expected(final, 0 * system.algebra.identity(game.dimension))
        reach = length(final - system.scored.anchors) + sizes.position[-1]
        rounding = UNIT * (scored.values + np.abs(losses) + sizes.scored[1] * reach)
        return game.population.loss_scale * float(weights @ (losses - scored.floors + rounding))

    def narrow(self, brackets: list[Bracket], step: _Step) -> None:
        """Run a costly step on the brackets that need it, the widest gains first, as far as the budget goes."""
        epsilon = self.game.epsilon
        wanting = sorted((each for each in brackets if each.needs_work(epsilon)), key=lambda each: -each.gain)
        affordable = work.affordable(brackets, wanting, step.work(self.game), epsilon)
        self.skipped |= {each.client for each in wanting} - {each.client for each in affordable}
        for done, bracket in enumerate(affordable):
            announce(step.stage, done, len(affordable))
            step.run(bracket, self.deviators.baseline([bracket.client]), self.game)

    def per_round(self, *, prove: bool) -> list[Bracket]:
        brackets = self.first_pass(constant=False)
        self.narrow(brackets, _RESTARTS)
        if prove:
            if self.game.population.noise_std.any():
                self.narrow(brackets, _TETHERED)
            self.narrow(brackets, _MULTIPLIERS)
            self.narrow([each for each in brackets if each.proof is None], _EVEN_PRICES)
        return brackets

    def constant(self, *, prove: bool, rigorous: bool) -> list[Bracket]:
        brackets = self.first_pass(constant=True)
        if prove and not rigorous:
            self.narrow(brackets, _POLYNOMIAL)
        if prove and any(bracket.needs_work(self.game.epsilon) for bracket in brackets):
            # A constant is one sequence among all, so a bound on those holds for it too.
            for bracket, wider in zip(brackets, self.per_round(prove=True), strict=True):
                if wider.proof is not None and not wider.unbounded:
                    bracket.offer_bound(wider.bound, wider.proof)
        return brackets

    def response(self, bracket: Bracket) -> Response:
        game = self.game
        if not bracket.unbounded and bracket.bound < bracket.sure_gain:
            raise AssertionError(f"a witness of client {bracket.client} beats its {bracket.proof} bound")
        bounded = bracket.proof is not None and not bracket.unbounded
        tolerance = bracket.comparison.tolerance + bracket.rounding_slack
        is_best = bounded and bracket.bound - bracket.gain <= TIGHT_SHARE**2 * bracket.gain + tolerance
        return Response(
            **{**bracket.comparison.fields(), "tolerance": float(tolerance)},
            client=bracket.client,
            name=game.population.names[bracket.client],
            truthful_utility=float(self.outcome.utilities[bracket.client]),
            witness=Strategy.of(bracket.scalings),
            upper_bound=float(max(bracket.bound, bracket.gain)) if bounded else None,
            unbounded=bracket.unbounded,
            proof="unbounded direction" if bracket.unbounded else getattr(bracket.proof, "name", None),
            approximately_truthful=bracket.comparison.max_distortion <= game.epsilon if is_best else None,
        )


@np.errstate(all="ignore")
def exact_responses(
    engine: ExactEngine, clients: Sequence[int], profile: Array | None, *, prove: bool, rigorous: bool
) -> Findings:
    if rigorous:
        balls()  # a missing extra should show before the work is done
    run, game = _Run(engine, clients, profile), engine.game
    # With nothing random to react to, a policy is a fixed sequence.
    adaptive = game.schedule == "adaptive" and bool(game.population.noise_std.any())
    if game.schedule == "constant" and game.rounds > 1:
        brackets = run.constant(prove=prove, rigorous=rigorous)
    else:
        brackets = run.per_round(prove=prove and not adaptive)
    policies = measure_policies(brackets, run.deviators, game, profile) if adaptive else {}
    for done, bracket in enumerate(brackets if rigorous else ()):
        announce("Checking in interval arithmetic", done, len(brackets))
        verify(bracket, game, run.profile)
    responses = [run.response(bracket) for bracket in brackets]
    for index, response in enumerate(responses):
        if response.client in policies:
            witness, measured = policies[response.client]
            sampled = dataclasses.replace(measured, tolerance=response.tolerance).fields()
            responses[index] = dataclasses.replace(response, **sampled, witness=witness, approximately_truthful=None)
    notes = []
    if skipped := [each for each in brackets if each.client in run.skipped and each.needs_work(game.epsilon)]:
        alone = " With --client, one client gets the whole budget." if len(brackets) > 1 else ""
        notes.append(f"To bound the work, the costliest methods were left out for {len(skipped)} client(s).{alone}")
    if rigorous and game.schedule == "constant" and game.rounds > 1:
        notes.append("--rigorous bounds all per-round scalings, which can be far above the best constant's gain.")
    return Findings(tuple(responses), f"Searched {_SEARCHED[game.schedule]}.", tuple(notes))
