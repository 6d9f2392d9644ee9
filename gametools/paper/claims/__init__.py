"""The paper's claims, by subject. Each module lists its own in ``CLAIMS``."""
