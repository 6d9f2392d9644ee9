"""The simulator, behind the interface that it shares with the exact engine."""

import dataclasses
import warnings
from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np

from gametools.base.arrays import Array
from gametools.base.errors import GametoolsWarning, InputError, require_at_most
from gametools.base.progress import metered
from gametools.base.text import number
from gametools.engines.interface import Outcome
from gametools.engines.simulation.draws import MEASUREMENT_STREAM, Draws, Sample, batch_size, may_be_random
from gametools.engines.simulation.measuring import Lie, Measurement, SampledComparison, scrutinise
from gametools.engines.simulation.plays import Plays
from gametools.engines.simulation.plugin_checks import check_plugins
from gametools.engines.simulation.rare_rows import Tilt, blend, can_run_away
from gametools.engines.simulation.sampler import (
    CHUNK_NUMBERS,
    CHUNK_REPLICATES,
    KEPT_NUMBERS,
    Sampler,
    kept_per_round,
    spans,
)
from gametools.engines.simulation.training import BLOW_UP, Ending, Training
from gametools.game.game import Game
from gametools.game.strategy import Strategy

MAX_WORK = 10**13
"""Numbers touched by a pass over all replicates, or by a search: several hours."""
MAX_PATH_NUMBERS = 200_000_000
"""Numbers held at once for a single replicate."""
_COSTLY_WORK = 1e8
"""Numbers touched by a pass over all replicates."""
_LEAST_MEETINGS = 30
"""How often plain runs must draw each row during a lie, for rare rows to need no steering towards it."""
_TRIAL_REPLICATES = 4
_TILTED_TRIAL_RUNS = 32
"""Enough that some are plain, and outweigh those that met a rare row."""
_UNSTABLE_GROWTH = 10
_LARGEST_ROUNDING = 1e-3
"""Of a utility in float32, as a share of ε."""


def group_label(game: Game, members: tuple[int, ...]) -> str:
    return f"client{'s' * (len(members) > 1)} {', '.join(map(game.population.label, members))}"


class _OutcomeSums:
    """Weighted sums over the replicates that do not diverge."""

    def __init__(self, game: Game) -> None:
        self._game, self._totals = game, np.zeros((2, game.clients))
        self._weight, self._diverged = 0.0, 0

    def add(self, ending: Ending, replicates: int) -> None:
        kept = ~ending.diverged[0]
        shares = ending.weights[kept] / replicates
        self._totals += [shares @ values[0, kept] for values in (ending.losses, ending.payments)]
        self._weight += shares.sum()
        self._diverged += int(ending.diverged.sum())

    def outcome(self) -> Outcome:
        losses, payments = self._totals / self._weight
        utilities = self._game.rewards(losses) - payments
        return Outcome(utilities=utilities, losses=losses, payments=payments, diverged=self._diverged)


class Simulator:
    """Estimates what strategies are worth, with the same random numbers for all of them.

    Parameters
    ----------
    game
        Its ``simulation`` table gives the seed, the replicates and the confidence.
    chunk_numbers
        How many numbers one round of a chunk may touch. It changes results only by rounding.
    shares_runs
        Whether lies that need no rare rows steered to them are all measured on the same runs, and so in one pass.
        Those runs are plain ones, unless the effects of rare rows can multiply.
        By default they are in a costly game.
    """

    name = "simulation"
    is_exact = False

    def __init__(self, game: Game, *, chunk_numbers: int = CHUNK_NUMBERS, shares_runs: bool | None = None) -> None:
        self.game = game
        self.training = Training(game)
        self.sampler = Sampler(self.training, chunk_numbers)
        self._require_bounded_work(game.simulation.replicates)
        check_plugins(self.training)
        runs = game.simulation.replicates * self.sampler.runs_per_replicate
        self._require_bounded_work(runs * (game.clients if game.prior_std else 1))
        self._last_outcome: tuple[bytes, Outcome] | None = None
        self.shares_runs = self.is_costly if shares_runs is None else shares_runs
        self._steered = self._measured = Sample(MEASUREMENT_STREAM, runs, tilt=self.training.tilt)
        if self.meets_rare_rows:
            self._measured = Sample(MEASUREMENT_STREAM, game.simulation.replicates)
        self._require_stable_training()

    @property
    def is_costly(self) -> bool:
        return self.sampler.work * self.game.simulation.replicates > _COSTLY_WORK

    @property
    def meets_rare_rows(self) -> bool:
        """Whether there are rare rows, but plain runs meet them often and their effects cannot multiply."""
        tilt, learners = self.training.tilt, self.game.population.learners
        return bool(tilt and learners and not can_run_away(learners) and self._needs_no_steering(tilt.rounds))

    @cached_property
    def proposer(self) -> Sampler:
        """The sampler for a search, which only proposes lies. No number that is reported comes from it.

        In a costly, smooth game it works in float32, if a trial shows the rounding to be far below ε.
        """
        rough = self.training.in_float32() if self.is_costly and self.sampler.is_smooth else None
        if rough is None:
            return self.sampler
        truth, trial = Plays(self.game.truthful_profile()[None]), Sample(MEASUREMENT_STREAM + 1, 1)
        with np.errstate(all="ignore"):
            endings = [each.run(truth, Draws(self.game, trial, range(1), False)) for each in (self.training, rough)]
            exact, rounded = (np.array([self.game.rewards(each.losses), each.payments]) for each in endings)
            error = np.max(np.abs(exact - rounded) + np.finfo(np.float32).eps * np.abs(exact))
        return Sampler(rough, 2 * CHUNK_NUMBERS) if error < _LARGEST_ROUNDING * self.game.epsilon else self.sampler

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
        return self.compare_all([(client, strategy)], profile, statements=statements)[0]

    def compare_all(
        self, deviations: Sequence[tuple[int, Strategy]], profile: Array | None = None, *, statements: int = 1
    ) -> list[SampledComparison]:
        """What `compare` gives for each client and strategy. Those that need the same draws share one pass."""
        scalings = self.game.played(profile)
        lies = [Lie(scalings, *deviation) for deviation in deviations]
        alike: dict[Hashable, list[Lie]] = {}
        for lie in lies:
            plays = lie.plays
            viewers = plays.members if self.game.prior_std else len(plays.members)
            alike.setdefault((self.sample_for(scalings, plays), plays.noise is None, viewers), []).append(lie)
        at_once = max(KEPT_NUMBERS // (min(self._steered.replicates, CHUNK_REPLICATES) * self.game.rounds), 1)
        comparisons: dict[Lie, SampledComparison] = {}
        with np.errstate(all="ignore"):
            for group in alike.values():
                for span in spans(len(group), at_once):
                    comparisons |= self._measure(group[span.start : span.stop], scalings, statements)
        return [comparisons[lie] for lie in lies]

    def sample_for(self, profile: Array, plays: Plays) -> Sample:
        """Rare rows go most often where the last candidate's lie is largest, and where it costs most."""
        if (tilt := self.training.tilt) is None:
            return self._measured
        with np.errstate(all="ignore"):
            lie = np.sum((plays.scalings[-1] - profile) ** 2, axis=0)
            if plays.reacting is not None and plays.reacting.feedback is not None:
                on_gradient = plays.reacting.feedback.arrays[1]
                lie = np.sum((on_gradient - np.eye(on_gradient.shape[-1])) ** 2, axis=(1, 2, 3))
            added = 0 * lie if plays.bias is None else np.sum(plays.bias[-1] ** 2, axis=(0, 1))
            prices = self.training.rounds.prices
            stakes = blend(lie, lie * prices, added, added * prices)
        if self._needs_no_steering(stakes):
            return self._measured
        return dataclasses.replace(self._steered, tilt=tilt.towards(plays.members, stakes))

    def tilt_for(self, members: tuple[int, ...]) -> Tilt | None:
        """How a search for these members leans towards rare rows, before it knows the rounds of the lie."""
        tilt = self._measured.tilt
        return tilt if tilt is None or self._needs_no_steering(tilt.rounds) else tilt.towards(members)

    def _needs_no_steering(self, stakes: Array) -> bool:
        """Whether the plain runs alone draw each row often enough, in the rounds that hold these shares of a lie."""
        game, learners = self.game, self.game.population.learners
        assert learners is not None
        drawn = game.simulation.replicates * game.local_steps * batch_size(game) * game.present / game.clients
        rows = max(len(own.target) for own in learners.rows.training)
        return self.shares_runs and bool(drawn / rows >= _LEAST_MEETINGS * np.sum(stakes**2))

    def _measure(self, lies: list[Lie], profile: Array, statements: int) -> dict[Lie, SampledComparison]:
        first, is_truthful = lies[0].plays, bool(np.all(profile == 1))
        sample, base = self.sample_for(profile, first), Plays(profile[None], first.members)
        count, endings = self.sampler.replicates(first, sample), _OutcomeSums(self.game)
        measurements = [Measurement(self.game, lie, count) for lie in lies]
        stage = f"Measuring {group_label(self.game, first.members) if len(lies) == 1 else 'the lies'}"
        rounds = self.game.rounds + sum(self.game.rounds - lie.first_distorted for lie in lies)
        with metered(stage, self.training.rounds.work * rounds * count):
            for ending, parts in self.sampler.over_replicates(
                lambda _, draws: scrutinise(self.training, lies, base, draws),
                first,
                sample,
                kept_per_round=len(first.members),
            ):
                if is_truthful and ending.diverged.any():
                    raise self._divergence()
                endings.add(ending, count)
                for measurement, part in zip(measurements, parts, strict=True):
                    measurement.add(part, ending.weights)
        # These are the very runs and sums that `outcome` would make.
        if sample is self._measured and first.noise is None and len(first.members) == 1 and not self.game.prior_std:
            self._last_outcome = profile.tobytes(), endings.outcome()
        return {lie: each.comparison(statements) for lie, each in zip(lies, measurements, strict=True)}

    def _outcome_on(self, plays: Plays, sample: Sample) -> Outcome:
        count, endings = self.sampler.replicates(plays, sample), _OutcomeSums(self.game)
        with np.errstate(all="ignore"), metered("Training", self.sampler.work * count):
            for ending in self.sampler.over_replicates(self.training.run, plays, sample):
                endings.add(ending, count)
            return endings.outcome()

    def _outcome_for_each(self, profile: Array) -> Outcome:
        if not self.game.prior_std:
            if self._last_outcome is None or self._last_outcome[0] != profile.tobytes():
                self._last_outcome = profile.tobytes(), self._outcome_on(Plays(profile[None]), self._measured)
            return self._last_outcome[1]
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
