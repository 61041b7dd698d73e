"""Real clients log in, over text and over binary, and are turned away without the password."""

from contextlib import suppress

import pytest

from harness.client import LibraryError, named

USER, PASSWORD = "app", "correct-horse"
WRONG = "battery-staple"

over_text = pytest.mark.parametrize(
    "library",
    named("lua-text", "pymemcache-text", "pylibmc-text", "php-text", "spymemcached-text"),
    ids=str,
)
over_sasl = pytest.mark.parametrize(
    "library",
    named(
        "pylibmc-binary",
        "django_pylibmc-binary",
        "php-binary",
        "dalli-binary",
        "spymemcached-binary",
        "memjs-binary",
    ),
    ids=str,
)


@pytest.fixture
def guarded(start_lapsed, tmp_path):
    """A server that wants a login, and holds one item."""
    logins = tmp_path / "logins"
    logins.write_text(f"other:{WRONG}\n{USER}:{PASSWORD}\n")
    server = start_lapsed("-Y", logins, "-v")
    assert ask_logged_in(server, "set secret 0 0 4\r\nkept") == "STORED\r\n"
    yield server
    log = server.log.read_text()
    assert PASSWORD not in log
    assert WRONG not in log


def ask_logged_in(server, line: str) -> str:
    login = f"{USER} {PASSWORD}"
    accepted, reply = server.ask(f"set login 0 0 {len(login)}\r\n{login}\r\n{line}").split("\n", 1)
    assert accepted == "STORED\r"
    return reply


def assert_admitted(client):
    assert client.get("secret") == b"kept"
    assert client.set("key", b"value")
    assert client.get("key") == b"value"


def assert_turned_away(client, server):
    # Libraries differ in whether a refusal is an exception or looks like a miss.
    for attempt in [lambda: client.get("secret"), lambda: client.add("key", b"value")]:
        with suppress(LibraryError):
            assert not attempt()
    assert ask_logged_in(server, "get secret key") == "VALUE secret 0 4\r\nkept\r\nEND\r\n"


@over_text
def test_text_login(start_client, library, guarded):
    client = start_client(library, guarded)
    assert client.set("login", f"{USER} {PASSWORD}".encode())
    assert_admitted(client)
    assert client.get("login") is None


@over_text
def test_text_login_with_a_wrong_password(start_client, library, guarded):
    client = start_client(library, guarded)
    with pytest.raises(LibraryError):
        client.set("login", f"{USER} {WRONG}".encode())
    assert_turned_away(client, guarded)


@over_sasl
def test_sasl_login(start_client, library, guarded):
    assert_admitted(start_client(library, guarded, user=USER, password=PASSWORD))


@over_sasl
def test_sasl_login_with_a_wrong_password(start_client, library, guarded):
    assert_turned_away(start_client(library, guarded, user=USER, password=WRONG), guarded)


@pytest.mark.parametrize(
    "library", named("pymemcache-text", "meta_memcache-meta", "dalli-binary"), ids=str
)
def test_no_login(start_client, library, guarded):
    assert_turned_away(start_client(library, guarded), guarded)


@pytest.mark.parametrize("library", named("dalli-binary", "memjs-binary"), ids=str)
def test_credentials_that_the_server_does_not_want(start_client, library, lapsed):
    """libmemcached and spymemcached give up instead, as they do on memcached."""
    assert lapsed.ask("set secret 0 0 4\r\nkept") == "STORED\r\n"
    assert_admitted(start_client(library, lapsed, user=USER, password=PASSWORD))
