"""Points on a Dask cluster. Dask reruns what a lost worker was doing."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from gametools.base.errors import GametoolsWarning, InputError, import_extra
from gametools.sweeps.check_point import Job
from gametools.sweeps.grid import Point
from gametools.sweeps.workers import Dispatcher, Finished

CONNECT_SECONDS = 5
_SHARED_FROM_BYTES = 100_000


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A Dask client of the scheduler at ``address``."""
    distributed = import_extra("distributed", "cluster", "--scheduler")
    with _quiet("distributed"), _quiet("distributed.client"), _quiet("tornado.application"):
        try:
            _check_address(distributed, address)
            client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except Exception as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {address}: {error}. Start one with `dask scheduler`, and "
                "give the address that it prints."
            ) from error
        with client:
            yield client


def _check_address(distributed: Any, address: str) -> None:
    """A client that fails on these is left half made, and then hangs at exit."""
    _, port = distributed.comm.get_address_host_port(address)
    if not 0 < port < 2**16:
        raise ValueError(f"there is no port {port}")
    encrypted = address.startswith(("tls://", "wss://"))
    if encrypted and distributed.Security().get_connection_args("client")["ssl_context"] is None:
        raise ValueError("Dask's configuration names no TLS certificates")


@contextmanager
def _quiet(name: str) -> Iterator[None]:
    """Dask logs tracebacks of faults that the sweep reports in a sentence."""
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        logger.setLevel(level)


def on_cluster(client: Any, job: Job, points: list[Point]) -> Finished:
    def share(content: bytes) -> Any:
        """A table is sent once. Unlike scattered data, a task's result survives the worker that holds it."""
        if len(content) < _SHARED_FROM_BYTES:
            return content
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return client.submit(bytes, content, pure=False)

    def cancel(futures: list[Any]) -> None:
        if futures and client.status == "running":
            with suppress(OSError):  # the scheduler may have gone
                client.cancel(futures)

    if not client.nthreads():
        message = "The Dask scheduler has no workers yet. The sweep waits for them."
        warnings.warn(message, GametoolsWarning, stacklevel=2)
    yield from Dispatcher(job, points, share).on_executor(partial(client.submit, pure=False), cancel)
