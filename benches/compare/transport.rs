//! TCP, unix sockets and TLS behind one kind of stream.

use std::fs;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use socket2::Socket;

/// How long a server may be silent before the run fails.
pub const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transport {
    Tcp,
    Unix,
    Tls,
}

pub trait Stream: Read + Write {
    fn socket(&self) -> &Socket;
}

impl Stream for Socket {
    fn socket(&self) -> &Socket {
        self
    }
}

impl Stream for StreamOwned<ClientConnection, Socket> {
    fn socket(&self) -> &Socket {
        &self.sock
    }
}

/// Where a server listens.
pub enum Endpoint {
    Tcp(SocketAddr),
    Unix(PathBuf),
    Tls(SocketAddr, Arc<ClientConfig>),
}

impl Endpoint {
    /// Picks a free address, and adds the flags that make `server` listen there.
    pub fn prepare(transport: Transport, directory: &Path, server: &mut Command) -> Result<Self> {
        if transport == Transport::Unix {
            let path = directory.join("socket");
            server.arg("-s").arg(&path);
            return Ok(Self::Unix(path));
        }
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        server.args(["-l", &address.ip().to_string(), "-p", &address.port().to_string()]);
        if transport == Transport::Tcp {
            return Ok(Self::Tcp(address));
        }

        let identity = rcgen::generate_simple_self_signed([address.ip().to_string()])?;
        server.arg("-Z");
        for (option, pem) in [
            ("ssl_chain_cert", identity.cert.pem()),
            ("ssl_key", identity.signing_key.serialize_pem()),
        ] {
            let path = directory.join(option);
            fs::write(&path, pem)?;
            server.args(["-o", &format!("{option}={}", path.display())]);
        }
        let mut roots = RootCertStore::empty();
        roots.add(identity.cert.der().clone())?;
        #[allow(deprecated, reason = "ring has no post-quantum key exchange")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self::Tls(address, Arc::new(config)))
    }

    /// Opens a blocking stream, with any handshake done.
    pub fn connect(&self) -> Result<Box<dyn Stream>> {
        let mut socket = match self {
            Self::Unix(path) => Socket::from(OwnedFd::from(UnixStream::connect(path)?)),
            Self::Tcp(address) | Self::Tls(address, _) => {
                let stream = TcpStream::connect(address)?;
                stream.set_nodelay(true)?;
                Socket::from(stream)
            }
        };
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.set_write_timeout(Some(PATIENCE))?;
        let Self::Tls(address, config) = self else { return Ok(Box::new(socket)) };
        let mut session = ClientConnection::new(config.clone(), address.ip().into())?;
        session.complete_io(&mut socket)?;
        Ok(Box::new(StreamOwned::new(session, socket)))
    }
}
