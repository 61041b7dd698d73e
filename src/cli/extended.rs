//! The options of `-o`.

use std::path::PathBuf;
use std::time::Duration;

use crate::runtime::ClientCertificate;

/// memcached's options that only tune its insides, besides `slab_*`, `lru_*` and the `no_` forms.
const TUNING: [&str; 22] = [
    "chunked_items",
    "hash_algorithm",
    "hashexpand",
    "hashpower",
    "hot_lru_pct",
    "hot_max_factor",
    "inline_ascii_resp",
    "maxconns_fast",
    "modern",
    "no_drop_privileges",
    "read_buf_mem_limit",
    "resp_obj_mem_limit",
    "ssl_kernel_tls",
    "ssl_session_cache",
    "ssl_wbuf_size",
    "tail_repair_time",
    "temporary_ttl",
    "track_sizes",
    "warm_lru_pct",
    "warm_max_factor",
    "watcher_logbuf_size",
    "worker_logbuf_size",
];

#[derive(Clone, Debug)]
pub(super) enum Extended {
    IdleTimeout(Option<Duration>),
    Tls(TlsOption),
    Ignored(String),
    /// What a trailing comma leaves.
    Empty,
}

#[derive(Clone, Debug)]
pub(super) enum TlsOption {
    Chain(PathBuf),
    Key(PathBuf),
    Authorities(PathBuf),
    Verify(ClientCertificate),
    AllowTls12(bool),
}

pub(super) fn parse(option: &str) -> Result<Extended, &'static str> {
    let option = option.trim();
    let (name, value) = option.split_once('=').unwrap_or((option, ""));
    let file = || (!value.is_empty()).then(|| value.into()).ok_or("expected =FILE");
    Ok(match name {
        "" if option.is_empty() => Extended::Empty,
        "idle_timeout" => {
            let seconds: u32 = value.parse().or(Err("expected a whole number of seconds"))?;
            Extended::IdleTimeout((seconds > 0).then(|| Duration::from_secs(seconds.into())))
        }
        "ssl_chain_cert" => Extended::Tls(TlsOption::Chain(file()?)),
        "ssl_key" => Extended::Tls(TlsOption::Key(file()?)),
        "ssl_ca_cert" => Extended::Tls(TlsOption::Authorities(file()?)),
        "ssl_verify_mode" => Extended::Tls(TlsOption::Verify(match value {
            "0" => ClientCertificate::Ignored,
            "1" => ClientCertificate::Optional,
            // 3 differs only on renegotiation, which is never allowed.
            "2" | "3" => ClientCertificate::Required,
            _ => return Err("expected 0, 1, 2 or 3"),
        })),
        "ssl_min_version" => Extended::Tls(TlsOption::AllowTls12(match value {
            // 0 and 1 would allow TLS 1.0 and 1.1, which rustls does not speak.
            "0" | "1" | "2" => true,
            "3" => false,
            _ => return Err("expected 2 (TLS 1.2) or 3 (TLS 1.3)"),
        })),
        "ssl_keyformat" if value == "1" => Extended::Ignored(name.into()),
        "ssl_keyformat" => return Err("keys must be in PEM"),
        "ssl_ciphers" => return Err("the ciphers are fixed: AES-GCM and ChaCha20, with ECDHE"),
        "drop_privileges" => return Err("there is no system call filter; use systemd's"),
        _ if name.starts_with("ext_") => return Err("there is no extstore, or other disk tier"),
        _ if name.starts_with("proxy_") => return Err("there is no proxy"),
        _ if is_tuning(name) || name.strip_prefix("no_").is_some_and(is_tuning) => {
            Extended::Ignored(name.into())
        }
        _ => return Err("unknown option"),
    })
}

fn is_tuning(name: &str) -> bool {
    name.starts_with("slab_") || name.starts_with("lru_") || TUNING.contains(&name)
}
