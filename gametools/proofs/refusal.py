"""The old home of ``Refusal``, until calibration imports it from ``problem``."""

from gametools.proofs.problem import Refusal

__all__ = ["Refusal"]
