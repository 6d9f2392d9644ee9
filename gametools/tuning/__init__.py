"""Payments that work: ``calibrate`` and ``repair``."""
