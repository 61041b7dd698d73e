//! The command line: memcached's flags, turned into [`Settings`].
//!
//! A flag is honoured, ignored if it only tunes memcached's insides, or else refused by name.

mod extended;
mod flags;
#[cfg(test)]
mod tests;
mod values;

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};

use self::extended::{Extended, TlsOption};
use self::flags::{Flags, Network};
use self::values::{Address, TlsPrefix};
use crate::runtime::{ClientCertificate, Endpoint, Listen, Settings, TcpSettings, TlsSettings};
use crate::{Config, Limits, Process};

/// The flags, from which the man page and the shell completions are made.
pub fn command() -> clap::Command {
    Flags::command()
}

/// Reads a command line, program name first. As in clap, `-h` and `-V` come back as errors.
pub fn parse(
    arguments: impl IntoIterator<Item: Into<OsString> + Clone>,
) -> Result<Settings, clap::Error> {
    settings(Flags::try_parse_from(arguments)?)
        .map_err(|message| clap::Error::raw(ErrorKind::ValueValidation, message))
}

/// What is wrong, without the usage text that clap puts after it.
pub fn one_line(error: &clap::Error) -> String {
    let text = error.to_string();
    let lines = text.trim_start_matches("error: ").lines().take_while(|line| !line.is_empty());
    lines.map(str::trim).collect::<Vec<_>>().join(" ")
}

fn settings(flags: Flags) -> Result<Settings, String> {
    let Flags { network, cache, access, process, absent } = flags;
    if absent.udp_port.is_some_and(|port| port != 0) {
        return Err("-U: there is no UDP; leave the flag out, or give -U 0".into());
    }
    if absent.enable_sasl {
        return Err("-S: use -Y FILE, which serves SASL PLAIN from user:password lines".into());
    }
    let limits = Limits {
        memory_bytes: cache.memory_limit,
        value_bytes: cache.max_item_size,
        sticky_bytes: cache.sticky_limit,
    };
    limits.validate().map_err(|error| error.to_string())?;

    let mut ignored: Vec<String> = absent.ignored().map(String::from).collect();
    let mut idle_timeout = None;
    let mut tls_options = Vec::new();
    for option in process.extended {
        match option {
            Extended::IdleTimeout(timeout) => idle_timeout = timeout,
            Extended::Tls(option) => tls_options.push(option),
            Extended::Ignored(name) => ignored.push(format!("-o {name}")),
            Extended::Empty => {}
        }
    }
    let tls = match access.enable_ssl {
        true => Some(tls_settings(tls_options)?),
        false if tls_options.is_empty() => None,
        false => return Err("-o ssl_* needs -Z, without which traffic is not encrypted".into()),
    };
    let listen = listen(&network, tls.as_ref())?;
    let interfaces: Vec<&str> = network.listen.iter().map(|given| given.text.as_str()).collect();

    Ok(Settings {
        config: Config {
            limits,
            evict: !cache.disable_evictions,
            max_connections: network.conn_limit.get() as usize,
            idle_timeout,
            long_ttl: cache.long_ttl,
            protocols: network.protocol,
            flush_enabled: !access.disable_flush_all,
            dump_enabled: !access.disable_dumping,
            shutdown_enabled: access.enable_shutdown,
            process: Process {
                verbosity: process.verbose.into(),
                interfaces: Some(interfaces.join(",")).filter(|text| !text.is_empty()),
                unix_socket: network.unix_socket.map(|path| path.display().to_string()),
                unix_mode: network.unix_mask,
                backlog: network.listen_backlog.get(),
                tls: tls.is_some(),
                restart_file: cache.memory_file.as_ref().map(|path| path.display().to_string()),
                ..Process::default()
            },
            ..Config::default()
        },
        listen,
        metrics: network.metrics,
        tls,
        login_file: access.auth_file,
        restart_file: cache.memory_file,
        pid_file: process.pidfile,
        user: process.user,
        daemon: process.daemon,
        lock_memory: process.lock_memory,
        time_turns: process.time_turns,
        ignored,
    })
}

fn tls_settings(options: Vec<TlsOption>) -> Result<TlsSettings, &'static str> {
    let (mut chain, mut key, mut authorities) = (None, None, None);
    let (mut client_certificate, mut allow_tls12) = (ClientCertificate::Ignored, true);
    for option in options {
        match option {
            TlsOption::Chain(path) => chain = Some(path),
            TlsOption::Key(path) => key = Some(path),
            TlsOption::Authorities(path) => authorities = Some(path),
            TlsOption::Verify(mode) => client_certificate = mode,
            TlsOption::AllowTls12(allow) => allow_tls12 = allow,
        }
    }
    let chain = chain.ok_or("-Z needs -o ssl_chain_cert=FILE")?;
    let key = key.unwrap_or_else(|| chain.clone());
    Ok(TlsSettings { chain, key, authorities, client_certificate, allow_tls12 })
}

fn listen(network: &Network, tls: Option<&TlsSettings>) -> Result<Listen, &'static str> {
    let port = match (&network.unix_socket, network.port) {
        (Some(_), _) if tls.is_some() => return Err("-Z is for TCP, which -s turns off"),
        (Some(path), _) => return Ok(Listen::Unix(path.clone())),
        (None, 0) => return Err("-p 0 turns TCP off, and there is no -s; -p -1 picks a free port"),
        (None, port) => u16::try_from(port).unwrap_or(0),
    };
    let mut addresses: Vec<_> = network.listen.iter().flat_map(|one| one.list.clone()).collect();
    if addresses.is_empty() {
        addresses.push(Address { prefix: None, host: "127.0.0.1".into(), port: None });
    }
    let listeners = addresses.into_iter().map(|address| {
        let tls = match (address.prefix, tls) {
            (Some(_), None) => return Err("-l: the prefixes notls, btls and mtls need -Z"),
            (None, tls) => tls.map(|tls| tls.client_certificate),
            (Some(TlsPrefix::Plain), _) => None,
            (Some(TlsPrefix::Basic), _) => Some(ClientCertificate::Ignored),
            (Some(TlsPrefix::Mutual), _) => Some(ClientCertificate::Required),
        };
        let endpoint = Endpoint { host: address.host, port: address.port.unwrap_or(port) };
        Ok(TcpSettings { endpoint, tls })
    });
    listeners.collect::<Result<_, _>>().map(Listen::Tcp)
}
