"""Runs lapsed under a long mixed load, checks every value, and judges whether it leaks.

The load is paced, so that it leaves the machine usable, and its values are large enough to turn
the cache over every few seconds.
"""

import argparse
import math
import random
import socket
import struct
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from pymemcache import Client

from harness.process import HOST, MIB, PATIENCE_SECONDS, wait_for
from harness.server import Server, connect

CONNECTIONS = 32
KEYS_A_STEP = 20
STEPS_A_SECOND = 75
# The first turnovers touch memory for the first time, so growth during them is no leak.
WARM_TURNOVERS = 3
TOLERATED_GROWTH_BYTES = 2 * MIB
# Connections that were closed a moment ago, and that the server has yet to hear of.
TOLERATED_DESCRIPTORS = 8

LONGEST_VALUES = {100: 500, 4000: 400, 64_000: 95, 1_000_000: 5}  # length: weight
EXPTIMES = [0, 0, 3600, 3600, 1, 2, 5, 30]


class Item(NamedTuple):
    """A value, as its place in the noise that all values are cut from."""

    offset: int
    length: int
    dead_by: float


class Sample(NamedTuple):
    resident_bytes: int
    descriptors: int


class Load:
    """Knows the last value written to each key, and so the only one that may be served."""

    def __init__(self, port: int, key_count: int, seed: int):
        self.port = port
        self.key_count = key_count
        self.random = random.Random(seed)
        self.noise = self.random.randbytes(4 * MIB)
        self.items: dict[str, Item] = {}
        self.counts: Counter[str] = Counter()
        self.clients = [
            Client((HOST, port), default_noreply=False, no_delay=True, timeout=PATIENCE_SECONDS)
            for _ in range(CONNECTIONS)
        ]

    def close(self) -> None:
        for client in self.clients:
            client.close()

    def step(self) -> None:
        client = self.random.choice(self.clients)
        written = self._write(client)
        self._read(self.random.choice(self.clients), self._keys() + written[:2])
        match self.random.randrange(10):
            case 0 | 1:
                client.close()  # It connects again when next used.
                self.counts["reconnections"] += 1
            case 2:
                self._abandon_upload()
            case 3:
                for key in self._keys()[:5]:
                    client.delete(key)
                    self.items.pop(key, None)

    def _keys(self) -> list[str]:
        """Skewed, so that some keys are rewritten all the time and most are left to go."""
        numbers = (int(self.key_count * self.random.random() ** 3) for _ in range(KEYS_A_STEP))
        return [f"{number}:{'k' * (number % 60)}" for number in numbers]

    def _value(self, offset: int, length: int) -> bytes:
        return self.noise[offset : offset + length]

    def _write(self, client: Client) -> list[str]:
        longest = self.random.choices([*LONGEST_VALUES], [*LONGEST_VALUES.values()], k=KEYS_A_STEP)
        cuts = {
            key: (self.random.randrange(3 * MIB), self.random.randint(0, length))
            for key, length in zip(self._keys(), longest, strict=True)
        }
        exptime = self.random.choice(EXPTIMES)
        refused = client.set_many({key: self._value(*cut) for key, cut in cuts.items()}, exptime)
        assert not refused, f"not stored: {refused}"
        dead_by = time.monotonic() + (exptime or math.inf)
        self.items.update({key: Item(*cut, dead_by) for key, cut in cuts.items()})
        self.counts["writes"] += len(cuts)
        self.counts["bytes"] += sum(length for _, length in cuts.values())
        return list(cuts)

    def _read(self, client: Client, keys: list[str]) -> None:
        keys = list(dict.fromkeys(keys))
        asked_at = time.monotonic()
        found = client.get_many(keys)
        for key, value in found.items():
            assert key in self.items, f"{key} was served, but is deleted or was never stored"
            offset, length, dead_by = self.items[key]
            assert value == self._value(offset, length), f"{key} has a wrong value"
            assert asked_at < dead_by, f"{key} was served {asked_at - dead_by:.3f} s late"
        self.counts["reads"] += len(keys)
        self.counts["hits"] += len(found)

    def _abandon_upload(self) -> None:
        """Stops half-way through a value, with a close or a reset. The old value must stand."""
        with connect(self.port) as connection:
            linger = struct.pack("ii", self.random.getrandbits(1), 0)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            connection.sendall(f"set {self._keys()[0]} 0 0 100000\r\n".encode() + bytes(50_000))
        self.counts["abandoned"] += 1


def soak(server: Server, seconds: float, seed: int) -> str:
    """Returns a report, or raises AssertionError."""
    memory_bytes = server.stats()["limit_maxbytes"]
    at_rest = server.usage.num_fds()
    samples = []
    start, start_cpu = time.monotonic(), time.process_time()
    with closing(Load(server.port, memory_bytes // 512, seed)) as load:
        # Counted in steps, so that a slow machine takes longer but proves as much.
        for step in range(int(seconds * STEPS_A_SECOND)):
            time.sleep(max(0, start + step / STEPS_A_SECOND - time.monotonic()))
            load.step()
            if step % 15 == 0 and load.counts["bytes"] > WARM_TURNOVERS * memory_bytes:
                samples.append(Sample(server.resident_bytes(), server.usage.num_fds()))
    elapsed, counts = time.monotonic() - start, load.counts
    assert len(samples) >= 12, "too short to turn the cache over: run longer, or lower --memory"
    wait_for(lambda: server.usage.num_fds() <= at_rest, "the descriptors to be released")

    third = len(samples) // 3
    early, late = samples[:third], samples[-third:]
    early_bytes, late_bytes = (max(s.resident_bytes for s in part) for part in (early, late))
    early_open, late_open = (max(s.descriptors for s in part) for part in (early, late))
    peak, limit = server.peak_resident_bytes(), 1.1 * memory_bytes + 24 * MIB
    evictions = server.stats()["evictions"]
    report = (
        f"{elapsed:.0f} s at -m {memory_bytes // MIB}, seed {seed}\n"
        f"  writes       {counts['writes']:,}, {counts['bytes'] / memory_bytes:.0f} times -m; "
        f"{evictions:,} evictions\n"
        f"  reads        {counts['reads']:,}; {counts['hits']:,} hits, all verified\n"
        f"  connections  {counts['reconnections']:,} reopened, "
        f"{counts['abandoned']:,} abandoned in mid-upload\n"
        f"  resident     {early_bytes / MIB:.1f} MiB in the first third, {late_bytes / MIB:.1f} in "
        f"the last; peak {peak / MIB:.1f} of {limit / MIB:.1f} allowed\n"
        f"  descriptors  {early_open} in the first third, {late_open} in the last\n"
        f"  CPU          server {sum(server.usage.cpu_times()[:2]) / elapsed:.1%}, "
        f"load {(time.process_time() - start_cpu) / elapsed:.1%} of a core"
    )
    assert late_bytes - early_bytes <= TOLERATED_GROWTH_BYTES, f"memory grew: {report}"
    assert peak <= limit, f"memory passed its limit: {report}"
    assert late_open - early_open <= TOLERATED_DESCRIPTORS, f"descriptors grew: {report}"
    assert evictions > 0, f"the cache never filled: {report}"
    assert counts["hits"] > counts["reads"] / 10, f"too few values came back: {report}"
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("seconds", type=float)
    parser.add_argument("--memory", type=int, default=64, help="the server's -m (default 64)")
    parser.add_argument("--seed", type=int, default=1, help="decides the load (default 1)")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as directory,
        Server(arguments.binary.resolve(), ("-m", arguments.memory), Path(directory)) as server,
    ):
        print(soak(server, arguments.seconds, arguments.seed))


if __name__ == "__main__":
    main()
