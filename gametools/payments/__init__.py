"""Payment rules, one class for each. ``rule.py`` says what a rule must give, and ``RULES`` lists those with a name."""

from gametools.payments.charges import Distance, NoPayment, SquaredNorm
from gametools.payments.groves import AuditedGroves
from gametools.payments.rule import PaymentRule
from gametools.payments.score import ScoreRule

RULES: dict[str, type[PaymentRule]] = {
    rule.name: rule for rule in (SquaredNorm, Distance, ScoreRule, AuditedGroves, NoPayment)
}
"""By the value of ``payment.rule``."""
