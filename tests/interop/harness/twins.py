"""Sends the same requests to lapsed and to a peer, and insists on the same replies.

Two things are put into a common form first. A CAS token becomes its rank among the tokens that
the same server has shown for that key. A count of seconds is rounded to the nearest thousand,
since the peers' clocks tick whole seconds; so traffic must use lifetimes in whole thousands.
"""

import re
import struct
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import BinaryIO

from harness.server import connect

HEADER = struct.Struct(">BBHBBHIIQ")
NOOP = 0x0A
# A token that neither server gives out, and that is above all that they do.
UNISSUED = 2**64 - 2


class Tokens:
    """The CAS tokens that one server has shown, oldest first, by key."""

    def __init__(self) -> None:
        self.shown: defaultdict[bytes, list[int]] = defaultdict(list)

    def rank(self, key: bytes, token: int) -> bytes:
        if token == 0:
            return b"0"
        if token not in self.shown[key]:
            self.shown[key].append(token)
        return b"#%d" % self.shown[key].index(token)

    def recall(self, key: bytes, age: int) -> int:
        shown = self.shown[key]
        return shown[-1 - age] if age < len(shown) else UNISSUED


def rounded(seconds: bytes) -> bytes:
    return seconds if int(seconds) <= 0 else b"~%d" % round(int(seconds), -3)


@dataclass(frozen=True)
class Text:
    """A text or meta request. `<cas>` in its line is the key's token, `age` tokens ago."""

    line: bytes
    key: bytes = b""
    data: bytes | None = None
    age: int = 0
    line_end: bytes = b"\r\n"

    def encode(self, tokens: Tokens) -> bytes:
        line = self.line.replace(b"<cas>", b"%d" % tokens.recall(self.key, self.age))
        data = b"" if self.data is None else self.data + b"\r\n"
        # The reply to `version` marks the end of this request's, which may be empty.
        return line + self.line_end + data + b"version\r\n"

    def read_reply(self, stream: BinaryIO, tokens: Tokens) -> list[bytes]:
        reply = []
        while not (line := stream.readline()).startswith(b"VERSION "):
            if not line:
                raise ConnectionError(f"closed after {self!r:.300}")
            words = line.removesuffix(b"\r\n").split(b" ")
            length = {b"VALUE": words[3:4], b"VA": words[1:2]}.get(words[0])
            reply.append(b" ".join(self.in_common_form(words, tokens)))
            if length:
                reply.append(stream.read(int(length[0]) + 2))
        return reply

    def in_common_form(self, words: list[bytes], tokens: Tokens) -> list[bytes]:
        match words:
            case [b"VALUE", key, flags, length, token]:
                return [b"VALUE", key, flags, length, tokens.rank(key, int(token))]
            case [b"ATTR", pair] if pair.startswith(b"expiretime="):
                return [b"ATTR", b"expiretime=" + rounded(pair.partition(b"=")[2])]
            case [b"VA" | b"HD" | b"EX" | b"NS" | b"NF" | b"ME", *_]:
                return [self.meta_word(word, tokens) for word in words]
        return words

    def meta_word(self, word: bytes, tokens: Tokens) -> bytes:
        if not (found := re.fullmatch(rb"(c|cas=|t|exp=|l|la=|cls=|size=)(-?\d+)", word)):
            return word
        name, number = found.groups()
        if name in (b"c", b"cas="):
            return name + tokens.rank(self.key, int(number))
        if name in (b"t", b"exp="):
            return name + rounded(number)
        # The rest depend on when the clock ticked, or on the layout of memory.
        return name


@dataclass(frozen=True)
class Binary:
    """A binary request. With an `age`, it carries the key's token of that many tokens ago."""

    opcode: int
    key: bytes = b""
    extras: bytes = b""
    value: bytes = b""
    age: int | None = None
    opaque: int = 1

    def encode(self, tokens: Tokens) -> bytes:
        token = 0 if self.age is None else tokens.recall(self.key, self.age)
        body = self.extras + self.key + self.value
        lengths = (len(self.key), len(self.extras), 0, 0, len(body))
        request = HEADER.pack(0x80, self.opcode, *lengths, self.opaque, token) + body
        # The reply to a noop with opaque 0 marks the end of this request's, which may be empty.
        return request + HEADER.pack(0x80, NOOP, 0, 0, 0, 0, 0, 0, 0)

    def read_reply(self, stream: BinaryIO, tokens: Tokens) -> list[bytes]:
        reply: list[bytes] = []
        while len(header := stream.read(HEADER.size)) == HEADER.size:
            *_, status, length, opaque, token = HEADER.unpack(header)
            if opaque == 0:
                return reply
            summary = (status, header[:16].hex().encode(), tokens.rank(self.key, token))
            reply += [b"status=%d header=%s cas=%s" % summary, stream.read(length)]
        raise ConnectionError(f"closed after {self!r:.300}")


Request = Text | Binary


class Side:
    """One server, with a connection for each wire format."""

    def __init__(self, port: int, resources: ExitStack) -> None:
        self.tokens = Tokens()
        self.writer = resources.enter_context(ThreadPoolExecutor(1))
        self.connections = {}
        for kind in (Text, Binary):
            connection = resources.enter_context(connect(port))
            self.connections[kind] = connection, resources.enter_context(connection.makefile("rb"))

    def exchange(self, batch: Sequence[Request]) -> list[list[bytes]]:
        connection, stream = self.connections[type(batch[0])]
        wire = b"".join(request.encode(self.tokens) for request in batch)
        # memcached stops reading while its replies wait, so a long write must not block the reads.
        sending = self.writer.submit(connection.sendall, wire)
        replies = [request.read_reply(stream, self.tokens) for request in batch]
        sending.result()
        return replies


class Twins(ExitStack):
    """lapsed and a peer, kept in step."""

    def __init__(self, lapsed_port: int, peer_port: int) -> None:
        super().__init__()
        self.lapsed = Side(lapsed_port, self)
        self.peer = Side(peer_port, self)
        self.history: list[tuple[Request, list[bytes]]] = []

    def agree(self, batch: Sequence[Request]) -> None:
        """Sends one pipeline, all in one wire format, to both."""
        replies = zip(self.lapsed.exchange(batch), self.peer.exchange(batch), strict=True)
        for request, (ours, theirs) in zip(batch, replies, strict=True):
            if ours != theirs:
                raise AssertionError(self.report(request, ours, theirs))
            self.history.append((request, ours))

    def report(self, request: Request, ours: list[bytes], theirs: list[bytes]) -> str:
        related = [past for past in self.history if past[0].key == request.key][-8:]
        return "\n".join(
            [f"the replies to request {len(self.history)} differ; before it, on its key:"]
            + [f"  {past!r:.200}\n    {reply!r:.200}" for past, reply in related]
            + [f"{request!r:.400}", f"  lapsed: {ours!r:.400}", f"  peer:   {theirs!r:.400}"]
        )

    def outcomes(self) -> set[str]:
        """The first words of the replies agreed on."""
        return {reply[0].split()[0].decode() for _, reply in self.history if reply}
