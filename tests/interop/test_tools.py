"""The tools that operators already have."""

import json
import re
import time
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode

import pytest

from harness.process import HOST, MIB, PATIENCE_SECONDS, Daemon, free_port, run, wait_for
from harness.server import exchange

MEMCACHED_TOOL = "/usr/share/memcached/scripts/memcached-tool"


def fill(server):
    """Stores three items, then makes two hits and one miss."""
    stores = ["set dog 5 0 2\r\n32", "set cat 0 3600 4\r\npurr", "set 100%/ü 0 0 0\r\n"]
    assert server.ask("\r\n".join(stores)) == "STORED\r\n" * 3
    assert server.ask("get dog cat absent").count("VALUE") == 2
    return server


@pytest.fixture
def filled(lapsed):
    return fill(lapsed)


def http_get(port: int, path: str) -> tuple[int, str]:
    with closing(HTTPConnection(HOST, port, timeout=PATIENCE_SECONDS)) as http:
        http.request("GET", path)
        response = http.getresponse()
        return response.status, response.read().decode()


def test_memccapable(lapsed):
    report = run("memccapable", "-h", HOST, "-p", lapsed.port, "-t", PATIENCE_SECONDS)
    assert report.count("[pass]") == 54, report


@pytest.mark.parametrize("protocol", [[], ["--binary"]], ids=["text", "binary"])
def test_memcstat(filled, protocol):
    memcstat = ["memcstat", f"--servers={filled.address}", *protocol]
    stats = dict(re.findall(r"\t(\S+): (\S+)", run(*memcstat)))
    expected = {"version": "1.6.45", "curr_items": "3", "get_hits": "2", "get_misses": "1"}
    assert {name: stats[name] for name in expected} == expected
    assert "maxconns: 1024" in run(*memcstat, "--args=settings")


@pytest.mark.parametrize("protocol", [[], ["--binary"]], ids=["text", "binary"])
def test_memcexist(filled, protocol):
    memcexist = ["memcexist", f"--servers={filled.address}", *protocol]
    run(*memcexist, "dog")
    run(*memcexist, "absent", status=1)
    # It probes with an `add` dated 1970, which must leave nothing behind and alarm nobody.
    run(*memcexist, "absent", status=1)
    assert filled.ask("get dog absent") == "VALUE dog 5 2\r\n32\r\nEND\r\n"
    assert filled.stats()["dead_on_arrival"] == 0


def test_memcached_tool_display(filled):
    heading, row = run(MEMCACHED_TOOL, filled.address, "display").splitlines()
    shown = dict(zip(heading.split(), row.split(), strict=True))
    assert (shown["#"], shown["Count"], shown["Evicted"], shown["Full?"]) == ("1", "3", "0", "no")


def test_memcached_tool_stats(filled):
    report = run(MEMCACHED_TOOL, filled.address, "stats")
    assert re.search(r"\scurr_items +3\s", report), report
    assert re.search(rf"\slimit_maxbytes +{64 * MIB}\s", report), report


def test_memcached_tool_dump_fills_another_server(filled, start_lapsed):
    other = start_lapsed()
    dump = run(MEMCACHED_TOOL, filled.address, "dump")
    assert exchange(other.port, dump.encode()) == b"STORED\r\n" * 3
    assert other.ask("get dog cat 100%/ü") == filled.ask("get dog cat 100%/ü")
    assert other.seconds_left("dog") == -1
    assert other.seconds_left("cat") == pytest.approx(3600, abs=30)


@pytest.fixture
def metrics_port(start_lapsed):
    port = free_port()
    fill(start_lapsed("--metrics", f"{HOST}:{port}"))
    return port


def test_promtool_finds_no_fault(metrics_port):
    status, page = http_get(metrics_port, "/metrics")
    assert status == 200
    assert "\nmemcached_current_items 3\n" in page
    run("promtool", "check", "metrics", stdin=page)
    assert http_get(metrics_port, "/healthz")[0] == 200


def test_prometheus_scrapes(metrics_port, own, tmp_path):
    job = {
        "job_name": "lapsed",
        "scrape_interval": "1s",
        "static_configs": [{"targets": [f"{HOST}:{metrics_port}"]}],
    }
    config = tmp_path / "prometheus.yml"
    config.write_text(json.dumps({"scrape_configs": [job]}))
    port = free_port()
    command = [
        "prometheus",
        f"--config.file={config}",
        f"--storage.tsdb.path={tmp_path / 'samples'}",
        f"--web.listen-address={HOST}:{port}",
    ]
    own(Daemon(command, port, tmp_path / "prometheus.log"))
    wait_for(lambda: http_get(port, "/-/ready")[0] == 200, "Prometheus to be ready")

    def query(expression: str) -> list[float]:
        _, body = http_get(port, "/api/v1/query?" + urlencode({"query": expression}))
        return [float(series["value"][1]) for series in json.loads(body)["data"]["result"]]

    wait_for(lambda: query("up") == [1], "a scrape to succeed")
    # Under memcached_exporter's names, which existing dashboards ask for.
    expected = {
        "memcached_up": 1,
        'memcached_version{version="1.6.45"}': 1,
        "memcached_current_items": 3,
        "memcached_limit_bytes": 64 * MIB,
        "memcached_max_connections": 1024,
        "memcached_items_evicted_total": 0,
        'memcached_commands_total{command="get",status="hit"}': 2,
        'memcached_commands_total{command="get",status="miss"}': 1,
        'memcached_commands_total{command="set",status="hit"}': 3,
        "memcached_time_seconds": pytest.approx(time.time(), abs=30),
    }
    assert {name: query(name) for name in expected} == {
        name: [value] for name, value in expected.items()
    }
