"""An adversary who picks witnesses and multipliers to make a bound as low as it will go."""

import numpy as np

from gametools.engines.exact.rounding import RoundingErrors
from gametools.proofs.certificate import Multipliers, certified_bounds
from gametools.proofs.problem import BestResponseProblem
from gametools.proofs.verifier import attempt


def bound_of(proof, scenario, members=(0,), profile=None):
    """``None`` where the proof is refused."""
    bound = attempt(proof, BestResponseProblem(scenario.game, members, profile))
    return bound and bound.value


@np.errstate(all="ignore")
def lowest_certificate(problem, directional, *, witness=None, generations=10, rows=96):
    """By evolution. A row's genes are its witness, the logarithms of its multipliers, and its alignments."""
    rng, limits = np.random.default_rng(0), problem.limits
    baseline = (problem.coupled if directional else problem).baseline
    genes = np.array([1, -2, -2, -3, 2])[:, None, None] + 2 * rng.normal(size=(5, len(limits.low), rows))
    for generation in range(generations):
        scalings = limits.nearest(genes[0]) if witness is None else np.tile(np.array(witness, float)[:, None], rows)
        play = baseline.play(scalings)
        price, slack, allowance = np.exp(genes[1:4]) * [genes[1] > -5, genes[2] > -5, genes[3] < np.inf]
        chosen = Multipliers(price, slack, allowance, genes[4] > 0)
        bounds, _ = certified_bounds(play, RoundingErrors.of(play), limits, chosen, directional)
        order = np.argsort([bound.value for bound in bounds])
        parents = genes[..., order[np.arange(rows) % 8]]
        changes = rng.normal(size=genes.shape) * (rng.random(genes.shape) < 0.4) * (np.arange(rows) >= 8)
        genes = parents + changes * 1.5 * 0.85**generation
    return bounds[order[0]]
