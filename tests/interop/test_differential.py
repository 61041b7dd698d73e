"""Seeded random traffic gets the same replies from lapsed as from a real memcached.

The peer is the memcached on PATH, or `--memcached PATH`. One older than the version that lapsed
reports is sent only what the two versions have in common.
"""

import pytest

from harness.traffic import KEYS, Traffic
from harness.twins import Binary, Twins

REQUESTS = 4000
# What each protocol's traffic must have drawn from both servers for their agreement to count.
OUTCOMES = {
    "text": "VALUE END STORED NOT_STORED EXISTS NOT_FOUND DELETED TOUCHED ERROR CLIENT_ERROR",
    "meta": "VA HD EN NS EX NF MN CLIENT_ERROR",
    "binary": "status=0 status=1 status=2 status=5 status=6 status=129",
}
COUNTERS = """
    cmd_get cmd_set cmd_touch cmd_flush get_hits get_misses touch_hits touch_misses delete_hits
    delete_misses incr_hits incr_misses decr_hits decr_misses cas_hits cas_misses cas_badval
"""
# memcached counts an `mg` that creates as a hit, an `mg T` that misses as a get, and a delete
# with the wrong token as a miss in meta but not in binary.
COUNTED_DIFFERENTLY = {
    "text": "",
    "meta": "cmd_get get_hits get_misses cmd_touch touch_hits touch_misses",
    "binary": "delete_misses",
}


def counters(server, protocols: list[str]) -> dict[str, int]:
    stats = server.stats()
    left_out = {name for protocol in protocols for name in COUNTED_DIFFERENTLY[protocol].split()}
    return {name: stats[name] for name in COUNTERS.split() if name not in left_out}


def version(server) -> list[int]:
    return [int(part) for part in server.ask("version").removeprefix("VERSION ").split(".")]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("protocols", ["text", "meta", "binary", "text+meta+binary"])
def test_replies_agree(lapsed, start_memcached, own, protocols, seed):
    # Roomy enough that memcached, which gives each size of item its own pages, evicts nothing.
    peer = start_memcached("-m", 256)
    twins = own(Twins(lapsed.port, peer.port))
    traffic = Traffic(seed, peer_is_current=version(peer) >= version(lapsed))
    names = protocols.split("+")

    while len(twins.history) < REQUESTS:
        draw = getattr(traffic, traffic.pick(names))
        depth = traffic.pick([1, 1, 1, 2, 5, 40])
        twins.agree([request for _ in range(depth) for request in draw()])
    twins.agree([Binary(0x00, key) for key in KEYS])

    wanted = {outcome for name in names for outcome in OUTCOMES[name].split()}
    assert wanted <= twins.outcomes()
    assert counters(lapsed, names) == counters(peer, names)
