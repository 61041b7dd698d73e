"""Every client library does the same work, and gets the same results."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pymemcache
import pytest

from harness.client import DRIVERS, LIBRARIES, LibraryError, having, named
from harness.process import HOST, MIB, run, wait_for

THIRTY_DAYS = 2_592_000
YEAR_2100 = 4_102_444_800
EVERY_BYTE = bytes(range(256)) + b"\r\nEND\r\n"


def for_each(libraries):
    return pytest.mark.parametrize("library", libraries, ids=str)


def incompressible(length: int) -> bytes:
    return random.Random(length).randbytes(length)


@pytest.fixture
def client(start_client, library, lapsed):
    return start_client(library, lapsed)


@for_each(named("lua-text"))
def test_nginx_stores_a_dog(start_lapsed, start_client, library):
    server = start_lapsed("-m", 100, port=11212)
    client = start_client(library, server)
    assert client.set("dog", b"32")
    assert client.get("dog") == b"32"
    assert server.ask("get dog") == "VALUE dog 0 2\r\n32\r\nEND\r\n"


@for_each(LIBRARIES)
def test_store_and_delete(client):
    assert client.get("key") is None
    for value in [b"plain", EVERY_BYTE, incompressible(1_000_000)]:
        assert client.set("key", value)
        assert client.get("key") == value
    assert client.delete("key")
    assert not client.delete("key")
    assert client.add("key", b"first")
    assert not client.add("key", b"second")
    assert client.get("key") == b"first"


@for_each(having("get_many"))
def test_multi_get(client):
    keys = [f"key:{number}" for number in range(300)]
    stored = {key: key.encode() + EVERY_BYTE for key in keys[::7]}
    for key, value in stored.items():
        assert client.set(key, value)
    assert client.get_many(*keys) == [stored.get(key) for key in keys]
    assert client.get_many("absent", "missing") == [None, None]


@for_each(having("cas"))
def test_compare_and_swap(client):
    assert client.set("key", b"first")
    token = client.token("key")
    assert client.token("key") == token
    assert client.cas("key", b"second", token)
    assert not client.cas("key", b"third", token)
    assert client.get("key") == b"second"
    assert client.token("key") > token


@for_each(LIBRARIES)
def test_counters(client, library):
    assert client.set("count", b"9")
    assert client.incr("count", 91) == 100
    assert client.decr("count", 1) == 99
    assert client.get("count") == b"99"
    assert client.decr("count", 1000) == 0

    # memjs always asks for a missing counter to be created, at 0.
    created = library.name == "memjs"
    for change, key in [(client.incr, "up"), (client.decr, "down")]:
        assert change(key, 5) == (0 if created else None)
        assert client.get(key) == (b"0" if created else None)


@for_each(LIBRARIES)
def test_lifetimes(client, library, lapsed):
    assert client.set("brief", b"value", 1)
    assert client.set("lasting", b"value", 0)
    assert lapsed.seconds_left("lasting") == -1
    assert client.touch("lasting", THIRTY_DAYS)
    assert lapsed.seconds_left("lasting") == pytest.approx(THIRTY_DAYS, abs=30)
    assert not client.touch("absent", 60)

    for date in [int(time.time()) + 2 * THIRTY_DAYS, YEAR_2100]:
        assert client.set("dated", b"value", date)
        if date >= 2**31 and str(library) == "spymemcached-text":
            # Its signed 32-bit exptime goes out as a negative number.
            assert client.get("dated") is None
        else:
            assert client.get("dated") == b"value"
            assert lapsed.seconds_left("dated") == pytest.approx(date - time.time(), abs=30)

    wait_for(lambda: client.get("brief") is None, "a lifetime of 1 s to end")


@for_each(LIBRARIES)
def test_negative_lifetime(client, library, lapsed):
    assert client.set("key", b"old")
    if library.name in ("memjs", "meta_memcache"):
        with pytest.raises(LibraryError, match=r"out of range|OverflowError"):
            client.set("key", b"new", -1)
        assert client.get("key") == b"old"
        return
    assert client.set("key", b"new", -1)
    if library.protocol == "binary":
        # The field is unsigned, so -1 is a date in 2106, as on memcached.
        assert lapsed.seconds_left("key") == pytest.approx(2**32 - time.time(), abs=30)
    else:
        assert client.get("key") is None


@for_each(LIBRARIES)
def test_value_too_large(client):
    assert client.set("key", b"old")
    with suppress(LibraryError):  # Some libraries raise, and some return false.
        assert not client.set("key", incompressible(MIB + 1))
    assert client.get("key") is None
    assert client.set("key", b"new")
    assert client.get("key") == b"new"


def test_noreply_keeps_replies_in_step(lapsed):
    """pymemcache asks for no reply by default, so one stray error would derail it."""
    client = pymemcache.Client((HOST, lapsed.port))
    client.set_many({f"key:{number}": number for number in range(1000)})
    client.set("key:1", incompressible(MIB + 1))
    client.add("key:2", "ignored")
    client.delete("key:3")
    client.touch("absent", 1)
    found = client.get_many(["key:1", "key:2", "key:3", "key:999"])
    assert found == {"key:2": b"2", "key:999": b"999"}
    assert client.version() == b"1.6.45"


@pytest.mark.parametrize("binary_protocol", ["On", "Off"])
def test_php_sessions_and_their_locks(lapsed, binary_protocol):
    settings = {
        "session.save_handler": "memcached",
        "session.save_path": lapsed.address,
        "session.gc_maxlifetime": 1440,
        "memcached.sess_binary_protocol": binary_protocol,
        "memcached.sess_lock_retries": 10_000,
        "memcached.sess_lock_wait_min": 1,
        "memcached.sess_lock_wait_max": 2,
    }
    php = ["php", *(f"-d{name}={value}" for name, value in settings.items())]

    def visit(times: int) -> int:
        return int(run(*php, DRIVERS / "session.php", "visitor", times))

    with ThreadPoolExecutor(4) as processes:
        assert max(processes.map(visit, [25] * 4)) == 100
    assert visit(1) == 101
    assert lapsed.seconds_left("memc.sess.key.visitor") == pytest.approx(1440, abs=30)
    assert lapsed.seconds_left("memc.sess.key.lock.visitor") is None
