"""Seeded random requests in memcached's three protocols.

The traffic steers around the deliberate differences that docs/protocol.md lists, and a comment
says so at each turn.
"""

import base64
import itertools
import random
import struct
import time

from harness.twins import Binary, Request, Text

TEXT_KEYS = [b"a", b"noreply:", b"user:1", "clé".encode(), b"\x01\x7f", b"k" * 250]
BINARY_KEYS = [b"two words", b"\x00\r\n\xff"]
# Whether memcached's arithmetic keeps an item's fetched, stale and win bits depends on the
# number's length. These keys get the flags that show those bits, and the others get arithmetic.
LEASE_KEYS = [b"lease:1", b"lease:2"]
KEYS = TEXT_KEYS + BINARY_KEYS + LEASE_KEYS
TOO_LARGE = b"x" * (2**20 + 1)

# Each opcode, then its quiet form.
GETS = [0x00, 0x09, 0x0C, 0x0D]
STORES = [0x01, 0x11, 0x01, 0x11, 0x02, 0x12, 0x03, 0x13]
DELETES = [0x04, 0x14]
ARITHMETIC = [0x05, 0x15, 0x06, 0x16]
FLUSHES = [0x08, 0x18]
CONCATENATIONS = [0x0E, 0x19, 0x0F, 0x1A]
TOUCHES = [0x1C, 0x1D, 0x1E, 0x23, 0x24]

BAD_LINES = [b"bogus", b"GET a", b"incr a x", b"incr a -1", b"touch a soon", b"gat soon a"]
BAD_META_LINES = [b"mg a v v", b"mg a y", b"mg a Tsoon", b"mg % b", b"ma a MX", b"ma a Dx"]
# memcached 1.6.18 words these errors differently.
BAD_LINES_REWORDED = [b"get", b"gat 1", b"incr a", b"touch a", b"set a 0 0", b"mg", b"md a Cx"]


class Traffic:
    """Each of `text`, `meta` and `binary` draws a request, or a few that belong together."""

    def __init__(self, seed: int, peer_is_current: bool) -> None:
        self.random = random.Random(seed)
        self.pick = self.random.choice
        # Without this, only what memcached 1.6.18 has in common with 1.6.45.
        self.current = peer_is_current
        # Above both servers' own tokens, so that `ms I C` finds the same order on each.
        self.explicit_tokens = itertools.count(2**63)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def number(self) -> int:
        """Ten digits, which no run of small steps changes: memcached pads a shortened number."""
        return self.random.randrange(4 * 10**9, 6 * 10**9)

    def step(self) -> int:
        return self.random.randrange(1000)

    def value(self, key: bytes) -> bytes:
        if self.chance(0.4):
            return b"%d" % self.number()
        if self.chance(0.1):
            # memcached finds an empty value non-numeric before it compares a counter's token.
            return self.pick([b"END\r\n", b"x\r\nget a\r\n"] + [b""] * (key in LEASE_KEYS))
        longest = 200_000 if self.chance(0.01) else self.pick([10, 300, 3000])
        return b"x" + self.random.randbytes(self.random.randrange(longest))

    def flags(self) -> int:
        return self.pick([0, 0, 1, 65536, 2**32 - 1])

    def lifetime(self) -> int:
        """An exptime that outlasts the test."""
        return self.pick([0, 0, 1000, 3000, 2_592_000, int(time.time()) + 5_000_000])

    def exptime(self, signed: bool = True) -> int:
        dead = [2_592_001, 1_000_000_000] + ([-1, -1000] if signed else [])
        return self.pick(dead) if self.chance(0.1) else self.lifetime()

    def age(self) -> int:
        return self.pick([0, 0, 0, 0, 1, 2, 10**6])

    def spelled(self, *words: bytes | int) -> bytes:
        gap = b"  " if self.chance(0.05) else b" "
        return gap.join(word if isinstance(word, bytes) else b"%d" % word for word in words)

    def classic(self, key: bytes, *words: bytes | int, data: bytes | None = None) -> Text:
        line = self.spelled(*words, *([b"noreply"] if self.chance(0.15) else []))
        return Text(line, key, data, self.age(), b"\n" if self.chance(0.05) else b"\r\n")

    def text(self) -> list[Request]:
        key = self.pick(TEXT_KEYS + LEASE_KEYS)
        kinds = {"get": 30, "store": 35, "count": 12, "edge": 3, "touch": 6, "delete": 5, "odd": 3}
        match self.random.choices(list(kinds), list(kinds.values()))[0]:
            case "get":
                verbs: list[list[bytes | int]] = [[b"get"], [b"gets"]]
                verbs += [[b"gat", self.exptime()], [b"gats", self.exptime()]]
                others = self.random.choices([*TEXT_KEYS, b"absent"], k=self.pick([0, 0, 1, 30]))
                words = self.random.choices(verbs, [4, 4, 1, 1])[0]
                return [Text(self.spelled(*words, key, *others), key)]
            case "store":
                verb = self.pick(b"set set set add replace append prepend cas cas".split())
                value = self.value(key)
                fields = [self.flags(), self.exptime(), len(value)] + [b"<cas>"] * (verb == b"cas")
                return [self.classic(key, verb, key, *fields, data=value)]
            case "count":
                key = self.pick(TEXT_KEYS)
                return [self.classic(key, self.pick([b"incr", b"decr"]), key, self.step())]
            case "edge":
                # A key that nothing reads, because memcached may pad its value.
                edges = [0, 1, 9, 2**32, 2**63, 2**64 - 1]
                # memcached 1.6.18 may take a number above 2^63 for a negative one.
                start, delta = self.pick(edges if self.current else edges[:4]), self.pick(edges)
                value = self.pick([b"%d", b"%d", b"00%d", b"%d ", b"%dx"]) % start
                return [
                    Text(b"set edge 0 0 %d" % len(value), b"edge", value),
                    Text(b"%s edge %d" % (self.pick([b"incr", b"decr"]), delta), b"edge"),
                ]
            case "touch":
                return [self.classic(key, b"touch", key, self.exptime())]
            case "delete":
                return [self.classic(key, b"delete", key, *self.pick([[], [], [0]]))]
        if self.chance(0.05):
            verb = self.pick([b"set", b"add", b"replace", b"append"])
            return [Text(self.spelled(verb, key, 0, 0, len(TOO_LARGE)), key, TOO_LARGE)]
        if self.chance(0.1):
            return [self.classic(b"", b"flush_all")]
        return [Text(self.pick(BAD_LINES + BAD_LINES_REWORDED * self.current))]

    def some(self, *flags: bytes, each: float = 0.3) -> list[bytes]:
        return [flag for flag in flags if self.chance(each)]

    def meta(self) -> list[Request]:
        key = self.pick(KEYS + LEASE_KEYS)
        if self.chance(0.03):
            return [Text(self.pick([b"mn", *BAD_META_LINES]))]
        if self.chance(0.03) and self.current and key in LEASE_KEYS:
            return [Text(b"me " + key, key)]
        verb = self.pick([b"mg", b"mg", b"ms", b"ms", b"md" if self.chance(0.4) else b"ma"])
        verb = b"md" if verb == b"ma" and key in LEASE_KEYS else verb
        flags = self.some(b"q", b"k", b"O%d" % self.step())
        if self.current:
            flags += self.some(b"E%d" % next(self.explicit_tokens), b"Ppath", b"Lpath", each=0.1)
        draw = {b"mg": self.mg, b"ms": self.ms, b"md": self.md, b"ma": self.ma}[verb]
        flags = draw(flags, key in LEASE_KEYS)
        word = key
        if key in BINARY_KEYS:
            # memcached's `mg k` spells the key as the item's writer did, not as this request does.
            flags = [b"b"] + [flag for flag in flags if (verb, flag) != (b"mg", b"k")]
            word = base64.b64encode(key)
        self.random.shuffle(flags)
        # memcached acts on flags in their order, where lapsed always sets the lifetime first, and
        # gives what it creates that of N.
        flags.sort(key=lambda flag: (flag[:1] != b"T", flag[:1] != b"N"))
        data = self.value(key) if verb == b"ms" else None
        length = [] if data is None else [len(data)]
        request = Text(self.spelled(verb, word, *length, *flags), key, data, self.age())
        if verb == b"ma" and any(flag[:1] == b"T" for flag in flags):
            # memcached forgets the new lifetime when it cannot change the number in place.
            encoding = [b"b"] * (key in BINARY_KEYS)
            return [request, Text(self.spelled(b"mg", word, b"T1000", *encoding), key)]
        return [request]

    def mg(self, flags: list[bytes], lease: bool) -> list[bytes]:
        flags += self.some(b"v", b"c", b"f", b"s", b"t", b"l", each=0.5) + self.some(b"u")
        lifetimes = [b"T%d" % self.lifetime()] + [b"N%d" % self.lifetime()] * lease
        flags += self.some(self.pick(lifetimes))
        if lease:
            flags += self.some(b"h", b"R2000")
        if self.current:
            return flags + self.some(b"C<cas>")
        # memcached 1.6.18 echoes nothing on a miss.
        return [flag for flag in flags if flag[:1] not in b"kO"]

    def ms(self, flags: list[bytes], lease: bool) -> list[bytes]:
        flags += self.some(b"c", b"F%d" % self.flags(), b"T%d" % self.exptime(), each=0.5)
        flags += self.some(b"M%c" % self.pick(b"SEAPR"), b"C<cas>", each=0.4)
        if lease:
            flags += self.some(b"I", each=0.5)
        if self.current:
            flags += self.some(b"s", b"N%d" % self.exptime())
        return flags

    def md(self, flags: list[bytes], lease: bool) -> list[bytes]:
        flags += self.some(b"C<cas>", b"T%d" % self.exptime())
        if lease:
            flags += self.some(b"I", each=0.8)
        # memcached's `x` keeps the old token unless one of these flags replaces it.
        if self.current and lease and any(flag[:1] in b"IE" for flag in flags):
            flags += self.some(b"x")
        return flags

    def ma(self, flags: list[bytes], _lease: bool) -> list[bytes]:
        # memcached forgets a given token when it cannot change the number in place.
        flags = [flag for flag in flags if flag[:1] != b"E"]
        flags += self.some(b"v", b"c", b"t", b"D%d" % self.step(), each=0.5)
        flags += self.some(b"M%c" % self.pick(b"I+D-"), b"C<cas>", b"T%d" % self.lifetime())
        if self.chance(0.4):
            flags += [b"N%d" % self.lifetime(), b"J%d" % self.number()]
            # memcached 1.6.18 is never quiet about a counter that it creates.
            flags = [flag for flag in flags if self.current or flag != b"q"]
        return flags

    def binary(self) -> list[Request]:
        groups = [GETS, STORES, CONCATENATIONS, ARITHMETIC, TOUCHES, DELETES, FLUSHES, [0x0A, 0x20]]
        group = self.random.choices(groups, [30, 30, 8, 14, 10, 6, 0.3, 1])[0]
        key, extras, value = self.pick(KEYS), b"", b""
        exptime = self.exptime(signed=False)
        age = self.age() if self.chance(0.25) else None
        if group is STORES:
            extras, value = struct.pack(">II", self.flags(), exptime), self.value(key)
            if self.chance(0.005):
                # memcached removes the old value even when a refused set carries a token.
                value, age = TOO_LARGE, None
        elif group is CONCATENATIONS:
            value = self.value(key)
        elif group is ARITHMETIC:
            key = self.pick(TEXT_KEYS + BINARY_KEYS)
            creation = self.pick([exptime, 0xFFFFFFFF])
            extras = struct.pack(">QQI", self.step(), self.number(), creation)
        elif group is TOUCHES:
            extras, age = struct.pack(">I", exptime), None
        elif group is GETS:
            age = None
        elif group is not DELETES:
            key, age = b"", None
        opaque = self.random.randrange(1, 2**32)
        return [Binary(self.pick(group), key, extras, value, age, opaque)]
