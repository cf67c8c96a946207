//! Links from a report to the objects that it lists.

use url::Url;

use crate::error::refuse;
use crate::{Id, Result};

const PLACEHOLDER: &str = "{object_id}";
const BYTES_MAX: usize = 2048;

/// An absolute HTTP or HTTPS address, without credentials, that has one `{object_id}`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ObjectUrl(String);

impl ObjectUrl {
    /// Checks an address.
    pub fn parse(template: &str) -> Result<Self> {
        if template.matches(PLACEHOLDER).count() != 1 || template.len() > BYTES_MAX {
            refuse!(
                Invalid,
                "object_url_template needs exactly one {PLACEHOLDER}, in at most {BYTES_MAX} bytes"
            );
        }
        let link = Self(template.to_owned());
        let (Ok(first), Ok(second)) = (link.expand(1), link.expand(2)) else {
            refuse!(
                Invalid,
                "object_url_template must be absolute, like https://example.org/objects/{PLACEHOLDER}"
            );
        };
        if !matches!(first.scheme(), "http" | "https") || first.origin() != second.origin() {
            refuse!(
                Invalid,
                "object_url_template must use http or https, with {PLACEHOLDER} after the host"
            );
        }
        if !first.username().is_empty() || first.password().is_some() {
            refuse!(Invalid, "object_url_template must not hold credentials");
        }
        Ok(link)
    }

    /// The address of one object.
    pub fn of(&self, object_id: Id) -> String {
        self.expand(object_id).map(String::from).unwrap_or_default()
    }

    fn expand(&self, object_id: Id) -> Result<Url, url::ParseError> {
        Url::parse(&self.0.replace(PLACEHOLDER, &object_id.to_string()))
    }
}
