"""``repair``: every payment rule that applies, each tuned, and the one to use."""
