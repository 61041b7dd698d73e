//! PEM files, turned into rustls's configuration.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::TLS13;
use rustls::{RootCertStore, ServerConfig};

use crate::runtime::{ClientCertificate, TlsSettings};

pub struct Certificates {
    settings: TlsSettings,
    /// One for each policy in use. Each remembers its own sessions, so a client cannot begin on a
    /// lenient port and resume on a strict one, nor resume past a reload.
    configs: Vec<(ClientCertificate, Arc<ServerConfig>)>,
}

impl Certificates {
    pub fn load(
        settings: TlsSettings,
        policies: impl Iterator<Item = ClientCertificate>,
    ) -> Result<Self> {
        #[allow(deprecated, reason = "ring has no post-quantum key exchange")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let chain = read_certificates(&settings.chain).with_context(|| chain_name(&settings))?;
        let key_name = || format!("ssl_key {}", settings.key.display());
        let key = read_key(&settings.key).with_context(key_name)?;
        let identity = match CertifiedKey::from_der(chain, key, &provider) {
            Ok(identity) => Arc::new(SingleCertAndKey::from(identity)),
            Err(rustls::Error::InconsistentKeys(_)) => {
                bail!("{} is not the key of the first in {}", key_name(), chain_name(&settings))
            }
            Err(error @ rustls::Error::InvalidCertificate(_)) => {
                return Err(error).context(chain_name(&settings));
            }
            Err(error) => return Err(error).context(key_name()),
        };
        let versions = if settings.allow_tls12 { rustls::ALL_VERSIONS } else { &[&TLS13] };
        let authorities = settings.authorities.as_deref().map(|path| {
            read_authorities(path).with_context(|| format!("ssl_ca_cert {}", path.display()))
        });
        let authorities = authorities.transpose()?;

        let configs = policies.map(|policy| {
            let config = ServerConfig::builder_with_provider(provider.clone())
                .with_protocol_versions(versions)?
                .with_client_cert_verifier(verifier(policy, authorities.clone(), &provider)?)
                .with_cert_resolver(identity.clone());
            Ok((policy, Arc::new(config)))
        });
        Ok(Self { configs: configs.collect::<Result<_>>()?, settings })
    }

    /// Connections that are already open keep what they began with.
    pub fn reload(&mut self) -> Result<()> {
        *self = Self::load(self.settings.clone(), self.configs.iter().map(|(policy, _)| *policy))?;
        log::info!("reloaded the TLS certificates");
        Ok(())
    }

    pub fn config(&self, asked: ClientCertificate) -> Arc<ServerConfig> {
        let found = self.configs.iter().find(|(policy, _)| *policy == asked);
        found.expect("every listener's policy was loaded").1.clone()
    }
}

fn chain_name(settings: &TlsSettings) -> String {
    format!("ssl_chain_cert {}", settings.chain.display())
}

fn verifier(
    policy: ClientCertificate,
    authorities: Option<Arc<RootCertStore>>,
    provider: &Arc<CryptoProvider>,
) -> Result<Arc<dyn ClientCertVerifier>> {
    let builder = || {
        let roots = authorities.context("client certificates need -o ssl_ca_cert=FILE")?;
        anyhow::Ok(WebPkiClientVerifier::builder_with_provider(roots, provider.clone()))
    };
    Ok(match policy {
        ClientCertificate::Ignored => WebPkiClientVerifier::no_client_auth(),
        ClientCertificate::Optional => builder()?.allow_unauthenticated().build()?,
        ClientCertificate::Required => builder()?.build()?,
    })
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_slice_iter(&fs::read(path)?).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if certificates.is_empty() => bail!("it holds no certificate in PEM"),
        Ok(certificates) => Ok(certificates),
        Err(_) => bail!(MALFORMED),
    }
}

fn read_key(path: &Path) -> Result<PrivateKeyDer<'static>> {
    match PrivateKeyDer::from_pem_slice(&fs::read(path)?) {
        Ok(key) => Ok(key),
        Err(pem::Error::NoItemsFound) => bail!("it holds no unencrypted private key in PEM"),
        Err(_) => bail!(MALFORMED),
    }
}

/// The parser's own errors quote the file, which may hold a key.
const MALFORMED: &str = "its PEM is cut short, malformed or encrypted";

fn read_authorities(path: &Path) -> Result<Arc<RootCertStore>> {
    let mut roots = RootCertStore::empty();
    for certificate in read_certificates(path)? {
        roots.add(certificate)?;
    }
    Ok(roots.into())
}
