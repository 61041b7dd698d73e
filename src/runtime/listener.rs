//! Listening sockets.

use std::fmt;
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rustix::io::Errno;
use socket2::{Domain, SockAddr, Socket, Type};

use super::owned_file::OwnedFile;
use super::{ClientCertificate, Endpoint, TcpSettings};
use crate::Service;

pub struct Listener {
    // Before the socket, so that the file goes first and no successor can mistake it for stale.
    _file: Option<OwnedFile>,
    pub socket: Socket,
    pub service: Service,
    pub tls: Option<ClientCertificate>,
    address: Address,
}

enum Address {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

impl Listener {
    /// Listens on every address that the settings stand for, each once.
    pub fn all_tcp(settings: &[TcpSettings], service: Service, backlog: u32) -> Result<Vec<Self>> {
        let mut listeners = Vec::new();
        let mut bound = Vec::new();
        for &TcpSettings { ref endpoint, tls } in settings {
            let mut addresses = resolve(endpoint)?.into_iter().peekable();
            let mut any = false;
            while let Some(address) = addresses.next() {
                if bound.contains(&(address, tls)) {
                    any = true;
                    continue;
                }
                match Self::tcp(address, backlog) {
                    Ok(listener) => {
                        bound.extend(listener.tcp_address().map(|address| (address, tls)));
                        listeners.push(Self { service, tls, ..listener });
                        any = true;
                    }
                    // `localhost` and `*` stand for IPv6 too, on machines that have none.
                    Err(error) if is_absent(&error) && (any || addresses.peek().is_some()) => {
                        log::debug!("not listening on {address}: {error}");
                    }
                    Err(error) => bail!("cannot listen on {address}: {error}"),
                }
            }
        }
        Ok(listeners)
    }

    pub fn tcp(address: SocketAddr, backlog: u32) -> io::Result<Self> {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        socket.set_reuse_address(true)?;
        if address.is_ipv6() {
            socket.set_only_v6(true)?;
        }
        // Connections inherit these two.
        socket.set_tcp_nodelay(true)?;
        socket.set_keepalive(true)?;
        socket.bind(&address.into())?;
        let address = socket.local_addr()?.as_socket().expect("it was bound to an IP address");
        Self::listen(socket, Address::Tcp(address), None, backlog)
    }

    pub fn unix(path: &Path, mode: u32, backlog: u32) -> io::Result<Self> {
        let address = SockAddr::unix(path)?;
        remove_if_stale(path, &address)?;
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
        socket.bind(&address)?;
        let file = OwnedFile::adopt(path)?;
        // Nobody can connect before `listen`, so the mode that `bind` chose never applies.
        fs::set_permissions(path, Permissions::from_mode(mode))?;
        Self::listen(socket, Address::Unix(path.into()), Some(file), backlog)
    }

    fn listen(
        socket: Socket,
        address: Address,
        file: Option<OwnedFile>,
        backlog: u32,
    ) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        socket.listen(backlog.try_into().unwrap_or(i32::MAX))?;
        Ok(Self { _file: file, socket, service: Service::Cache, tls: None, address })
    }

    /// Claims an address without opening the machine to the network.
    #[cfg(test)]
    pub fn unbound(address: &str, service: Service, tls: Option<ClientCertificate>) -> Self {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        Self { _file: None, socket, service, tls, address: Address::Tcp(address.parse().unwrap()) }
    }

    pub fn tcp_address(&self) -> Option<SocketAddr> {
        match self.address {
            Address::Tcp(address) => Some(address),
            Address::Unix(_) => None,
        }
    }

    /// Whether other machines can use the cache through it without a client certificate.
    pub fn is_open_to_network(&self) -> bool {
        self.service == Service::Cache
            && self.tls != Some(ClientCertificate::Required)
            && self.tcp_address().is_some_and(|address| !address.ip().is_loopback())
    }

    /// What the server is told of it.
    pub fn describe(&self) -> crate::Listener {
        let address = match &self.address {
            Address::Tcp(address) => crate::Listener::tcp_address(*address),
            Address::Unix(path) => format!("unix:{}", path.display()),
        };
        crate::Listener { address, service: self.service }
    }
}

impl fmt::Display for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.address {
            Address::Tcp(address) => address.fmt(f)?,
            Address::Unix(path) => path.display().fmt(f)?,
        }
        f.write_str(match (self.service, self.tls) {
            (Service::Metrics, _) => " (metrics)",
            (Service::Cache, Some(_)) => " (TLS)",
            (Service::Cache, None) => "",
        })
    }
}

fn resolve(&Endpoint { ref host, port }: &Endpoint) -> Result<Vec<SocketAddr>> {
    if host == "*" {
        return Ok(vec![
            (Ipv4Addr::UNSPECIFIED, port).into(),
            (Ipv6Addr::UNSPECIFIED, port).into(),
        ]);
    }
    let addresses = (host.as_str(), port).to_socket_addrs();
    Ok(addresses.with_context(|| format!("cannot listen on {host}"))?.collect())
}

fn is_absent(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::AFNOSUPPORT | Errno::ADDRNOTAVAIL))
}

/// Removes the socket file of a server that is gone. Anything else at the path is an error.
fn remove_if_stale(path: &Path, address: &SockAddr) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(file) if file.file_type().is_socket() => {}
        Ok(_) => return Err(io::Error::other("a file that is not a socket is in the way")),
        Err(_) => return Ok(()),
    }
    let probe = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    probe.set_nonblocking(true)?;
    match probe.connect(address) {
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => fs::remove_file(path),
        Err(error) if error.kind() != ErrorKind::WouldBlock => Err(error),
        _ => Err(io::Error::other("another server is listening there")),
    }
}
