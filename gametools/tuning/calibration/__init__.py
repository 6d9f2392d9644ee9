"""``calibrate``: the payment constants that work."""
