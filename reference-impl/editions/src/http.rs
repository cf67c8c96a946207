//! Downloads, repeated when the server is busy or cannot be reached.

use std::time::Duration;

use refcat_catalog::Host;
use reqwest::header::{ACCEPT, RETRY_AFTER};
use reqwest::{Client, Response, StatusCode};

use crate::Result;
use crate::error::{not_found, unavailable};

const ATTEMPTS: u32 = 4;
const WAIT_MAX: Duration = Duration::from_secs(60);
/// A service may think for minutes before the first byte of a large dataflow.
const SILENCE_MAX: Duration = Duration::from_secs(600);

/// An error with its causes, since reqwest's own text says only that a request failed.
fn explain(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |e| e.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

pub struct Http(Client);

impl Http {
    pub fn new() -> Result<Self> {
        let client = Client::builder().user_agent(concat!("refcat/", env!("CARGO_PKG_VERSION")));
        let client = client.connect_timeout(Duration::from_secs(30)).read_timeout(SILENCE_MAX);
        let client = client.build().map_err(|error| unavailable(explain(&error)))?;
        Ok(Self(client))
    }

    async fn get(&self, url: &str, accept: &str, host: &dyn Host) -> Result<Response> {
        let mut attempt = 0;
        loop {
            attempt += 1;
            let (trouble, asked) = match self.0.get(url).header(ACCEPT, accept).send().await {
                Ok(reply) if reply.status() == StatusCode::OK => return Ok(reply),
                Ok(reply) if matches!(reply.status().as_u16(), 204 | 404) => {
                    return Err(not_found(format!(
                        "{url} has nothing. Check the name and the URL."
                    )));
                }
                Ok(reply) if matches!(reply.status().as_u16(), 429 | 500 | 502..=504) => {
                    let asked = reply
                        .headers()
                        .get(RETRY_AFTER)
                        .and_then(|v| v.to_str().ok()?.parse().ok());
                    (format!("it answered {}", reply.status()), asked.map(Duration::from_secs))
                }
                Ok(reply) => {
                    return Err(unavailable(format!("{url} answered {}.", reply.status())));
                }
                Err(error) => (explain(&error.without_url()), None),
            };
            let wait = asked.unwrap_or(Duration::from_millis(250 << attempt));
            if attempt == ATTEMPTS || wait > WAIT_MAX {
                return Err(unavailable(format!("cannot get {url}: {trouble}. Try again later.")));
            }
            host.sleep(wait).await;
        }
    }

    /// Hands the body at `url` to `take`, a piece at a time.
    pub async fn fetch(
        &self,
        url: &str,
        accept: &str,
        host: &dyn Host,
        mut take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut reply = self.get(url, accept, host).await?;
        let cut = |error: reqwest::Error| {
            unavailable(format!("{url} broke off: {}. Try again.", explain(&error)))
        };
        while let Some(piece) = reply.chunk().await.map_err(cut)? {
            take(&piece)?;
        }
        Ok(())
    }
}
