"""Keeps the runs of a strategy apart from each other, and from the user's object, files, output and generators."""

import copy
import io
import random
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stdout
from functools import cache
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

_MUTABLE = (list, dict, set, deque, np.ndarray, np.random.Generator, np.random.RandomState, random.Random)
_process = threading.RLock()
"""The working folder and the global generators belong to the whole process."""


class UnplayableError(Exception):
    """The strategy asks for something that simulated clients do not do."""


def is_flowers(kind: type) -> bool:
    return kind.__module__.startswith("flwr.")


def adopt_class_state(strategy: Any) -> None:
    """Gives it a copy of each container that was declared in its class, where all runs would share it."""
    for kind in type(strategy).__mro__:
        for name, value in vars(kind).items():
            if isinstance(value, _MUTABLE) and not (is_flowers(kind) or name.startswith("__")):
                vars(strategy).setdefault(name, copy.deepcopy(getattr(strategy, name)))


class Copy:
    """A deep copy of a strategy, and the random generators that it holds."""

    def __init__(self, strategy: Any) -> None:
        copied: dict[int, Any] = {}
        self.strategy = copy.deepcopy(strategy, copied)
        kinds = np.random.BitGenerator | np.random.RandomState | random.Random
        self._generators = [each for each in copied.values() if isinstance(each, kinds)]

    def seed(self, seed: int) -> None:
        """Also the global generators, from which Flower draws its noise for differential privacy."""
        np.random.seed(seed)  # noqa: NPY002
        random.seed(seed)
        if (of_torch := _torch_generator()) is not None:
            of_torch.manual_seed(seed)
        for place, generator in enumerate(self._generators, start=1):
            if isinstance(generator, random.Random):
                generator.seed(seed + (place << 32))
            elif isinstance(generator, np.random.RandomState):
                generator.seed([seed, place])
            else:
                generator.state = type(generator)([seed, place]).state


def _torch_generator() -> Any | None:
    return getattr(sys.modules.get("torch"), "default_generator", None)


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="gametools-")


@contextmanager
def isolated() -> Iterator[None]:
    """Many strategies save a checkpoint in each round, which must not replace one from real training."""
    with _process, chdir(_scratch().name), redirect_stdout(io.StringIO()):
        of_numpy, of_python, of_torch = np.random.get_state(), random.getstate(), _torch_generator()  # noqa: NPY002
        state = of_torch and of_torch.get_state()
        try:
            yield
        finally:
            np.random.set_state(of_numpy)  # noqa: NPY002
            random.setstate(of_python)
            if of_torch is not None:
                of_torch.set_state(state)
