"""Drives the Python library named as its argument. harness/client.py describes the requests."""

import os
import ssl
import sys
import time
from collections.abc import Callable

HOST, PORT = "127.0.0.1", int(os.environ["CACHE_PORT"])
THIRTY_DAYS = 2_592_000


def pymemcache_options() -> dict:
    if "CACHE_AUTHORITY" not in os.environ:
        return {}
    context = ssl.create_default_context(cafile=os.environ["CACHE_AUTHORITY"])
    if "CACHE_IDENTITY" in os.environ:
        context.load_cert_chain(os.environ["CACHE_IDENTITY"])
    return {"tls_context": context}


def pylibmc_options() -> dict:
    return {
        "binary": os.environ["CACHE_PROTOCOL"] == "binary",
        "username": os.environ.get("CACHE_USER"),
        "password": os.environ.get("CACHE_PASSWORD"),
        "behaviors": {"cas": True},
    }


def none_on(missing: type[Exception], call: Callable) -> Callable:
    def guarded(*arguments: object) -> object:
        try:
            return call(*arguments)
        except missing:
            return None

    return guarded


def common_calls(cache: object) -> dict:
    """The calls that most libraries spell alike."""
    names = ("set", "add", "get", "incr", "decr", "touch", "delete")
    return {name: getattr(cache, name) for name in names}


def pymemcache() -> dict:
    from pymemcache import Client

    cache = Client((HOST, PORT), default_noreply=False, **pymemcache_options())
    return common_calls(cache) | {
        "get_many": cache.get_many,
        "token": lambda key: int(cache.gets(key)[1]),
        "cas": lambda key, value, token: bool(cache.cas(key, value, token)),
    }


def pylibmc() -> dict:
    from pylibmc import Client, NotFound

    cache = Client([f"{HOST}:{PORT}"], **pylibmc_options())
    return common_calls(cache) | {
        "get_many": cache.get_multi,
        "token": lambda key: cache.gets(key)[1],
        "cas": cache.cas,
        "incr": none_on(NotFound, cache.incr),
        "decr": none_on(NotFound, cache.decr),
    }


def django(backend: str, options: dict) -> dict:
    from django.conf import settings
    from django.core.cache import cache

    default = {
        "BACKEND": f"django.core.cache.backends.memcached.{backend}",
        "LOCATION": f"{HOST}:{PORT}",
        "OPTIONS": options,
        "KEY_FUNCTION": lambda key, _prefix, _version: key,
    }
    settings.configure(CACHES={"default": default})

    def timeout(exptime: int) -> int | None:
        """Django takes only durations: None is for ever, and 0 is "do not cache"."""
        if exptime > THIRTY_DAYS:
            return exptime - int(time.time())
        return max(exptime, 0) if exptime else None

    def store(key: str, value: bytes, exptime: int) -> bool:
        cache.set(key, value, timeout(exptime))
        return True  # Django gives no result.

    return common_calls(cache) | {
        "set": store,
        "add": lambda key, value, exptime: cache.add(key, value, timeout(exptime)),
        "get_many": cache.get_many,
        "incr": none_on(ValueError, cache.incr),
        "decr": none_on(ValueError, cache.decr),
    }


def meta_memcache() -> dict:
    from meta_memcache import CacheClient, ServerAddress, SetMode, connection_pool_factory_builder

    pools = connection_pool_factory_builder(recv_timeout=30)
    cache = CacheClient.cache_client_from_servers([ServerAddress(HOST, PORT)], pools)
    return {
        "set": cache.set,
        "add": lambda key, value, exptime: cache.set(key, value, exptime, set_mode=SetMode.ADD),
        "get": cache.get,
        "get_many": lambda keys: {key.key: value for key, value in cache.multi_get(keys).items()},
        "incr": cache.delta_and_get,
        "decr": lambda key, delta: cache.delta_and_get(key, -delta),
        "touch": cache.touch,
        "delete": cache.delete,
    }


LIBRARIES = {
    "pymemcache": pymemcache,
    "pylibmc": pylibmc,
    "django_pymemcache": lambda: django("PyMemcacheCache", pymemcache_options()),
    "django_pylibmc": lambda: django("PyLibMCCache", pylibmc_options()),
    "meta_memcache": meta_memcache,
}


def perform(calls: dict, request: list[str]) -> list:
    match request:
        case ["get_many", *keys]:
            return list(map(calls["get_many"](keys).get, keys))
        case [name, key, value, number]:
            return [calls[name](key, bytes.fromhex(value), int(number))]
        case [name, key, *numbers]:
            return [calls[name](key, *map(int, numbers))]
    raise ValueError(f"not a request: {request}")


def show(result: bytes | bool | int | None) -> str:
    if result is None:
        return "-"
    return result.hex() if isinstance(result, bytes) else str(result).lower()


def main() -> None:
    calls = LIBRARIES[sys.argv[1]]()
    for line in sys.stdin:
        try:
            reply = ["ok", *map(show, perform(calls, line.removesuffix("\n").split("\t")))]
        except Exception as error:  # noqa: BLE001 - the test judges whatever the library raised
            reply = ["error", repr(error.__cause__ or error)]
        print(*reply, sep="\t", flush=True)


if __name__ == "__main__":
    main()
