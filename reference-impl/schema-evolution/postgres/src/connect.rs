//! Turns a connection URL into a pool.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::{Manager, Pool, Runtime};
use refschema_engine::{Error, ErrorKind, Result};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

const CONNECTIONS_MAX: usize = 16;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const WAIT_TIMEOUT: Duration = Duration::from_secs(60);

/// Every query is a lookup or a range of one index. A table that has just grown has no
/// statistics, and a plan made without them could read all of it for each batch.
const SETTINGS: &str = "-c enable_seqscan=off -c enable_bitmapscan=off -c enable_sort=off -c jit=off \
    -c plan_cache_mode=force_generic_plan -c idle_in_transaction_session_timeout=10min";

pub(crate) fn pool(url: &str, namespace: &str) -> Result<Pool> {
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_';
    if !(1..=63).contains(&namespace.len()) || !namespace.bytes().all(is_plain) {
        return Err(invalid("a namespace has 1 to 63 lower-case letters, digits and underscores"));
    }
    let mut config: Config = url.parse().map_err(|error| {
        let cause = crate::failed(error);
        invalid(format!("{cause}; write the URL as postgres://USER:PASSWORD@HOST:PORT/DATABASE"))
    })?;
    let own = config.get_options().unwrap_or_default();
    config.options(format!("{own} {SETTINGS} -c search_path=\"{namespace}\""));
    if config.get_application_name().is_none() {
        config.application_name("refschema");
    }
    // A local server usually has a self-signed certificate, and there is no network to guard.
    if config.get_ssl_mode() == SslMode::Prefer && config.get_hosts().iter().all(is_local) {
        config.ssl_mode(SslMode::Disable);
    }
    let tls = tls(config.get_ssl_mode())?;
    Pool::builder(Manager::new(config, tls))
        .max_size(CONNECTIONS_MAX)
        .runtime(Runtime::Tokio1)
        .create_timeout(Some(CONNECT_TIMEOUT))
        .wait_timeout(Some(WAIT_TIMEOUT))
        .build()
        .map_err(invalid)
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        }
        #[cfg(unix)]
        Host::Unix(_) => true,
    }
}

/// Trusts the system's roots, or those that `SSL_CERT_FILE` names.
fn tls(mode: SslMode) -> Result<MakeRustlsConnect> {
    let mut roots = rustls::RootCertStore::empty();
    if mode != SslMode::Disable {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    }
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(invalid)?;
    Ok(MakeRustlsConnect::new(config.with_root_certificates(roots).with_no_client_auth()))
}

fn invalid(why: impl ToString) -> Error {
    ErrorKind::Invalid.because(why.to_string())
}
