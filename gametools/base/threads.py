"""The threads of BLAS and OpenMP. They spin while they wait, so on a busy machine they slow small products tenfold."""

import sys
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


def thread_pools(*, load_scipy: bool = True) -> Any:
    """A limit reaches only the libraries that are loaded, and SciPy and PyTorch bring their own."""
    if load_scipy:
        import scipy.linalg  # noqa: F401

    return _controller(frozenset(sys.modules.keys() & {"scipy.linalg", "torch"}))


@cache
def _controller(loaded: frozenset[str]) -> Any:
    return ThreadpoolController()
