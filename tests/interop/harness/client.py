"""Real client libraries behind one interface, so that their work is written once.

Each library has a small driver in clients/. A driver takes one request a line, as words separated
by tabs, makes the library's matching call, and answers `ok` with the results, or `error` with the
library's message. Values travel in hex, and `-` stands for nothing. Its settings come from the
environment: CACHE_PORT, CACHE_PROTOCOL and, where they apply, CACHE_USER, CACHE_PASSWORD,
CACHE_AUTHORITY (a certificate to trust, which turns TLS on) and CACHE_IDENTITY (one to present).
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from string import Template

from harness.process import HOST, PATIENCE_SECONDS, Daemon, free_port

DRIVERS = Path(__file__).parent.parent / "clients"


@dataclass(frozen=True)
class Library:
    """A client library, set to speak one protocol."""

    name: str
    protocol: str
    # The driver's command line. None for the one that lives inside nginx.
    command: tuple | None
    # The calls that the library does not have.
    lacks: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.name}-{self.protocol}"


def _python(name: str, protocol: str, lacks: tuple[str, ...] = ()) -> Library:
    return Library(name, protocol, (sys.executable, DRIVERS / "driver.py", name), lacks)


LIBRARIES = [
    Library("lua", "text", None),
    _python("pymemcache", "text"),
    _python("pylibmc", "text"),
    _python("pylibmc", "binary"),
    _python("django_pymemcache", "text", lacks=("cas",)),
    _python("django_pylibmc", "text", lacks=("cas",)),
    _python("django_pylibmc", "binary", lacks=("cas",)),
    # It drops any token above 2^32, and lapsed's all are.
    _python("meta_memcache", "meta", lacks=("cas",)),
    Library("php", "text", ("php", DRIVERS / "driver.php")),
    Library("php", "binary", ("php", DRIVERS / "driver.php")),
    Library("dalli", "binary", ("ruby", DRIVERS / "driver.rb")),
    Library("spymemcached", "text", ("java", "-XX:TieredStopAtLevel=1", "Driver")),
    Library("spymemcached", "binary", ("java", "-XX:TieredStopAtLevel=1", "Driver")),
    Library("memjs", "binary", ("node", DRIVERS / "driver.js"), lacks=("get_many", "cas")),
]


def named(*names: str) -> list[Library]:
    by_name = {str(library): library for library in LIBRARIES}
    return [by_name[name] for name in names]


def having(call: str) -> list[Library]:
    return [library for library in LIBRARIES if call not in library.lacks]


class LibraryError(Exception):
    """The client library reported a failure."""


def _value(word: str) -> bytes | None:
    return None if word == "-" else bytes.fromhex(word)


def _number(word: str) -> int | None:
    return None if word == "-" else int(word)


class Client:
    """The calls that every driver offers."""

    def __init__(self, ask: Callable[[str], str]):
        self._ask = ask

    def _call(self, *words: object) -> list[str]:
        reply = self._ask("\t".join(map(str, words)))
        status, *results = reply.removesuffix("\n").split("\t")
        if status == "error":
            raise LibraryError(*results)
        assert status == "ok", f"the driver answered {reply!r}"
        return results

    def _succeeds(self, *words: object) -> bool:
        return {"true": True, "false": False}[self._call(*words)[0]]

    def set(self, key: str, value: bytes, exptime: int = 0) -> bool:
        return self._succeeds("set", key, value.hex(), exptime)

    def add(self, key: str, value: bytes, exptime: int = 0) -> bool:
        return self._succeeds("add", key, value.hex(), exptime)

    def get(self, key: str) -> bytes | None:
        return _value(self._call("get", key)[0])

    def get_many(self, *keys: str) -> list[bytes | None]:
        return [_value(word) for word in self._call("get_many", *keys)]

    def token(self, key: str) -> int:
        return int(self._call("token", key)[0])

    def cas(self, key: str, value: bytes, token: int) -> bool:
        return self._succeeds("cas", key, value.hex(), token)

    def incr(self, key: str, delta: int) -> int | None:
        return _number(self._call("incr", key, delta)[0])

    def decr(self, key: str, delta: int) -> int | None:
        return _number(self._call("decr", key, delta)[0])

    def touch(self, key: str, exptime: int) -> bool:
        return self._succeeds("touch", key, exptime)

    def delete(self, key: str) -> bool:
        return self._succeeds("delete", key)


@contextmanager
def open_client(
    library: Library, port: int, directory: Path, **settings: object
) -> Iterator[Client]:
    if library.command is None:
        with _nginx(port, directory) as ask:
            yield Client(ask)
        return
    settings |= {"port": port, "protocol": library.protocol}
    environment = {f"CACHE_{name.upper()}": str(value) for name, value in settings.items()}
    with subprocess.Popen(
        library.command,
        env=os.environ | environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as driver:

        def ask(line: str) -> str:
            assert driver.stdout
            print(line, file=driver.stdin, flush=True)
            return driver.stdout.readline()

        try:
            yield Client(ask)
        finally:
            driver.kill()


@contextmanager
def _nginx(cache_port: int, directory: Path) -> Iterator[Callable[[str], str]]:
    port = free_port()
    config = directory / f"nginx-{port}.conf"
    template = Template((DRIVERS / "nginx.conf").read_text())
    config.write_text(template.substitute(port=port, cache_port=cache_port, drivers=DRIVERS))
    with (
        Daemon(["nginx", "-p", directory, "-c", config], port, directory / "nginx.log"),
        closing(HTTPConnection(HOST, port, timeout=PATIENCE_SECONDS)) as http,
    ):

        def ask(line: str) -> str:
            http.request("POST", "/", line)
            return http.getresponse().read().decode()

        yield ask
