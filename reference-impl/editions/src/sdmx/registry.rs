//! An SDMX REST service, such as a Fusion Metadata Registry or a .Stat installation.

use std::fmt;
use std::io::Write;
use std::path::PathBuf;
use std::str::FromStr;

use refcat_catalog::Host;

use url::Url;

use super::{Artefact, DATAFLOW, MESSAGE_BYTES_MAX, Retrieval};
use crate::error::{About, bad_input, bad_request, not_found};
use crate::http::Http;
use crate::input::Source;
use crate::{Error, Result};

const STRUCTURES: &str = "application/vnd.sdmx.structure+xml;version=2.1, \
    application/vnd.sdmx.structure+xml;version=3.0.0;q=0.9, \
    application/vnd.sdmx.structure+json;q=0.8, application/xml;q=0.5";

/// Names a dataflow: `AGENCY:ID(VERSION)`, or `AGENCY:ID` for its latest version.
#[derive(Debug, Clone, PartialEq)]
pub struct FlowRef {
    agency: String,
    id: String,
    version: Option<String>,
}

impl FromStr for FlowRef {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_id = |part: &&str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "_@$.-".contains(c))
        };
        let parts: Vec<_> = text.strip_suffix(')').unwrap_or(text).split([':', '(', ',']).collect();
        match parts[..] {
            [agency, id, ref version @ ..] if version.len() < 2 && parts.iter().all(is_id) => {
                let version = version.first().filter(|v| **v != "latest").map(|&v| v.into());
                Ok(Self { agency: agency.into(), id: id.into(), version })
            }
            _ => Err(bad_request(format!("{text} is not a dataflow. Write it as ECB:EXR(1.0)."))),
        }
    }
}

impl fmt::Display for FlowRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.agency, self.id)?;
        self.version.iter().try_for_each(|version| write!(f, "({version})"))
    }
}

/// A client for one service. Its requests need a Tokio runtime.
pub struct Registry {
    base: String,
    http: Http,
}

impl Registry {
    /// `base` is the URL that `dataflow/…` follows. One that ends in `/v2` speaks version 2 of the
    /// API, and any other version 1.
    pub fn new(base: &str) -> Result<Self> {
        // The URL goes into a public manifest, so it may hold no secret, and is not quoted here.
        let is_bare = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && (url.username(), url.password(), url.query(), url.fragment())
                    == ("", None, None, None)
        };
        let base = Url::parse(base).ok().filter(is_bare).ok_or_else(|| {
            bad_request("a registry is an http or https URL with no user name, password or query.")
        })?;
        Ok(Self { base: base.as_str().trim_end_matches('/').into(), http: Http::new()? })
    }

    fn is_v2(&self) -> bool {
        self.base.ends_with("/v2")
    }

    /// The artefacts that a structure query returns now.
    pub(super) async fn query(&self, query: &str, host: &dyn Host) -> Result<Vec<Artefact>> {
        let mut body = Vec::new();
        let take = |piece: &[u8]| {
            body.extend_from_slice(piece);
            let fits = body.len() as u64 <= MESSAGE_BYTES_MAX;
            fits.then_some(()).ok_or_else(|| bad_input(query, "the answer is larger than 512 MiB."))
        };
        let url = format!("{}/{query}", self.base);
        self.http.fetch(&url, STRUCTURES, host, take).await?;
        super::read(&body[..], &url)
    }

    fn structure_query(&self, FlowRef { agency, id, version }: &FlowRef) -> String {
        let (prefix, latest) = if self.is_v2() { ("structure/", "~") } else { ("", "latest") };
        let version = version.as_deref().unwrap_or(latest);
        format!("{prefix}dataflow/{agency}/{id}/{version}?references=descendants")
    }

    /// The dataflow and all that it needs, and the dataflow's name with its version.
    pub(crate) async fn structures(
        &self,
        flow: &FlowRef,
        host: &dyn Host,
    ) -> Result<(Vec<Artefact>, FlowRef)> {
        let retrieved_at = host.now();
        let mut artefacts = self.query(&self.structure_query(flow), host).await?;
        let flows = artefacts.iter().filter(|artefact| artefact.kind == DATAFLOW);
        let mut flows = flows.filter_map(|artefact| artefact.id.parse::<FlowRef>().ok());
        let found = flows.find(|found| (&found.agency, &found.id) == (&flow.agency, &flow.id));
        let found =
            found.ok_or_else(|| not_found(format!("{} did not return {flow}.", self.base)))?;
        // With the version in it, the query means the same at the pre-flight.
        let query = self.structure_query(&found);
        let retrieval = Retrieval { registry: self.base.clone(), query, retrieved_at };
        artefacts.iter_mut().for_each(|artefact| artefact.retrieved = Some(retrieval.clone()));
        Ok((artefacts, found))
    }

    /// Saves all of the dataflow's observations at `path`, as SDMX-CSV.
    pub(crate) async fn download(
        &self,
        flow: &FlowRef,
        path: PathBuf,
        host: &dyn Host,
    ) -> Result<Source> {
        let (agency, id, version) =
            (&flow.agency, &flow.id, flow.version.as_deref().unwrap_or("latest"));
        let (query, csv) = match self.is_v2() {
            true => (format!("data/dataflow/{agency}/{id}/{version}/*"), "2.0.0"),
            false => (format!("data/{agency},{id},{version}/all"), "1.0.0"),
        };
        let accept = format!("application/vnd.sdmx.data+csv;version={csv}");
        let mut file = std::fs::File::create(&path).about("write", &path)?;
        let take = |piece: &[u8]| file.write_all(piece).about("write", &path);
        let origin = format!("{}/{query}", self.base);
        self.http.fetch(&origin, &accept, host, take).await?;
        Ok(Source { path, origin })
    }
}
