"""The parts of ``equilibrium``."""
