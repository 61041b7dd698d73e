"""Starting, watching and stopping the programs that a test needs."""

import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self, TypeVar

import psutil

HOST = "127.0.0.1"
MIB = 1 << 20
# Only ever catches a hang. It says nothing about speed.
PATIENCE_SECONDS = 30

T = TypeVar("T")


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition: Callable[[], T], what: str) -> T:
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.01)
    return result


def run(*command: object, stdin: str = "", status: int = 0) -> str:
    """Runs a program to its end, checks its exit status, and returns its standard output."""
    done = subprocess.run(
        [str(word) for word in command],
        input=stdin.encode(),
        capture_output=True,
        timeout=2 * PATIENCE_SECONDS,
        check=False,
    )
    assert done.returncode == status, f"{done.args}: {(done.stdout + done.stderr).decode()}"
    return done.stdout.decode()


class Daemon:
    """A program that serves on a loopback port. Leaving its `with` block stops it."""

    def __init__(self, command: Sequence[object], port: int, log: Path):
        self.command = [str(word) for word in command]
        self.port = port
        self.address = f"{HOST}:{port}"
        self.log = log

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.process.returncode is None:
            self.stop()

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log)
        self.usage = psutil.Process(self.process.pid)
        try:
            wait_for(self._listening, f"{self.command} to listen")
        except TimeoutError:
            self.stop(signal.SIGKILL)
            raise

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        """Sends a signal and returns the exit status."""
        self.process.send_signal(how)
        try:
            return self.process.wait(PATIENCE_SECONDS)
        finally:
            self.process.kill()

    def _listening(self) -> bool:
        # Asks the kernel, because a stranger on the same port would answer a probe too.
        assert self.process.poll() is None, f"{self.command} ended: {self.log.read_text()}"
        return any(
            held.status == psutil.CONN_LISTEN and held.laddr.port == self.port
            for held in self.usage.net_connections("tcp4")
        )
