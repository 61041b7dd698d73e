"""Real clients connect over TLS, and are turned away without it or without a certificate."""

import random

import pytest
import trustme

from harness.client import LibraryError, named
from harness.process import HOST

pytestmark = pytest.mark.parametrize(
    "library", named("pymemcache-text", "django_pymemcache-text", "dalli-binary"), ids=str
)


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    """Paths of certificates and keys, by name."""
    authority = trustme.CA()
    server = authority.issue_cert(HOST)
    blobs = {
        "authority": authority.cert_pem,
        "chain": server.cert_chain_pems[0],
        "key": server.private_key_pem,
        "member": authority.issue_cert("member.test").private_key_and_cert_chain_pem,
        "stranger": trustme.CA().issue_cert("stranger.test").private_key_and_cert_chain_pem,
    }
    directory = tmp_path_factory.mktemp("pem")
    for name, blob in blobs.items():
        blob.write_to_path(directory / name)
    return {name: directory / name for name in blobs}


@pytest.fixture
def start_tls(start_lapsed, pem):
    identity = f"ssl_chain_cert={pem['chain']},ssl_key={pem['key']}"
    return lambda *flags: start_lapsed("-Z", "-o", identity, *flags)


def assert_turned_away(client, admitted):
    with pytest.raises(LibraryError):
        client.add("key", b"intruder")
    assert admitted.add("key", b"value")


def test_work_over_tls(start_tls, start_client, library, pem):
    client = start_client(library, start_tls(), authority=pem["authority"])
    # Around the 16 KiB that one TLS record holds, and far beyond.
    lengths = [1, 16_383, 16_384, 16_385, 500_000, 1_000_000]
    values = {f"key:{length}": random.Random(length).randbytes(length) for length in lengths}
    for key, value in values.items():
        assert client.set(key, value)
        assert client.get(key) == value
    # Dalli 3.0.6 raises NoMethodError in its own multi-get over TLS, whatever the server.
    if library.name != "dalli":
        assert client.get_many(*values) == list(values.values())


def test_plain_text_is_turned_away(start_tls, start_client, library, pem):
    server = start_tls()
    admitted = start_client(library, server, authority=pem["authority"])
    assert_turned_away(start_client(library, server), admitted)


@pytest.mark.parametrize("certificate", ["none", "stranger"])
def test_only_a_trusted_certificate_gets_in(start_tls, start_client, library, pem, certificate):
    server = start_tls("-o", f"ssl_ca_cert={pem['authority']},ssl_verify_mode=2")
    admitted = start_client(library, server, authority=pem["authority"], identity=pem["member"])
    identity = {"identity": pem[certificate]} if certificate in pem else {}
    client = start_client(library, server, authority=pem["authority"], **identity)
    assert_turned_away(client, admitted)
