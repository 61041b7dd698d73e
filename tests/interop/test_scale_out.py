"""Several processes as one cache, set up as docs/scale-out.md advises."""

import itertools
import re
import signal
import struct
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import pytest
import yaml
from pymemcache import Client, HashClient, MemcacheError

from harness.process import HOST, MIB, PATIENCE_SECONDS, Daemon, free_port, wait_for
from harness.server import connect, exchange

# The load keeps rewriting the first, and only reads the second.
CHANGING = [f"changing:{number}" for number in range(150)]
STEADY = [f"steady:{number}" for number in range(450)]
KEYS = CHANGING + STEADY
CLIENT_OPTIONS = {"default_noreply": False, "no_delay": True, "timeout": PATIENCE_SECONDS}


@pytest.fixture
def start_twemproxy(own, tmp_path):
    def start(servers) -> Daemon:
        port = free_port()
        pool = {
            "listen": f"{HOST}:{port}",
            "hash": "murmur",
            "distribution": "ketama",
            "auto_eject_hosts": False,
            "servers": [f"{server.address}:1 cache-{n}" for n, server in enumerate(servers)],
        }
        config = tmp_path / "twemproxy.yml"
        config.write_text(yaml.safe_dump({"cache": pool}))
        command = ["nutcracker", "-c", config, "-a", HOST, "-s", free_port()]
        return own(Daemon(command, port, tmp_path / "twemproxy.log"))

    return start


@pytest.fixture
def servers(start_lapsed, tmp_path):
    return [start_lapsed("-e", tmp_path / f"restart-{number}") for number in range(3)]


@pytest.fixture(params=["client-hashing", "twemproxy"])
def cache(request, servers, start_twemproxy, own):
    if request.param == "twemproxy":
        client = Client((HOST, start_twemproxy(servers).port), **CLIENT_OPTIONS)
    else:
        addresses = [(HOST, server.port) for server in servers]
        client = HashClient(
            addresses, retry_attempts=sys.maxsize, retry_timeout=0, **CLIENT_OPTIONS
        )
    return own(closing(client))


class Load:
    """Writes and reads without pause, and fails on any value that is wrong or out of date."""

    def __init__(self, cache):
        self.cache = cache
        self.versions = itertools.count()
        self.acknowledged: dict[str, int] = {}
        self.rounds = 0
        self.failures: set[str] = set()

    def write(self, key: str) -> None:
        version = next(self.versions)
        if self.cache.set(key, f"{key} {version}", expire=3600):
            self.acknowledged[key] = version

    def read(self, key: str) -> bool:
        if (value := self.cache.get(key)) is None:
            return False
        owner, version = value.decode().split()
        assert owner == key
        # A write that failed may still have been carried out, so a later version is fine.
        assert int(version) >= self.acknowledged[key]
        return True

    def readable(self) -> set[str]:
        found = set()
        for key in KEYS:
            with suppress(MemcacheError, OSError):
                if self.read(key):
                    found.add(key)
        return found

    def _run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            for key in KEYS:
                try:
                    if not self.read(key):
                        self.failures.add(key)
                    if key in CHANGING:
                        self.write(key)
                except (MemcacheError, OSError):
                    self.failures.add(key)
            self.rounds += 1

    @contextmanager
    def running(self) -> Iterator[Callable[[], None]]:
        """Gives a function that waits until the load has been over every key once more."""
        stop = threading.Event()
        with ThreadPoolExecutor(1) as thread:
            outcome = thread.submit(self._run, stop)

            def one_round() -> None:
                goal = self.rounds + 2
                wait_for(lambda: self.rounds >= goal or outcome.done(), "a round of the load")

            try:
                yield one_round
            finally:
                stop.set()
            outcome.result()


def test_one_killed_and_one_warm_restarted(servers, cache):
    load = Load(cache)
    for key in KEYS:
        load.write(key)
    shares = [
        set(re.findall(r"VALUE (\S+)", server.ask("get " + " ".join(KEYS)))) for server in servers
    ]
    assert sorted(itertools.chain(*shares)) == sorted(KEYS)
    assert min(map(len, shares)) > len(KEYS) / 6
    _, killed, restarted = servers
    untouched_keys, killed_keys, restarted_keys = shares

    with load.running() as one_round:
        one_round()
        assert not load.failures

        killed.stop(signal.SIGKILL)
        one_round()
        assert load.failures == killed_keys

        assert restarted.stop() == 0
        one_round()
        restarted.start()
        one_round()
        assert load.failures == killed_keys | restarted_keys

    assert load.readable() == untouched_keys | restarted_keys

    # The killed one comes back empty, and takes up its old share.
    killed.start()
    assert killed.stats()["curr_items"] == 0
    for key in killed_keys:
        load.write(key)
    assert killed.stats()["curr_items"] == len(killed_keys)
    assert load.readable() == set(KEYS)


PASSED_ON = {
    "set key 0 4102444800 1\r\n1": "STORED",
    "add key 0 0 1\r\n2": "NOT_STORED",
    "replace key 0 60 1\r\n3": "STORED",
    "append key 0 0 1\r\n4": "STORED",
    "prepend key 0 0 1\r\n5": "STORED",
    "cas key 0 0 1 1\r\n6": "EXISTS",
    "incr key 10": "544",
    "decr key 1": "543",
    "touch key 60": "TOUCHED",
    "get key absent": "VALUE key 0 3\r\n543\r\nEND",
    "gets absent": "END",
    "delete key": "DELETED",
    "version": "VERSION 1.6.45",
    f"set large 0 0 {MIB + 1}\r\n{'x' * (MIB + 1)}": "SERVER_ERROR object too large for cache",
}

REFUSED = {
    "meta": b"mg key v\r\n",
    "binary": struct.pack("!BB22x", 0x80, 0x0A),
    "gat": b"gat 60 key\r\n",
    "gats": b"gats 60 key\r\n",
    "stats": b"stats\r\n",
    "flush_all": b"flush_all\r\n",
    "explain": b"explain key\r\n",
    "getattr": b"getattr key\r\n",
    "setattr": b"setattr key expiretime=60\r\n",
    "mget": b"mget 3 1\r\nkey\r\n",
    "flush_prefix": b"flush_prefix key\r\n",
    "incr-that-creates": b"incr key 1 0 0 5\r\n",
    "negative-exptime": b"set key 0 -1 1\r\nx\r\n",
    "fractional-exptime": b"set key 0 0.25 1\r\nx\r\n",
}


def test_twemproxy_passes_on(lapsed, start_twemproxy):
    with connect(start_twemproxy([lapsed]).port) as proxy, proxy.makefile("rb") as replies:
        for request, reply in PASSED_ON.items():
            proxy.sendall(f"{request}\r\n".encode())
            assert replies.read(len(reply) + 2).decode() == f"{reply}\r\n"


@pytest.mark.parametrize("name", REFUSED)
def test_twemproxy_closes_on(lapsed, start_twemproxy, name):
    direct = exchange(lapsed.port, REFUSED[name])
    assert direct
    assert not re.match(rb"(CLIENT_|SERVER_)?ERROR", direct)
    with connect(start_twemproxy([lapsed]).port) as proxy:
        proxy.sendall(REFUSED[name])
        assert proxy.recv(1) == b""
