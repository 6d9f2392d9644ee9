import gc
import json
import signal
from dataclasses import dataclass

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from gametools.cli.app import run

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure():
    """A shell's background job ignores Ctrl-C, and so would every process that the tests start and interrupt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """The collector need not keep walking the imported libraries."""
    gc.freeze()


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        def refuse(constant):
            raise AssertionError(f"{constant} is not strict JSON")

        return json.loads(self.out, parse_constant=refuse)


@pytest.fixture
def cli(capsys):
    """Run a ``gametools`` command line in this process."""

    def call(*arguments):
        code = run([str(argument) for argument in arguments])
        return Outcome(code, *capsys.readouterr())

    return call


@pytest.fixture(autouse=True, scope="session")
def one_blas_thread():
    """The test processes already fill the cores."""
    import numpy  # noqa: F401 - the limit reaches only libraries that are loaded

    with threadpool_limits(1):
        yield
