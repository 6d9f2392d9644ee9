"""The simulator, behind the interface that it shares with the exact engine."""

import dataclasses
import math
import warnings
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gametools.base.arrays import Array
from gametools.base.errors import GametoolsWarning, InputError, require_at_most
from gametools.base.result import NOT_IN_JSON
from gametools.base.text import number
from gametools.engines.interface import Comparison, Outcome
from gametools.engines.simulation.contrast import Scrutiny, scrutiny_of
from gametools.engines.simulation.draws import Draws, Sample, may_be_random
from gametools.engines.simulation.plays import Plays
from gametools.engines.simulation.plugin_checks import check_plugins
from gametools.engines.simulation.sampler import CHUNK_NUMBERS, Sampler, kept_per_round
from gametools.engines.simulation.statistics import Estimate, Tally
from gametools.engines.simulation.tilt import blend
from gametools.engines.simulation.training import BLOW_UP, Training
from gametools.game.rules import Game
from gametools.game.strategy import Strategy

MAX_WORK = 10**13
"""Numbers touched by a pass over all replicates, or by a search: several hours."""
MAX_PATH_NUMBERS = 200_000_000
"""Numbers held at once for a single replicate."""
MEASUREMENT_STREAM = 0
"""Every reported number comes from this stream, so a search must choose on others."""
_TRIAL_REPLICATES = 4
_TILTED_TRIAL_RUNS = 32
"""Enough that some are plain, and outweigh those that met a rare row."""
_UNSTABLE_GROWTH = 10


@dataclass(frozen=True, kw_only=True)
class SampledComparison(Comparison):
    estimate: Estimate = field(metadata=NOT_IN_JSON)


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

    def __init__(self, game: Game, *, chunk_numbers: int = CHUNK_NUMBERS) -> None:
        self.game = game
        self.training = Training(game)
        self.sampler = Sampler(self.training, chunk_numbers)
        self._require_bounded_work(game.simulation.replicates)
        check_plugins(self.training)
        runs = game.simulation.replicates * self.sampler.runs_per_replicate
        self._require_bounded_work(runs)
        self._measured = Sample(MEASUREMENT_STREAM, runs, tilt=self.training.tilt)
        self._require_stable_training()

    def utilities(self, profiles: Array) -> Array:
        """From profiles (P, N, T) to mean utilities (P, N); NaN where a replicate diverges."""
        return self.sampler.utilities(np.asarray(profiles, dtype=float), self._measured)

    def outcome(self, profile: Array | None = None, deviator: tuple[int, Strategy] | None = None) -> Outcome:
        """Means over the replicates that do not diverge; NaN if all do."""
        if deviator is not None and deviator[1].kind != "truthful":
            others = self._resolved(profile)
            return self._outcome_on(Plays.of_strategies(others, *deviator), self._sample_for(others, *deviator))
        scalings = self._resolved(profile).copy()
        if deviator is not None:
            scalings[deviator[0]] = 1
        if np.all(scalings == 1):
            return self._truthful_outcome
        return self._outcome_on(Plays(scalings[None]), self._measured)

    def compare(
        self, client: int, strategy: Strategy, profile: Array | None = None, *, statements: int = 1
    ) -> SampledComparison:
        """What the client gains by playing ``strategy`` in place of its row.

        The intervals of ``statements`` such comparisons all hold at once. If any replicate diverges, the
        means are those of the others and the interval is the whole line, as it is if all gain the same.
        """
        scalings = self._resolved(profile)
        plays = Plays.of_strategies(scalings, client, Strategy.of(scalings[client]), strategy)
        sample = self._sample_for(scalings, client, strategy)
        count = self.sampler.replicates(plays, sample)
        tally, distortions, tolerance, weight = Tally(), np.zeros(self.game.rounds), 0.0, 0.0

        def scrutinise(plays: Plays, draws: Draws) -> Scrutiny:
            return scrutiny_of(self.training, plays, draws)

        stage = f"Measuring client {self.game.population.label(client)}"
        with np.errstate(all="ignore"):
            for part in self.sampler.over_replicates(scrutinise, plays, sample, stage=stage):
                contrast = part.contrast
                if contrast.diverged[0].any() and np.all(scalings == 1):
                    raise self._divergence()
                kept = ~contrast.diverged.any(axis=0)
                weights = contrast.ending.weights[kept]
                tally.add(contrast.reward_gains[1, kept], contrast.payment_changes[1, kept], weights)
                distortions += part.distortions[:, kept] @ (weights / count)
                tolerance += float(part.tolerances[kept] @ (weights / count))
                weight += weights.sum() / count
            # A strategy that never leaves the row gains exactly 0, whatever is drawn.
            sampled = count > 1 and plays.running[-1] > 1
            estimate = tally.estimate(count, rounding=tolerance if sampled else None)
        return SampledComparison(
            gain=estimate.reward_gain - estimate.payment_change,
            gain_interval=estimate.interval(self.game.simulation.confidence, statements),
            reward_gain=estimate.reward_gain,
            payment_change=estimate.payment_change,
            max_distortion=math.sqrt(distortions.max() / weight) if weight else math.inf,
            tolerance=float(np.nan_to_num(tolerance, nan=np.inf, posinf=np.inf)),
            diverged=count - estimate.replicates,
            estimate=estimate,
        )

    def _sample_for(self, profile: Array, client: int, strategy: Strategy) -> Sample:
        """Rare rows go most often where the lie is largest, and where it costs most."""
        if (tilt := self._measured.tilt) is None:
            return self._measured
        with np.errstate(all="ignore"):
            lie = (strategy.scalings - profile[client]) ** 2
            stakes = blend(lie, lie * self.game.constants)
        return dataclasses.replace(self._measured, tilt=tilt.towards(client, stakes))

    def _resolved(self, profile: Array | None) -> Array:
        return self.game.truthful_profile() if profile is None else np.asarray(profile, dtype=float)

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

    @cached_property
    def _truthful_outcome(self) -> Outcome:
        return self._truthful_outcome_on(self._measured)

    def _truthful_outcome_on(self, sample: Sample) -> Outcome:
        outcome = self._outcome_on(Plays(self.game.truthful_profile()[None]), sample)
        if outcome.diverged:
            raise self._divergence()
        return outcome

    def _require_stable_training(self) -> None:
        trial = Sample(MEASUREMENT_STREAM, min(_TRIAL_REPLICATES, self._measured.replicates))
        if self._measured.tilt is not None:
            trial = dataclasses.replace(self._measured, replicates=_TILTED_TRIAL_RUNS)
        losses = self._truthful_outcome_on(trial).losses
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
            return InputError(
                "The payments of truthful training are not finite. Lower payment.constant"
                + ("." if isinstance(game.rule, str) else ", or mend payment.rule where it divides by zero.")
            )
        stiffness = self.training.stiffness
        hint = f" (the curvature at the start needs it below {2 / stiffness:.3g})" if stiffness else ""
        return InputError(
            f"Truthful training diverges: the loss grows more than {BLOW_UP:,.0f}-fold or is not finite. "
            f"Lower protocol.step_size{hint if game.step_sizes.max() * stiffness > 2 else ''}, "
            "or bound the model with protocol.domain."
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
