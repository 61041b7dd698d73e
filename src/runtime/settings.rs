//! What the runtime is asked to do, as plain data.

use std::path::PathBuf;

use crate::Config;

/// Everything that a command line says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The server's part. The runtime fills in the listeners, hash seed, process id and port.
    pub config: Config,
    /// Where clients connect.
    pub listen: Listen,
    /// Where Prometheus connects (`--metrics`).
    pub metrics: Option<Endpoint>,
    /// `-Z` and its options.
    pub tls: Option<TlsSettings>,
    /// `-Y`.
    pub login_file: Option<PathBuf>,
    /// `-e`.
    pub restart_file: Option<PathBuf>,
    /// `-P`.
    pub pid_file: Option<PathBuf>,
    /// `-u`.
    pub user: Option<String>,
    /// `-d`.
    pub daemon: bool,
    /// `-k`.
    pub lock_memory: bool,
    /// `--time-turns`.
    pub time_turns: bool,
    /// The flags that were given and have no effect, for the log.
    pub ignored: Vec<String>,
}

/// Where clients connect. Never both ways, or TCP would bypass the unix socket's permissions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Listen {
    /// `-l` and `-p`.
    Tcp(Vec<TcpSettings>),
    /// `-s`.
    Unix(PathBuf),
}

/// One address of `-l`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TcpSettings {
    /// Where it listens.
    pub endpoint: Endpoint,
    /// If it speaks TLS, what it asks of clients.
    pub tls: Option<ClientCertificate>,
}

/// A TCP address that has not been looked up yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// An IP address, a name, or `*` for all of the machine's addresses.
    pub host: String,
    /// With 0, the system picks a free one.
    pub port: u16,
}

/// The `ssl_*` options.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TlsSettings {
    /// `ssl_chain_cert`.
    pub chain: PathBuf,
    /// `ssl_key`.
    pub key: PathBuf,
    /// `ssl_ca_cert`.
    pub authorities: Option<PathBuf>,
    /// `ssl_verify_mode`, which a listener's prefix overrides.
    pub client_certificate: ClientCertificate,
    /// False when `ssl_min_version` asks for TLS 1.3.
    pub allow_tls12: bool,
}

/// What a TLS listener asks of a client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientCertificate {
    /// None is asked for.
    Ignored,
    /// One is asked for, and must be valid if it is given.
    Optional,
    /// A valid one must be given.
    Required,
}
