//! The life of the process: start, serve, save.

use std::fs;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::daemon::{self, Forked};
use super::listener::Listener;
use super::owned_file::OwnedFile;
use super::restart_file::RestartFile;
use super::signals::Signals;
use super::tls::Certificates;
use super::turn_times::TurnTimes;
use super::{Listen, Settings, SystemClock, SystemNet, TcpSettings};
use super::{announce, cgroup, logger, process};
use crate::{Config, Logins, MIB, Server, Service, Signal};

/// Runs a server until it is told to stop. An error is one line, and is the caller's to report.
///
/// With [`Settings::daemon`] it forks, so the caller must have started no thread. It then returns
/// in both processes.
pub fn run(settings: Settings) -> Result<ExitCode> {
    logger::install(settings.config.process.log_level());
    let daemon = match settings.daemon.then(daemon::fork).transpose().context("-d")? {
        Some(Forked::Parent(status)) => return Ok(status),
        Some(Forked::Child(daemon)) => Some(daemon),
        None => None,
    };
    let mut running = Running::start(&settings)?;
    if let Some(daemon) = daemon {
        daemon.detach(settings.config.process.verbosity > 0);
    }
    running.serve();
    running.stop()?;
    Ok(ExitCode::SUCCESS)
}

struct Running<'a> {
    settings: &'a Settings,
    server: Server<SystemClock, SystemNet>,
    restart_file: Option<RestartFile>,
    _pid_file: Option<OwnedFile>,
}

impl<'a> Running<'a> {
    fn start(settings: &'a Settings) -> Result<Self> {
        let Config { limits, max_connections, process: ref facts, .. } = settings.config;
        let signals = Signals::catch().context("cannot catch signals")?;

        // What may need root: limits, low ports and secrets.
        process::reserve_descriptors(max_connections).context("-c")?;
        if settings.lock_memory {
            process::allow_locking();
        }
        let mut listeners = listen_on_tcp(settings)?;
        let logins = settings.login_file.as_deref().map(read_logins).transpose()?;
        let policies = listeners.iter().filter_map(|listener| listener.tls);
        let certificates = settings.tls.clone().map(|tls| Certificates::load(tls, policies));
        let certificates = certificates.transpose()?;
        if let Some(name) = &settings.user {
            process::become_user(name).with_context(|| format!("-u {name}"))?;
        }

        // What must belong to the user: files.
        if let Listen::Unix(path) = &settings.listen {
            let listener = Listener::unix(path, facts.unix_mode, facts.backlog);
            listeners.insert(0, listener.with_context(flag("-s", path))?);
        }
        let restart_path = settings.restart_file.as_deref();
        let restart_file =
            restart_path.map(|path| RestartFile::claim(path).with_context(flag("-e", path)));
        let restart_file = restart_file.transpose()?;
        let pid_file = settings.pid_file.as_deref().map(write_pid).transpose()?;

        let warnings = announce::warnings(settings, &listeners, cgroup::memory_limit());
        let greeting = announce::greeting(settings, &listeners);
        let config = complete(&settings.config, &listeners)?;
        let net = SystemNet::new(listeners, certificates, Some(signals)).context("cannot poll")?;
        let mut server = Server::new(config, SystemClock::start(), net);
        if let Some(logins) = logins {
            server.set_logins(logins);
        }
        if settings.lock_memory {
            process::lock_memory(limits.mapped_bytes()).with_context(|| {
                format!(
                    "-k needs a limit on locked memory of more than {} MB (`ulimit -l`, LimitMEMLOCK)",
                    limits.mapped_bytes() / MIB
                )
            })?;
        }
        if let Some((file, path)) = restart_file.as_ref().zip(restart_path) {
            file.consume(&mut server).with_context(flag("-e", path))?;
        }

        if !settings.ignored.is_empty() {
            log::info!("ignoring what only tunes memcached: {}", settings.ignored.join(", "));
        }
        warnings.iter().for_each(|warning| log::warn!("{warning}"));
        log::info!("{greeting}");
        Ok(Self { settings, server, restart_file, _pid_file: pid_file })
    }

    fn serve(&mut self) {
        let mut times = self.settings.time_turns.then(TurnTimes::start);
        loop {
            let signal = self.server.turn();
            if let Some(times) = &mut times {
                times.end_turn();
            }
            match signal {
                None => {}
                Some(Signal::Reload) => self.reload(),
                Some(Signal::Stop) => break,
            }
        }
        if let Some(times) = times {
            log::info!("{times}");
        }
    }

    fn reload(&mut self) {
        match self.settings.login_file.as_deref().map(read_logins) {
            Some(Ok(logins)) => {
                self.server.set_logins(logins);
                log::info!("reloaded the logins");
            }
            Some(Err(error)) => log::error!("keeping the old logins: {error:#}"),
            None => {}
        }
        self.server.reload_certificates();
    }

    fn stop(mut self) -> Result<()> {
        self.server.net_mut().hang_up();
        if let Some((file, path)) = self.restart_file.zip(self.settings.restart_file.as_deref()) {
            file.save(&mut self.server).with_context(flag("cannot save the cache to", path))?;
        }
        log::info!("stopped");
        Ok(())
    }
}

/// Says which file an error is about.
fn flag(name: &str, path: &Path) -> impl FnOnce() -> String {
    move || format!("{name} {}", path.display())
}

fn listen_on_tcp(settings: &Settings) -> Result<Vec<Listener>> {
    let backlog = settings.config.process.backlog;
    let mut listeners = match &settings.listen {
        Listen::Tcp(addresses) => Listener::all_tcp(addresses, Service::Cache, backlog)?,
        Listen::Unix(_) => Vec::new(),
    };
    if let Some(endpoint) = settings.metrics.clone() {
        let address = [TcpSettings { endpoint, tls: None }];
        listeners
            .extend(Listener::all_tcp(&address, Service::Metrics, backlog).context("--metrics")?);
    }
    Ok(listeners)
}

fn read_logins(path: &Path) -> Result<Logins> {
    let file = fs::read(path).with_context(flag("-Y", path))?;
    Logins::parse(&file).with_context(flag("-Y", path))
}

fn write_pid(path: &Path) -> Result<OwnedFile> {
    let written = fs::write(path, format!("{}\n", std::process::id()));
    written.and_then(|()| OwnedFile::adopt(path)).with_context(flag("-P", path))
}

/// Adds what only a running process knows.
fn complete(config: &Config, listeners: &[Listener]) -> Result<Config> {
    let mut config = config.clone();
    config.listeners = listeners.iter().map(Listener::describe).collect();
    config.hash_seed = getrandom::u64().context("cannot seed the index's hash")?;
    config.process.pid = std::process::id();
    config.process.tcp_port = listeners[0].tcp_address().map_or(0, |address| address.port());
    Ok(config)
}
