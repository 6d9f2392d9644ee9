"""Check each step of a LaTeX document. Start at `check`."""

from gametools.prover.steps.check import check_steps
from gametools.prover.steps.result import Step, Steps

__all__ = ["Step", "Steps", "check_steps"]
