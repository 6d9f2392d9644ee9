"""Proposition 3 and budget balance: the paper's formulas against those that `derive` works out."""

from gametools.paper.derive import derive
from gametools.paper.evidence import Claim, ClaimJudgement, proof, shown

# As the paper states them.
PROPOSITION_3 = {
    "truthful_mse": "(mu_bar - mu_i)^2 + sigma^2/N",
    "optimal_scaling": "(mu_i^2 + N*mu_i*(mu_i - mu_bar))/(mu_i^2 + sigma^2)",
    "gain": "(mu_i*(mu_i - mu_bar) - sigma^2/N)^2/(mu_i^2 + sigma^2)",
}


def _proposition_3() -> ClaimJudgement:
    mse = derive("proposition-3").results["mse"]
    truthful, best, gain = (PROPOSITION_3[name] for name in ("truthful_mse", "optimal_scaling", "gain"))
    given = ["N >= 1", "mu_i*(mu_i - mu_bar) > sigma^2/N"]
    return proof(
        shown(f"the game's MSE(c) = `{mse}` is `{truthful}` at c = 1", f"{mse} = {truthful}", [*given, "c = 1"]),
        shown(f"c* = `{best}` exceeds 1", f"{best} > 1", given),
        shown(
            f"c* lowers the MSE by `{gain}`, which is positive",
            f"{truthful} - ({mse}) = {gain} > 0",
            [*given, f"c = {best}"],
        ),
        shown("no scaling lowers it by more", f"{truthful} - ({mse}) <= {gain}", given),
        notes=["N is symbolic, and only the samples' means, variances and independence are used."],
    )


def _budget_balance() -> ClaimJudgement:
    _, summed, _ = derive("budget-balance").steps
    return proof(
        shown(
            f"for any N ≥ 2 messages, whose squared norms sum to Q, the payments sum to `{summed.text} = 0`",
            f"{summed.text} = 0",
            ["N >= 2"],
        )
    )


CLAIMS = (
    Claim(
        "proposition-3",
        "In the mean game, if μ_i(μ_i − μ̄) > σ²/N, some scaling c* > 1 lowers client i's MSE from "
        "(μ̄ − μ_i)² + σ²/N by (μ_i(μ_i − μ̄) − σ²/N)²/(μ_i² + σ²).",
        _proposition_3,
    ),
    Claim("budget-balance", "Rule (1)'s payments sum to zero in every round.", _budget_balance),
)
