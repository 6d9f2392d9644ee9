"""The figures of a user's own game. Each module has ``tabulate``, from a ``Study`` to a frame, and ``draw``."""
