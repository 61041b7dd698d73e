"""Resident memory stays within what `-m` promises, whatever clients do."""

import os
import resource
import selectors
import socket
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from multiprocessing import get_context

import pytest
from pymemcache import Client

from harness.process import HOST, MIB, PATIENCE_SECONDS, wait_for
from harness.server import connect

LARGE_VALUE = bytes(range(250)) * 4000
SIEGE_SECONDS = 12
# Far above the 100 ms that lapsed aims for: only a hang should fail on a busy test machine.
HANG_SECONDS = 5


@pytest.fixture
def start_crowded(start_lapsed):
    """Starts lapsed with the usual 1,024 descriptors, so that it must raise its own limit."""
    _, hard = original = resource.getrlimit(resource.RLIMIT_NOFILE)

    def start(*flags):
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))
        server = start_lapsed(*flags)
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
        return server

    yield start
    resource.setrlimit(resource.RLIMIT_NOFILE, original)


def open_cache(port: int) -> closing[Client]:
    return closing(Client((HOST, port), default_noreply=False, timeout=PATIENCE_SECONDS))


def assert_works(connection: socket.socket) -> None:
    connection.sendall(b"get absent\r\n")
    assert connection.recv(64) == b"END\r\n"


def open_idle(own, port: int, count: int) -> list[socket.socket]:
    """Each has been served once, so any buffer that it kept would show."""
    connections = []
    for _ in range(count):
        connections.append(own(connect(port)))
        assert_works(connections[-1])
    return connections


def behave(port: int, seconds: float) -> list[float]:
    """Stores and reads back small values, and returns how long each request took."""
    waits = []
    end = time.monotonic() + seconds
    with open_cache(port) as cache:
        while (start := time.monotonic()) < end:
            value = str(start).encode()
            assert cache.set("polite", value)
            middle = time.monotonic()
            assert cache.get("polite") == value
            waits += [middle - start, time.monotonic() - middle]
            time.sleep(0.002)
    return waits


def besiege(port: int, payloads: list[bytes], carry_on) -> None:
    """Sends each payload on a connection of its own, as far as it will go, and reads nothing."""
    with ExitStack() as stack, selectors.DefaultSelector() as writable:
        for payload in payloads:
            connection = stack.enter_context(connect(port))
            connection.setblocking(False)
            writable.register(connection, selectors.EVENT_WRITE, memoryview(payload))
        while carry_on():
            for (_, descriptor, events, unsent), _ in writable.select(0.1):
                try:
                    unsent = unsent[os.write(descriptor, unsent) :]
                except ConnectionError:
                    unsent = None  # Dropped by the server, as it may.
                if unsent:
                    writable.modify(descriptor, events, unsent)
                else:
                    writable.unregister(descriptor)


def test_hostile_load(start_crowded, own, record_property):
    server = start_crowded("-m", 64, "-c", 4096)
    cache = own(open_cache(server.port))
    for batch in range(100):
        assert not cache.set_many({f"fill:{batch}:{n}": bytes(2000) for n in range(500)})
    assert server.stats()["evictions"] > 0
    assert cache.set("large", LARGE_VALUE)
    idle = open_idle(own, server.port, 2000)

    never_read = b"get large\r\n" * 2000
    stalled_upload = b"set upload 0 0 1000000\r\n" + bytes(900_000)
    endless_line = b"get" + b" key" * 750_000
    # A process of its own, so that this one's work is not counted in its waits.
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        process.submit(behave, server.port, 0).result()
        polite = process.submit(behave, server.port, SIEGE_SECONDS)
        payloads = [never_read, stalled_upload] * 300 + [endless_line] * 100
        besiege(server.port, payloads, lambda: not polite.done())
        waits = sorted(polite.result())

    for connection in idle:
        assert_works(connection)
    assert cache.set("afterwards", LARGE_VALUE)
    assert cache.get("afterwards") == LARGE_VALUE
    assert cache.get("upload") is None
    wait_for(lambda: server.stats()["curr_connections"] <= len(idle) + 2, "the siege to lift")

    peak, stats = server.peak_resident_bytes(), server.stats()
    record_property(
        "hostile load",
        f"peak {peak / MIB:.1f} MiB; of {len(waits)} well-behaved requests, the median took "
        f"{waits[len(waits) // 2] * 1000:.2f} ms and the slowest {waits[-1] * 1000:.1f} ms",
    )
    assert peak <= 94 * MIB
    assert waits[-1] < HANG_SECONDS
    # Otherwise the load never pressed on the budget, and proved nothing.
    assert stats["buffer_kicks"] > 0


def test_ten_thousand_idle_connections(start_crowded, own, record_property):
    server = start_crowded("-c", 10_100)
    open_idle(own, server.port, 1)
    before = server.resident_bytes()
    idle = open_idle(own, server.port, 10_000)
    bytes_each = (server.resident_bytes() - before) / len(idle)
    record_property("idle connection", f"{bytes_each:.0f} bytes")
    assert bytes_each < 1024
    for connection in idle:
        assert_works(connection)
