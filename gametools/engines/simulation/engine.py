"""The simulator, behind the interface that it shares with the exact engine."""

import dataclasses
import math
import warnings
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from gametools.base.arrays import Array
from gametools.base.errors import GametoolsWarning, InputError, require_at_most
from gametools.base.result import NOT_IN_JSON
from gametools.base.text import number
from gametools.engines.interface import Comparison, Outcome
from gametools.engines.simulation.contrast import scrutiny_of
from gametools.engines.simulation.draws import MEASUREMENT_STREAM, Sample, may_be_random
from gametools.engines.simulation.plays import Plays
from gametools.engines.simulation.plugin_checks import check_plugins
from gametools.engines.simulation.rare_rows import blend
from gametools.engines.simulation.sampler import CHUNK_NUMBERS, Sampler, kept_per_round
from gametools.engines.simulation.statistics import Estimate, Tally
from gametools.engines.simulation.training import BLOW_UP, Training
from gametools.game.game import Game
from gametools.game.strategy import Strategy

MAX_WORK = 10**13
"""Numbers touched by a pass over all replicates, or by a search: several hours."""
MAX_PATH_NUMBERS = 200_000_000
"""Numbers held at once for a single replicate."""
_COSTLY_WORK = 1e8
"""Numbers touched by a pass over all replicates."""
_TRIAL_REPLICATES = 4
_TILTED_TRIAL_RUNS = 32
"""Enough that some are plain, and outweigh those that met a rare row."""
_UNSTABLE_GROWTH = 10


@dataclass(frozen=True, kw_only=True)
class SampledComparison(Comparison):
    estimate: Estimate = field(metadata=NOT_IN_JSON)


def group_label(game: Game, members: tuple[int, ...]) -> str:
    return f"client{'s' * (len(members) > 1)} {', '.join(map(game.population.label, members))}"


class Simulator:
    """Estimates what strategies are worth, with the same random numbers for all of them.

    Parameters
    ----------
    game
        Its ``simulation`` table gives the seed, the replicates and the confidence.
    chunk_numbers
        How many numbers one round of a chunk may touch. It changes results only by rounding.
    """

    name = "simulation"
    is_exact = False

    def __init__(self, game: Game, *, chunk_numbers: int = CHUNK_NUMBERS) -> None:
        self.game = game
        self.training = Training(game)
        self.sampler = Sampler(self.training, chunk_numbers)
        self._require_bounded_work(game.simulation.replicates)
        check_plugins(self.training)
        runs = game.simulation.replicates * self.sampler.runs_per_replicate
        self._require_bounded_work(runs * (game.clients if game.prior_std else 1))
        self._measured = Sample(MEASUREMENT_STREAM, runs, tilt=self.training.tilt)
        self._require_stable_training()

    @property
    def is_costly(self) -> bool:
        return self.sampler.work * self.game.simulation.replicates > _COSTLY_WORK

    def can_value(self, strategy: Strategy) -> bool:
        return True

    def utilities(self, profiles: Array) -> Array:
        """From profiles (P, N, T) to mean utilities (P, N); NaN where a replicate diverges."""
        return self.sampler.utilities(np.asarray(profiles, dtype=float), self._measured)

    def outcome(self, profile: Array | None = None, deviator: tuple[int, Strategy] | None = None) -> Outcome:
        """Means over the replicates that do not diverge; NaN if all do.

        Under a prior they are given the deviator's optimum, or without a deviator each client's given its own.
        """
        scalings = self.game.played(profile)
        if deviator is not None:
            plays = Plays.of_strategy(scalings, *deviator, after_profile=False)
            if self.game.prior_std or not plays.is_truthful:
                return self._outcome_on(plays, self.sample_for(scalings, plays))
        elif np.any(scalings != 1):
            return self._outcome_for_each(scalings)
        return self._truthful_outcome

    def compare(
        self, client: int, strategy: Strategy, profile: Array | None = None, *, statements: int = 1
    ) -> SampledComparison:
        """If any replicate diverges, the means are those of the others and the interval is the whole line.

        So it is if all replicates gain the same.
        """
        scalings = self.game.played(profile)
        plays = Plays.of_strategy(scalings, client, strategy, after_profile=True)
        sample = self.sample_for(scalings, plays)
        count = self.sampler.replicates(plays, sample)
        tally, tolerance = Tally(), 0.0
        distortions, attendances = np.zeros((2, self.game.rounds, len(plays.members)))
        scrutinise = partial(scrutiny_of, self.training)
        stage = f"Measuring {group_label(self.game, plays.members)}"
        with np.errstate(all="ignore"):
            for part in self.sampler.over_replicates(
                scrutinise, plays, sample, kept_per_round=len(plays.members), stage=stage
            ):
                contrast = part.contrast
                if contrast.diverged[0].any() and np.all(scalings == 1):
                    raise self._divergence()
                kept = ~contrast.diverged.any(axis=0)
                weights = contrast.ending.weights[kept]
                tally.add(contrast.reward_gains[1, kept], contrast.payment_changes[1, kept], weights)
                distortions += part.distortions[..., kept] @ (weights / count)
                attendances += part.attendances[..., kept] @ (weights / count)
                tolerance += float(part.tolerances[kept] @ (weights / count))
            # A strategy that never leaves the row gains exactly 0, whatever is drawn.
            sampled = count > 1 and plays.running[-1] > 1
            estimate = tally.estimate(count, rounding=tolerance if sampled else None)
            squared = np.max(distortions / attendances, where=attendances > 0, initial=0)
        return SampledComparison(
            gain=estimate.reward_gain - estimate.payment_change,
            gain_interval=estimate.interval(self.game.simulation.confidence, statements),
            reward_gain=estimate.reward_gain,
            payment_change=estimate.payment_change,
            max_distortion=math.sqrt(squared) if estimate.replicates else math.inf,
            tolerance=float(np.nan_to_num(tolerance, nan=np.inf, posinf=np.inf)),
            diverged=count - estimate.replicates,
            estimate=estimate,
        )

    def sample_for(self, profile: Array, plays: Plays) -> Sample:
        """Rare rows go most often where the last candidate's lie is largest, and where it costs most."""
        if (tilt := self._measured.tilt) is None:
            return self._measured
        with np.errstate(all="ignore"):
            lie = np.sum((plays.scalings[-1] - profile) ** 2, axis=0)
            if plays.reacting is not None and plays.reacting.feedback is not None:
                on_gradient = plays.reacting.feedback.arrays[1]
                lie = np.sum((on_gradient - np.eye(on_gradient.shape[-1])) ** 2, axis=(1, 2, 3))
            added = 0 * lie if plays.bias is None else np.sum(plays.bias[-1] ** 2, axis=(0, 1))
            prices = self.training.rounds.prices
            stakes = blend(lie, lie * prices, added, added * prices)
        return dataclasses.replace(self._measured, tilt=tilt.towards(plays.members, stakes))

    def _outcome_on(self, plays: Plays, sample: Sample) -> Outcome:
        count = self.sampler.replicates(plays, sample)
        totals, diverged, weight = np.zeros((2, self.game.clients)), 0, 0.0
        with np.errstate(all="ignore"):
            for ending in self.sampler.over_replicates(self.training.run, plays, sample, stage="Training"):
                kept = ~ending.diverged[0]
                shares = ending.weights[kept] / count
                totals += [shares @ values[0, kept] for values in (ending.losses, ending.payments)]
                weight += shares.sum()
                diverged += int(ending.diverged.sum())
            losses, payments = totals / weight
            utilities = self.game.rewards(losses) - payments
        return Outcome(utilities=utilities, losses=losses, payments=payments, diverged=diverged)

    def _outcome_for_each(self, profile: Array) -> Outcome:
        if not self.game.prior_std:
            return self._outcome_on(Plays(profile[None]), self._measured)
        views = [self._outcome_on(Plays(profile[None], (own,)), self._measured) for own in range(self.game.clients)]
        own_values = {
            name: np.array([getattr(view, name)[own] for own, view in enumerate(views)])
            for name in ("utilities", "losses", "payments")
        }
        return Outcome(**own_values, diverged=max(view.diverged for view in views))

    @cached_property
    def _truthful_outcome(self) -> Outcome:
        return self._unless_diverged(self._outcome_for_each(self.game.truthful_profile()))

    def _unless_diverged(self, outcome: Outcome) -> Outcome:
        if outcome.diverged:
            raise self._divergence()
        return outcome

    def _require_stable_training(self) -> None:
        trial = Sample(MEASUREMENT_STREAM, min(_TRIAL_REPLICATES, self._measured.replicates))
        if self._measured.tilt is not None:
            trial = dataclasses.replace(self._measured, replicates=_TILTED_TRIAL_RUNS)
        losses = self._unless_diverged(self._outcome_on(Plays(self.game.truthful_profile()[None]), trial)).losses
        if losses.sum() > _UNSTABLE_GROWTH * self.training.loss_unit:
            warnings.warn(
                "Truthful training is unstable: the clients' mean loss grows from "
                f"{number(self.training.starting_losses.mean())} to {number(losses.mean())}. "
                "Lower protocol.step_size.",
                GametoolsWarning,
                stacklevel=2,
            )

    def _divergence(self) -> InputError:
        """Why truthful training failed: θ ran away, or only the payments did."""
        game = self.game
        if game.constants.any():
            Simulator(game.with_constants(0)).outcome()  # raises if θ ran away
            key = game.rule.written_in
            return InputError(
                "The payments of truthful training are not finite. Lower payment.constant"
                + (f", or mend payment.{key} where it is undefined or divides by zero." if key else ".")
            )
        stiffness = self.training.stiffness
        hint = f" (the curvature at the start needs it below {2 / stiffness:.3g})" if stiffness else ""
        return InputError(
            f"Truthful training diverges: the loss grows more than {BLOW_UP:,.0f}-fold or is not finite. "
            f"Lower protocol.step_size{hint if game.step_sizes.max() * stiffness > 2 else ''}, "
            + "protocol.server_step, " * (game.server_step > 1)
            + "protocol.proximal, " * bool(game.step_sizes.max() * game.proximal > 1)
            + "or bound the model with protocol.domain."
            + (" A plug-in that returns NaN has the same effect." if self.training.has_plugins else "")
        )

    def _require_bounded_work(self, runs: int) -> None:
        game, clients = self.game, self.training.clients
        over_rounds = game.rounds * (kept_per_round(self.training) + game.clients)
        require_at_most(
            over_rounds + game.local_steps * (clients.footprint + clients.gathered),
            MAX_PATH_NUMBERS,
            "The count of numbers that one simulated run holds",
            "Lower protocol.rounds, protocol.local_steps or clients.batch_size, or use a smaller model.",
        )
        require_at_most(
            self.sampler.work * (runs if may_be_random(game) else 1),
            MAX_WORK,
            "The simulation's work (replicates × rounds × local steps × the numbers in a gradient step)",
            "Lower simulation.replicates or protocol.rounds, or set a smaller clients.batch_size.",
        )
