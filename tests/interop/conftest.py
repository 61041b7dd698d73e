"""Fixtures that start programs on free loopback ports, and stop them after the test."""

from contextlib import ExitStack
from pathlib import Path

import pytest

from harness.client import open_client
from harness.process import HOST
from harness.server import Server


def pytest_addoption(parser):
    parser.addoption("--lapsed", type=Path, required=True, help="the binary to test")
    parser.addoption("--memcached", type=Path, default="memcached", help="the one to compare with")
    parser.addoption("--arcus", type=Path, help="Arcus's install prefix, for compare_arcus.py")


def pytest_terminal_summary(terminalreporter):
    """Prints what tests measured, but do not judge, through `record_property`."""
    for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
        for name, value in report.user_properties:
            terminalreporter.write_line(f"{name}: {value}")


@pytest.fixture(scope="session")
def binary(pytestconfig) -> Path:
    return pytestconfig.getoption("lapsed").resolve(strict=True)


@pytest.fixture
def own():
    """Enters a context manager, and leaves it when the test ends."""
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def start_lapsed(binary, own, tmp_path):
    """Starts lapsed with the flags given."""
    return lambda *flags, port=None: own(Server(binary, flags, tmp_path, port))


@pytest.fixture
def start_memcached(pytestconfig, own, tmp_path):
    """Starts a real memcached with the flags given."""
    peer = pytestconfig.getoption("memcached")
    return lambda *flags: own(Server(peer, ("-l", HOST, "-u", "root", *flags), tmp_path))


@pytest.fixture
def lapsed(start_lapsed) -> Server:
    """An empty lapsed with default settings."""
    return start_lapsed()


@pytest.fixture
def start_client(own, tmp_path):
    """Points a client library at a server, with the settings that harness/client.py lists."""
    return lambda library, server, **settings: own(
        open_client(library, server.port, tmp_path, **settings)
    )
