"""A cache server, and a bare connection to it that no client library stands behind."""

import re
import socket
from pathlib import Path

from harness.process import HOST, PATIENCE_SECONDS, Daemon, free_port


def connect(port: int) -> socket.socket:
    return socket.create_connection((HOST, port), PATIENCE_SECONDS)


def exchange(port: int, request: bytes) -> bytes:
    """Sends bytes on a new connection and returns all that comes back before it closes."""
    with connect(port) as connection, connection.makefile("rb") as replies:
        connection.sendall(request)
        connection.shutdown(socket.SHUT_WR)
        return replies.read()


class Server(Daemon):
    """lapsed, or a memcached. Leaving its `with` block fails unless it stops cleanly."""

    def __init__(self, binary: Path, flags: tuple, directory: Path, port: int | None = None):
        port = port or free_port()
        super().__init__([binary, "-p", port, *flags], port, directory / f"server-{port}.log")

    def __exit__(self, *_: object) -> None:
        if self.process.returncode is None:
            status = self.stop()
            assert status == 0, f"the server ended with {status}: {self.log.read_text()}"

    def ask(self, line: str) -> str:
        return exchange(self.port, f"{line}\r\n".encode()).decode()

    def stats(self) -> dict[str, int]:
        """Those of `stats` that are whole numbers."""
        found = re.findall(r"STAT (\S+) (\d+)\r\n", self.ask("stats"))
        return {name: int(value) for name, value in found}

    def seconds_left(self, key: str) -> int | None:
        """-1 for an item that never expires, None for a miss."""
        reply = self.ask(f"mg {key} t")
        return None if reply == "EN\r\n" else int(reply.removeprefix("HD t"))

    def resident_bytes(self) -> int:
        return self.usage.memory_info().rss

    def peak_resident_bytes(self) -> int:
        """The kernel's own high-water mark, which sees what sampling would miss."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s+(\d+) kB", status)[0]) * 1024
