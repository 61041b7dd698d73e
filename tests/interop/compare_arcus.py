"""Arcus's commands get the same replies from lapsed as from a real Arcus 1.15.

No distribution packages Arcus, so this file runs only when it is named:

    tests/interop/run BINARY compare_arcus.py --arcus /where/arcus/is/installed
"""

import random
import time

import pytest

from harness.process import HOST, Daemon, free_port
from harness.twins import Text, Twins

REQUESTS = 4000
PREFIXES = [b"a", b"ab", b"<null>"]
KEYS = [b"a:1", b"a:2", b"a:b:1", b"ab:1", b"a", b"plain"]
OUTCOMES = "ATTR ATTR_ERROR OK NOT_FOUND TOUCHED VALUE END STORED CLIENT_ERROR"
BAD_REQUESTS = [
    Text(b"getattr a:1 colour"),
    Text(b"setattr a:1 colour=red"),
    Text(b"setattr a:1 expiretime=soon"),
    Text(b"setattr a:1 expiretime"),
    Text(b"incr a:1 1 0 0 many"),
    Text(b"mget three 1"),
    Text(b"mget 3 5", data=b"a:1"),
]


@pytest.fixture
def twins(pytestconfig, start_lapsed, own, tmp_path):
    prefix = pytestconfig.getoption("arcus")
    assert prefix, "--arcus must name the folder that holds bin/memcached and lib/default_engine.so"
    port = free_port()
    program = [prefix / "bin/memcached", "-E", prefix / "lib/default_engine.so"]
    flags = ["-l", HOST, "-p", port, "-U", 0, "-u", "root", "-m", 256, "-g", 64]
    own(Daemon(program + flags, port, tmp_path / "arcus.log"))
    return own(Twins(start_lapsed("-m", 256, "-g", 64).port, port))


def draw(dice: random.Random) -> list[Text]:
    key = dice.choice(KEYS)
    exptime = dice.choice([0, -1, -1, -2, 1000, 2_592_000, 2_592_001, int(time.time()) + 5_000_000])
    flags = dice.choice([0, 5, 2**32 - 1])
    quiet = dice.choice([b"", b"", b"", b" noreply"])
    kinds = ["set", "set", "getattr", "getattr", "setattr", "touch", "count", "mget", "other"]
    match dice.choice(kinds):
        case "set":
            value = dice.choice([b"7", b"1000", b"text"])
            # Arcus loses count of its sticky bytes when one kind of item replaces the other.
            store = Text(b"set %s %d %d %d" % (key, flags, exptime, len(value)), key, value)
            return [Text(b"delete " + key, key), store]
        case "getattr":
            names = dice.choices([b"type", b"flags", b"expiretime"], k=dice.randrange(4))
            return [Text(b" ".join([b"getattr", key, *names]), key)]
        case "setattr":
            return [Text(b"setattr %s expiretime=%d" % (key, exptime), key)]
        case "touch":
            return [Text(b"touch %s %d%s" % (key, exptime, quiet), key)]
        case "count":
            line = b"%s %s %d" % (dice.choice([b"incr", b"decr"]), key, dice.randrange(2000))
            creation = b" %d %d %d" % (flags, exptime, dice.choice([0, 50, 2**64 - 1]))
            return [Text(line + dice.choice([b"", creation, creation]) + quiet, key)]
        case "mget":
            keys = [key, *dice.choices([*KEYS, b"absent"], k=dice.randrange(20))]
            listed = b" ".join(keys)
            verb = dice.choice([b"mget", b"mgets"])
            return [Text(b"%s %d %d" % (verb, len(listed), len(keys)), key, listed)]
    if dice.random() < 0.4:
        return [dice.choice(BAD_REQUESTS)]
    # Arcus answers NOT_FOUND for a prefix with no keys, so it is given one.
    prefix = dice.choice(PREFIXES)
    member = b"member" if prefix == b"<null>" else prefix + b":member"
    return [
        Text(b"set %s 0 0 1" % member, member, b"x"),
        Text(b"flush_prefix %s%s%s" % (prefix, dice.choice([b"", b" 0"]), quiet), key),
    ]


@pytest.mark.parametrize("seed", range(8))
def test_replies_agree(twins, seed):
    dice = random.Random(seed)
    while len(twins.history) < REQUESTS:
        twins.agree([request for _ in range(dice.choice([1, 1, 20])) for request in draw(dice)])
    assert set(OUTCOMES.split()) <= twins.outcomes()
