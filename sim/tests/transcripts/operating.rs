//! What operators use: `stats`, dumps, the metrics page, login and administration.

use lapsed::MIB;

use crate::script::Transcript;

/// Moves most counters, so that a figure that is wired to the wrong one shows.
const TRAFFIC: &str = r"
    set pet:dog 5 100 2\r\n32\r\nset pet:cat 0 0 1\r\n9\r\nset rock 0 -1 1\r\na
    set brief 0 1 1\r\na\r\nset blog 0 1000000000 1\r\na\r\nset gone 0 0 1\r\na
    delete gone\r\ndelete gone\r\ndelete gone
    incr pet:dog 1\r\nincr pet:dog 1\r\nincr none 1\r\ndecr pet:dog 1
    touch pet:dog 100\r\ntouch none 1\r\ngat 1 none
    cas pet:dog 0 0 1 1\r\na\r\ncas none 0 0 1 1\r\na
    set big 0 0 1048577\r\n{v*1048577}
    (wait 5 s)
    get pet:dog pet:cat brief blog gone big none none
";

fn after_traffic(flags: &str) -> Transcript {
    Transcript::with(flags, |config| config.limits.sticky_bytes = MIB).play(TRAFFIC)
}

#[test]
fn general_stats() {
    let script = r"
        stats
    ";
    after_traffic("-g 1").play(script).check("stats_general");
}

#[test]
fn other_stats() {
    let script = r"
        stats items
        stats slabs
        stats sizes
        stats ttl
        stats conns

        # A reset clears the counters, and leaves the items.
        stats reset
        stats slabs

        stats detail on
        get pet:dog pet:cow
        set pet:cow 0 0 1
        a
        delete toy:ball
        stats detail off
        get pet:dog
        stats detail dump
    ";
    after_traffic("-g 1").play(script).check("stats_other");
}

#[test]
fn settings() {
    let script = r"
        stats settings
    ";
    Transcript::new().play(script).check("stats_settings");
}

#[test]
fn metrics_page() {
    let script = r"
        (client scraper)
        GET /metrics HTTP/1.1\r\nHost: cache\r\n
    ";
    after_traffic("-g 1 --metrics 127.0.0.1:9150").play(script).check("metrics_page");
}

#[test]
fn other_pages() {
    let script = r"
        (client scraper)
        GET /healthz HTTP/1.1\r\n
        HEAD /healthz?probe HTTP/1.0\r\n
        GET / HTTP/1.1\r\n
        POST /metrics HTTP/1.1\r\n
        GET /metrics HTTP/1.1\r\nCookie: {c*9000}\r\n

        # The cache cannot be reached from here.
        get dog
    ";
    Transcript::with("--metrics 127.0.0.1:9150", |_| {}).play(script).check("metrics_other_pages");
}

#[test]
fn dumps() {
    let script = r"
        stats cachedump 1 0
        lru_crawler metadump all
        lru_crawler mgdump all
        set dog 5 100 2
        32
        set brief 0 1 1
        a

        # This key is 'x', CRLF and 'END'. It must not forge a line.
        ms eA0KRU5E 1 b
        b
        (wait 3 s)
        get dog
        stats cachedump 1 0
        lru_crawler metadump all
        lru_crawler mgdump all

        # Everything is in class 1.
        lru_crawler mgdump 1
        lru_crawler mgdump 2
        stats cachedump 2 0
    ";
    Transcript::new().play(script).check("dumps");
}

#[test]
fn administration() {
    let script = r"
        cache_memlimit 128
        cache_memlimit 7
        cache_memlimit 9
        cache_memlimit 134217728
        cache_memlimit lots
        refresh_certs
        shutdown now
        shutdown
    ";
    Transcript::with("-A -I 5m", |config| {
        (config.shutdown_enabled, config.limits.value_bytes) = (true, 5 * MIB);
    })
    .play(script)
    .check("administration");
}

#[test]
fn text_login() {
    let script = r"
        # Nothing works before login, and a data block is never run as a command.
        get dog
        mg dog v
        version
        stats
        flush_all
        add dog 0 0 7
        version
        ms dog 7
        version

        # The first set carries the user, a space and the password.
        set auth 0 0 9
        ann guess
        set auth 0 0 3
        ann
        set auth 0 0 1025
        {a*1025}
        set auth 0 0 15
        ann open sesame
        get auth

        # Each connection logs in for itself, and until then may not send a long line.
        (client b)
        get dog
        get {dog *1000}
        set auth 0 0 15\r\nann open sesame\r\nset dog 0 0 2\r\n32\r\nget dog
    ";
    Transcript::with("-Y logins", |_| {})
        .require_login("ann:open sesame\n")
        .play(script)
        .check("login_text");
}

#[test]
fn binary_login() {
    let script = r"
        binary version
        binary sasl_list
        binary sasl_auth key=CRAM-MD5
        binary sasl_auth key=PLAIN value=\x00ann\x00guess
        binary sasl_auth key=PLAIN value={a*1025}
        binary get key=dog

        binary sasl_auth key=PLAIN value=\x00ann\x00open\x20sesame
        binary get key=dog
        (client b)
        binary sasl_auth key=PLAIN value=ann\x00ann\x00open\x20sesame
        binary get key=dog
    ";
    Transcript::with("-Y logins", |_| {})
        .require_login("ann:open sesame\n")
        .play(script)
        .check("login_binary");
}
