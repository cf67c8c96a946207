//! Where a catalog is kept, as users write it.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use object_store::path::Path;
use url::Url;

use crate::Error;

const FORMS: &str = "give a folder, file:///folder, az://container/prefix, \
    abfss://container@account.dfs.core.windows.net/prefix or s3://bucket/prefix";

/// A folder, or a prefix in a container or bucket.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Location {
    Local(PathBuf),
    /// `container` is the URL without its path.
    Azure {
        container: String,
        prefix: Path,
    },
    S3 {
        bucket: String,
        prefix: Path,
    },
}

impl Location {
    /// The folder, if this is on a local disk.
    pub fn folder(&self) -> Option<&std::path::Path> {
        match self {
            Self::Local(folder) => Some(folder),
            _ => None,
        }
    }

    /// The location one level down.
    pub fn join(&self, name: &str) -> Self {
        let mut inner = self.clone();
        match &mut inner {
            Self::Local(folder) => folder.push(name),
            Self::Azure { prefix, .. } | Self::S3 { prefix, .. } => {
                *prefix = prefix.clone().join(name);
            }
        }
        inner
    }
}

impl FromStr for Location {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let refuse = |why: String| Error::Location(format!("{why}; {FORMS}"));
        if text.is_empty() {
            return Err(refuse("the location is empty".into()));
        }
        if !text.contains("://") {
            // A shell or a path library may have squeezed the two slashes into one.
            return match text.split_once(":/") {
                Some((scheme @ ("az" | "abfs" | "abfss" | "s3" | "file"), _)) => {
                    Err(refuse(format!("a URL has two slashes after \"{scheme}:\"")))
                }
                _ => Ok(Self::Local(text.into())),
            };
        }
        // The text is never quoted back, since a pasted URL may hold a signature or a password.
        let url = Url::parse(text).map_err(|error| refuse(format!("the URL is bad: {error}")))?;
        if url.query().is_some() || url.fragment().is_some() || url.password().is_some() {
            return Err(Error::Location(
                "a location has no '?', '#' or password; credentials go in the environment, such \
                 as AZURE_STORAGE_SAS_TOKEN, and in a name those characters are written %3F and %23"
                    .into(),
            ));
        }
        if url.scheme() == "file" {
            let folder = url.to_file_path();
            return folder.map(Self::Local).map_err(|()| {
                refuse("a file URL has three slashes and then an absolute path".into())
            });
        }
        let prefix = Path::from_url_path(url.path())
            .map_err(|error| refuse(format!("the prefix is bad: {error}")))?;
        let host = url.host_str().unwrap_or_default();
        match (url.scheme(), url.username()) {
            _ if host.is_empty() => Err(refuse("the URL names no bucket or container".into())),
            _ if url.port().is_some() => Err(refuse(
                "the server's address goes in AWS_ENDPOINT_URL or AZURE_STORAGE_ENDPOINT".into(),
            )),
            ("s3" | "s3a", "") => Ok(Self::S3 { bucket: host.into(), prefix }),
            ("az" | "abfs" | "abfss", _) => {
                Ok(Self::Azure { container: url[..url::Position::BeforePath].into(), prefix })
            }
            (scheme, _) => Err(refuse(format!("this form of {scheme}:// URL is not supported"))),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match self {
            Self::Local(folder) => return folder.display().fmt(f),
            Self::Azure { container, prefix } => f.write_str(container).map(|()| prefix)?,
            Self::S3 { bucket, prefix } => write!(f, "s3://{bucket}").map(|()| prefix)?,
        };
        prefix.parts().try_for_each(|part| write!(f, "/{}", part.as_ref()))
    }
}
