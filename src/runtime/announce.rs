//! What the log says at the start.

use super::listener::Listener;
use super::{Listen, Settings};
use crate::MIB;

pub fn warnings(
    settings: &Settings,
    listeners: &[Listener],
    cgroup_bytes: Option<u64>,
) -> Vec<String> {
    let memory_bytes = settings.config.limits.memory_bytes;
    let over_limit = cgroup_bytes.filter(|&limit| limit < memory_bytes as u64);
    let over_limit = over_limit.map(|limit| {
        format!(
            "-m {} is more than the cgroup's limit of {} MB: a full cache will be killed",
            memory_bytes / MIB,
            limit / MIB as u64
        )
    });
    let open = listeners.iter().find(|listener| listener.is_open_to_network());
    let open = open.filter(|_| settings.login_file.is_none()).map(|listener| {
        format!("anyone who can reach {listener} can read and write the cache; -Y requires a login")
    });
    over_limit.into_iter().chain(open).collect()
}

/// The last line of a start, which says that clients will be answered.
pub fn greeting(settings: &Settings, listeners: &[Listener]) -> String {
    let addresses: Vec<String> = listeners.iter().map(Listener::to_string).collect();
    let by_default =
        matches!(settings.listen, Listen::Tcp(_)) && settings.config.process.interfaces.is_none();
    let hint = if by_default { " (this machine only; -l 0.0.0.0 opens it to others)" } else { "" };
    format!("lapsed {} listening on {}{hint}", env!("CARGO_PKG_VERSION"), addresses.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Service;
    use crate::runtime::ClientCertificate;

    fn defaults() -> Settings {
        crate::cli::parse(["lapsed"]).unwrap()
    }

    #[test]
    fn a_cache_larger_than_its_cgroup_is_warned_of() {
        let warned = |megabytes| warnings(&defaults(), &[], Some(megabytes * MIB as u64));
        assert!(warned(63)[0].starts_with("-m 64 is more than the cgroup's limit of 63 MB"));
        assert!(warned(64).is_empty());
    }

    #[test]
    fn a_cache_that_is_open_to_strangers_is_warned_of_once() {
        let count = |settings: &Settings, address: &str, service, tls| {
            let listeners = [(); 2].map(|()| Listener::unbound(address, service, tls));
            warnings(settings, &listeners, None).len()
        };
        let with_login = Settings { login_file: Some("logins".into()), ..defaults() };
        let [optional, required] = [ClientCertificate::Optional, ClientCertificate::Required];
        assert_eq!(count(&defaults(), "0.0.0.0:1", Service::Cache, None), 1);
        assert_eq!(count(&defaults(), "[::]:1", Service::Cache, Some(optional)), 1);
        assert_eq!(count(&defaults(), "[::]:1", Service::Cache, Some(required)), 0);
        assert_eq!(count(&defaults(), "[::1]:1", Service::Cache, None), 0);
        assert_eq!(count(&defaults(), "0.0.0.0:1", Service::Metrics, None), 0);
        assert_eq!(count(&with_login, "0.0.0.0:1", Service::Cache, None), 0);
    }
}
