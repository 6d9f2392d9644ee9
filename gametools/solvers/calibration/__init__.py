"""The parts of ``calibrate``."""
