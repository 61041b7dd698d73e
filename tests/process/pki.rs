//! Certificates, made afresh for each test, and clients that use them.

use std::fs;
use std::io::BufReader;
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned, SupportedProtocolVersion,
};

use crate::client::Client;

pub type TlsClient = Client<StreamOwned<ClientConnection, TcpStream>>;

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    fn issue(&self) -> (rcgen::Certificate, KeyPair) {
        let key = KeyPair::generate().unwrap();
        let params = CertificateParams::new(["localhost".into()]).unwrap();
        (params.signed_by(&key, &self.0).unwrap(), key)
    }

    /// Writes a server's `chain` and `key`, and this authority as `ca`.
    pub fn install(&self, directory: &Path) {
        let (certificate, key) = self.issue();
        fs::write(directory.join("chain"), certificate.pem()).unwrap();
        fs::write(directory.join("key"), key.serialize_pem()).unwrap();
        fs::write(directory.join("ca"), self.0.pem()).unwrap();
    }

    /// A client that trusts this authority, and shows a certificate if one is given to sign it.
    pub fn client(
        &self,
        version: &'static SupportedProtocolVersion,
        signer: Option<&Authority>,
    ) -> ClientConfig {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).unwrap();
        #[allow(deprecated, reason = "ring has no post-quantum key exchange")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder = ClientConfig::builder_with_provider(provider);
        let builder = builder.with_protocol_versions(&[version]).unwrap();
        let builder = builder.with_root_certificates(roots);
        match signer.map(Authority::issue) {
            Some((certificate, key)) => {
                builder.with_client_auth_cert(vec![certificate.into()], key.into()).unwrap()
            }
            None => builder.with_no_client_auth(),
        }
    }
}

/// The handshake happens on first use.
pub fn connect(address: SocketAddr, config: &ClientConfig) -> TlsClient {
    let name = "localhost".try_into().unwrap();
    let connection = ClientConnection::new(Arc::new(config.clone()), name).unwrap();
    Client(BufReader::new(StreamOwned::new(connection, Client::tcp(address).0.into_inner())))
}
