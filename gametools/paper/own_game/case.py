"""A scenario in the paper's terms: its constants, and which hypotheses it meets."""

import dataclasses
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np

from gametools.base.arrays import Array
from gametools.base.text import number
from gametools.engines.interface import Engine
from gametools.engines.select import choose_engine
from gametools.engines.simulation.draws import is_random
from gametools.game.actions import ActionSet
from gametools.game.game import Game
from gametools.game.lies import Scalings
from gametools.game.regularity import Lipschitz, curvature_of, lipschitz_of
from gametools.game.scenario import Scenario
from gametools.paper import bounds
from gametools.paper.own_game.constants import constants_of, has_known_losses
from gametools.paper.own_game.objective import noiseless_path, objective_of
from gametools.paper.setting import Setting
from gametools.payments.charges import SquaredNorm

DEFAULT_EPSILON = 0.01
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Hypothesis:
    id: str
    status: str
    """One of "holds", "fails" and "unverified"."""
    detail: str


def _tested(name: str, met: bool | None, wanted: str, otherwise: str) -> Hypothesis:
    status = "unverified" if met is None else "holds" if met else "fails"
    return Hypothesis(name, status, wanted if met else otherwise)


def epsilon_of(scenario: Scenario) -> float:
    return scenario.payment.epsilon or scenario.epsilon or DEFAULT_EPSILON


def foreign_features(game: Game) -> list[str]:
    """What the game has that no hypothesis here tests, and that `_papers_deviations` does not set aside."""
    return game.unsupported("reward_weights", "domain", "aggregator", "local_steps", "rule", "schedule", "max_noise")


def _pays_by_rule_1(game: Game) -> bool:
    """Under whatever name or formula."""
    payment = game.rule.quadratic
    wanted = SquaredNorm.among(game.clients).quadratic
    return bool(payment and wanted and all(map(np.array_equal, astuple(payment), astuple(wanted))))


def _papers_deviations(game: Game, epsilon: float) -> Game:
    """The game with the paper's strategies only: fixed scalings of size at least 1, and no added noise."""
    actions = ActionSet(1.0, game.actions.high) if game.actions.low > -1 else ActionSet(has_gap=True)
    return dataclasses.replace(game, lies=Scalings(actions), epsilon=epsilon)


class AuditedGame:
    def __init__(self, scenario: Scenario, engine: str) -> None:
        self.scenario = scenario
        self.epsilon = epsilon_of(scenario)
        self.game = _papers_deviations(scenario.game, self.epsilon)
        self.allowed = scenario.game.actions  # a proof may cover more, but a play must keep to these
        self.engine: Engine = choose_engine(self.game, engine)
        self.curvature = curvature_of(self.game.population) if has_known_losses(self.game) else None
        self.objective = None
        if self.curvature is not None and self.curvature.convexity > 0:
            self.objective = objective_of(self.game, self.curvature)
        self.constants = constants_of(self.game, self.objective)
        self.is_random = is_random(self.game)
        self.is_sampled = self.is_random and not self.engine.is_exact
        self.is_fedsgd = self.game.aggregator == "mean" and self.game.local_steps == 1
        is_quadratic = self.game.population.quadratics is not None
        self.is_noiseless_quadratic = self.is_fedsgd and is_quadratic and not self.is_random

    def value(self, name: str) -> float:
        value = self.constants[name].value
        assert value is not None
        return value

    def _reward_slope(self, slopes: Lipschitz) -> float:
        return slopes.of_rewards(self.game.reward_weights, self.game.population.loss_scale)

    @cached_property
    def _needed_lipschitz(self) -> float:
        """Corollary 7's L′, which is L for the default reward."""
        return self._reward_slope(lipschitz_of(self.game.population, self.game.start, self.game.domain))

    @cached_property
    def setting(self) -> Setting | None:
        """``None`` unless the losses are known to be strongly convex."""
        if self.curvature is None or self.objective is None:
            return None
        return Setting(
            clients=self.game.clients,
            rounds=self.game.rounds,
            epsilon=self.epsilon,
            step_size=self.game.step_sizes,
            lipschitz=self.scenario.lipschitz or self.scenario.payment.lipschitz or self._needed_lipschitz,
            diameter=self.value("R"),
            noise=self.value("sigma"),
            gradient_gap=self.value("zeta"),
            variance_gap=self.value("rho"),
            **dataclasses.asdict(self.curvature),
        )

    def stays_lipschitz(self, profile: Array) -> bool:
        """Whether a noise-free quadratic game's path keeps to where the schedule's L is valid.

        Gradient norms are convex in θ, so L then holds on the hull of all such paths. That hull is
        a Θ on which the projection never acts, which makes the game one of the paper's.
        """
        assert self.setting is not None
        path = noiseless_path(self.game, lambda index, _: profile[:, index])
        peaks = Lipschitz(path.gradient_norms.max(axis=0), exact=True)
        return self._reward_slope(peaks) <= self.setting.lipschitz * (1 + _ROUNDING)

    @cached_property
    def hypotheses(self) -> dict[str, Hypothesis]:
        listed = [*self._structure(), *self._regularity(), *self._schedules()]
        return {hypothesis.id: hypothesis for hypothesis in listed}

    def unmet(self, names: Sequence[str]) -> list[Hypothesis]:
        """Those that do not hold. Some are not tested without FedSGD or strong convexity, which is then unmet."""
        return [each for each in self.hypotheses.values() if each.id in names and each.status != "holds"]

    def _structure(self) -> list[Hypothesis]:
        game, learners = self.game, self.game.population.learners
        return [
            _tested(
                "fedsgd",
                self.is_fedsgd,
                "the server averages one gradient per client",
                "the paper needs the mean as protocol.aggregator, and protocol.local_steps = 1",
            ),
            _tested(
                "training-loss",
                learners is None or learners.rows.held_out is None,
                "clients are rewarded by the losses that they train on",
                "clients.holdout rewards other losses than those trained on",
            ),
            _tested("rule-1", _pays_by_rule_1(game), "payments follow Rule (1)", "the payment is not Rule (1)"),
        ]

    def _regularity(self) -> list[Hypothesis]:
        convex = _tested(
            "strong-convexity",
            None if self.curvature is None else self.objective is not None,
            "every F_i is m-strongly convex and H-smooth",
            "a loss is not strongly convex (m = 0)" if self.curvature else "your model's curvature is unknown",
        )
        assumptions = [
            _tested(
                f"assumption-{index}",
                True if self.constants[name].kind in ("exact", "bound") else None,
                f"on Θ, with {symbol} = {number(self.constants[name].value)}",
                f"{symbol} is {'only estimated' if self.constants[name].value is not None else 'unknown'}",
            )
            for index, name, symbol in ((1, "zeta", "ζ"), (2, "rho", "ρ"))
        ]
        if self.setting is None or self.objective is None:
            return [convex, *assumptions]
        used, needed = self.setting.lipschitz, self._needed_lipschitz
        is_least = self.constants["L"].kind == "exact" and self.game.reward_weights is None
        lipschitz = _tested(
            "lipschitz",
            used >= needed * (1 - _ROUNDING) or (False if is_least else None),
            f"every reward is Lipschitz on Θ with the schedule's L = {number(used)}",
            f"payment.lipschitz = {number(used)} is below {number(needed)}, the rewards' Lipschitz constant on Θ",
        )
        interior = _tested(
            "optimum-inside",
            self.game.domain is None or self.game.domain.contains(self.objective.minimiser),
            "no projection cuts off the minimiser of F",
            "the minimiser of F lies outside protocol.domain, so the projection keeps acting",
        )
        compact = [self._compactness()] if self.is_fedsgd or self.game.domain is not None else []
        return [convex, lipschitz, *compact, interior, *assumptions]

    def _compactness(self) -> Hypothesis:
        game, name, mend = self.game, "compact-domain", "there is no protocol.domain, and"
        if game.domain is not None:
            return Hypothesis(name, "holds", "the server projects onto protocol.domain")
        if game.population.noise_std.any() and game.simulation.noise == "gaussian":
            return Hypothesis(name, "fails", f"{mend} the noise carries θ out of every compact Θ")
        if not self.is_noiseless_quadratic:
            return Hypothesis(name, "unverified", f"{mend} θ may leave the set where L is valid")
        return _tested(
            name,
            self.stays_lipschitz(game.truthful_profile()),
            "nothing is projected, but the truthful path keeps to where L is valid",
            f"{mend} the truthful path leaves the set where L is valid",
        )

    def _schedules(self) -> list[Hypothesis]:
        if self.setting is None:
            return []
        with np.errstate(over="ignore"):
            theorem6 = 10 ** bounds.log10_theorem6_constants(self.setting)
        constants = np.allclose(self.game.constants, theorem6, rtol=1e-9, atol=0)
        steps = np.allclose(self.game.step_sizes, bounds.theorem9_steps(self.setting), rtol=1e-9, atol=0)
        return [
            _tested(
                "theorem-6-constants",
                constants,
                "the constants are Theorem 6's",
                'payment.constant is not Theorem 6\'s schedule (set it to "theorem6")',
            ),
            _tested(
                "theorem-9-steps",
                steps,
                "the step sizes are Theorem 9's",
                'protocol.step_size is not Theorem 9\'s schedule (set it to "theorem9")',
            ),
        ]
