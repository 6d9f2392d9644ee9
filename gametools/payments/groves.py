"""Audited Groves, which charges no message and so needs no constant."""

from gametools.base.arrays import Array
from gametools.payments.rule import KNOWLEDGE, PaymentRule


class AuditedGroves(PaymentRule):
    """p_i = mean_j F̂_j − F̂_i, where F̂_j is what training did to j's loss on the server's sample.

    Each client is then left with the mean of everyone's losses, so it wants what the federation wants.
    """

    name, title = "audited-groves", "audited Groves"
    keys = ("rule",)
    tuned_by = "nothing"
    server_knows = KNOWLEDGE[2]
    is_balanced = True
    is_audited = True
    obstacle = None

    def audit(self, changes: Array, axis: int = -1) -> Array:
        return changes.sum(axis=axis, keepdims=True) / changes.shape[axis] - changes
