//! How a client is configured, apart from where it points.

use std::collections::BTreeMap;
use std::time::Duration;

use object_store::RetryConfig;
use url::{Host, Url};

use crate::Error;

/// Choices for [`Location::open`](crate::Location::open).
#[derive(Clone)]
pub struct Options {
    /// Whether the client resends a request that failed. A resent create that had landed comes
    /// back as "exists", so code that wants to see each raw answer turns this off.
    pub retries: bool,
    /// Variables to use in place of the process's environment.
    pub environment: Option<BTreeMap<String, String>>,
}

impl Default for Options {
    fn default() -> Self {
        Self { retries: true, environment: None }
    }
}

impl Options {
    /// The variables that are set to something, since `NAME=` is how scripts unset one.
    pub(crate) fn variables(&self) -> BTreeMap<String, String> {
        let mut all = self.environment.clone().unwrap_or_else(|| {
            let as_text = |text: std::ffi::OsString| text.into_string().ok();
            std::env::vars_os().filter_map(|(k, v)| as_text(k).zip(as_text(v))).collect()
        });
        all.retain(|_, value| !value.is_empty());
        all
    }

    pub(crate) fn retry(&self) -> RetryConfig {
        let max_retries = if self.retries { 5 } else { 0 };
        RetryConfig { max_retries, retry_timeout: Duration::from_secs(60), ..Default::default() }
    }
}

/// Whether `endpoint` is on this machine, where plain HTTP exposes nothing. Anywhere else it has
/// to be asked for with `allow_variable`.
pub(crate) fn is_loopback(
    endpoint: &str,
    allows_http: Option<String>,
    allow_variable: &str,
) -> Result<bool, Error> {
    let url = Url::parse(endpoint).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| {
        Error::Settings("the storage endpoint must be a URL that starts http:// or https://".into())
    })?;
    let loopback = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    if !loopback && url.scheme() == "http" && allows_http.is_none_or(|value| value == "false") {
        return Err(Error::Settings(format!(
            "the endpoint {} is not encrypted; use https://, or set {allow_variable}=true",
            url.origin().ascii_serialization()
        )));
    }
    Ok(loopback)
}
