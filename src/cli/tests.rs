use std::time::Duration;

use super::*;
use crate::{LongTtl, MIB, Protocols};

fn try_line(line: &str) -> Result<Settings, clap::Error> {
    parse(["lapsed"].into_iter().chain(line.split_whitespace()))
}

fn accepted(line: &str) -> Settings {
    try_line(line).unwrap_or_else(|error| panic!("{line}: {error}"))
}

fn tcp(host: &str, port: u16, tls: Option<ClientCertificate>) -> TcpSettings {
    TcpSettings { endpoint: Endpoint { host: host.into(), port }, tls }
}

#[test]
fn the_flags_are_consistent() {
    command().debug_assert();
}

#[test]
fn the_defaults_are_the_librarys() {
    let Settings { config, listen, .. } = accepted("");
    assert_eq!(Config { process: Process::default(), ..config }, Config::default());
    assert_eq!(listen, Listen::Tcp(vec![tcp("127.0.0.1", 11211, None)]));
}

#[test]
fn short_and_long_names_are_memcacheds() {
    let short = accepted(
        "-p 1 -l a -a 770 -m 32 -c 5 -I 2m -g 3 -MFXAkd -B ascii -b 7 -u me -P p -vv -e e -Y y \
         -o idle_timeout=9 --long-ttl reject -t 4 -f 1.1 -n 64 -R 5 -LrCW -N 1 -U 0",
    );
    let long = accepted(
        "--port=1 --listen=a --unix-mask=770 --memory-limit=32 --conn-limit=5 --max-item-size=2m \
         --sticky-limit=3 --disable-evictions --disable-flush-all --disable-dumping \
         --enable-shutdown --lock-memory --daemon --protocol=ascii --listen-backlog=7 --user=me \
         --pidfile=p --verbose --verbose --memory-file=e --auth-file=y --extended=idle_timeout=9 \
         --long-ttl=reject --threads=4 --slab-growth-factor=1.1 --slab-min-size=64 \
         --max-reqs-per-event=5 --enable-largepages --enable-coredumps --disable-cas \
         --disable-watch --napi-ids=1 --udp-port=0",
    );
    assert_eq!(short, long);
    let config = Config {
        limits: Limits { memory_bytes: 32 * MIB, value_bytes: 2 * MIB, sticky_bytes: 3 * MIB },
        evict: false,
        max_connections: 5,
        idle_timeout: Some(Duration::from_secs(9)),
        long_ttl: LongTtl::Reject,
        protocols: Protocols::Text,
        flush_enabled: false,
        dump_enabled: false,
        shutdown_enabled: true,
        process: Process {
            verbosity: 2,
            interfaces: Some("a".into()),
            unix_mode: 0o770,
            backlog: 7,
            restart_file: Some("e".into()),
            ..Process::default()
        },
        ..Config::default()
    };
    assert_eq!(short.config, config);
    assert_eq!(short.ignored, ["-t", "-f", "-n", "-R", "-L", "-r", "-C", "-W", "-N", "-U 0"]);
}

#[test]
fn a_flag_and_its_value_may_be_one_argument() {
    let helm = ["lapsed", "-m 8192", "--extended=modern,track_sizes", "-I 5m", "-c 16384", "-v"];
    let spaced = parse(helm.into_iter().chain(["-u 11211", "-p 1", "-l a", "-o hashpower=20"]));
    let plain =
        "-m 8192 -o modern,track_sizes,hashpower=20, -I 5120K -c 16384 -v -u 11211 -p 1 -l a";
    assert_eq!(spaced.unwrap(), accepted(plain));
}

#[test]
fn the_last_of_a_repeated_flag_wins() {
    assert_eq!(accepted("-m 8 -u a -M -m 16m -u b -M"), accepted("-m 16 -u b -M"));
}

#[test]
fn addresses_take_every_form() {
    let line = "-p 7 -l 10.0.0.1,name:8;::1 -l [::2]:9,[::3],fe80::1%eth0,*,name:-1";
    let expected = [
        ("10.0.0.1", 7),
        ("name", 8),
        ("::1", 7),
        ("::2", 9),
        ("::3", 7),
        ("fe80::1%eth0", 7),
        ("*", 7),
        ("name", 0),
    ];
    let expected = expected.map(|(host, port)| tcp(host, port, None));
    assert_eq!(accepted(line).listen, Listen::Tcp(expected.into()));
}

#[test]
fn a_prefix_overrides_tls_for_one_address() {
    use ClientCertificate::{Ignored, Optional, Required};
    let line = "-Z -o ssl_chain_cert=c,ssl_verify_mode=1 -p 1 -l a,notls:b,btls:c,mtls:d";
    let expected =
        [("a", Some(Optional)), ("b", None), ("c", Some(Ignored)), ("d", Some(Required))];
    let expected = expected.map(|(host, tls)| tcp(host, 1, tls));
    assert_eq!(accepted(line).listen, Listen::Tcp(expected.into()));
}

#[test]
fn a_unix_socket_turns_tcp_off() {
    assert_eq!(accepted("-l 10.0.0.1 -p 5 -s path").listen, Listen::Unix("path".into()));
}

#[test]
fn a_refusal_is_one_line_that_names_the_flag() {
    for (line, expected) in [
        ("--nonsense", "--nonsense"),
        ("-j", "-j"),
        ("stray", "stray"),
        ("-m", "--memory-limit"),
        ("-m 2g", "--memory-limit"),
        ("-m 99999999999999999", "--memory-limit"),
        ("-m 1", "-m must be"),
        ("-m 4 -I 3m", "-I cannot"),
        ("-I 1000", "-I must be"),
        ("-m 8 -g 7", "-g must"),
        ("-c 0", "--conn-limit"),
        ("-c -1", "--conn-limit"),
        ("-t 0", "--threads"),
        ("-p 65536", "--port"),
        ("-p 0", "-p 0 turns TCP off"),
        ("-a 999", "--unix-mask"),
        ("-B http", "auto, ascii, binary"),
        ("-l a:b", "--listen"),
        ("-l [::1", "--listen"),
        ("-l proto[binary]:a", "see -B"),
        ("-l notls:a", "need -Z"),
        ("--metrics 9150", "--metrics"),
        ("-U 11211", "-U: there is no UDP"),
        ("-S", "-S: use -Y"),
        ("-o modern,ext_path=/x:1G", "ext_path"),
        ("-o proxy_config=x", "proxy_config"),
        ("-o drop_privileges", "drop_privileges"),
        ("-o nonsense", "nonsense"),
        ("-o idle_timeout", "idle_timeout"),
        ("-Z", "ssl_chain_cert"),
        ("-o ssl_chain_cert=c", "needs -Z"),
        ("-Z -o ssl_chain_cert=c -s path", "-s turns off"),
        ("-Z -o ssl_chain_cert=c,ssl_ciphers=RC4", "ssl_ciphers"),
        ("-Z -o ssl_chain_cert=c,ssl_verify_mode=4", "ssl_verify_mode"),
    ] {
        let message = one_line(&try_line(line).expect_err(line));
        assert!(message.contains(expected) && !message.contains('\n'), "{line}: {message}");
    }
}

#[test]
fn the_help_names_only_features_that_exist() {
    let help = try_line("-h").unwrap_err().to_string().to_lowercase();
    assert!(help.contains("unix-socket") && help.contains("enable-ssl"));
    for absent in ["ext_path", "proxy_config", "sasl", "drop_privileges"] {
        assert!(!help.contains(absent), "{absent}");
    }
}
