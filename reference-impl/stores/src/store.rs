//! An opened location.

use std::sync::Arc;

use object_store::ObjectStore;
use object_store::aws::{AmazonS3, AwsAuthorizer};
use object_store::azure::{AzureAuthorizer, MicrosoftAzure};
use object_store::client::HttpRequest;
use object_store::path::Path;
use object_store::prefix::PrefixStore;

use crate::{Error, Location, Options, azure, local, principal, s3};

/// A cloud client, with what it takes to sign as it does. `signed` is false for public access.
#[derive(Clone)]
pub(crate) enum Cloud {
    Azure { client: MicrosoftAzure, signed: bool, account: String },
    S3 { client: AmazonS3, signed: bool, region: String, role: Option<String> },
}

/// An opened [`Location`]. A cloud store's requests need a Tokio runtime.
#[derive(Clone)]
pub struct Store {
    location: Location,
    pub(crate) options: Options,
    objects: Arc<dyn ObjectStore>,
    cloud: Option<Cloud>,
}

impl Location {
    /// Makes a client. This sends no request, and a folder need not exist yet.
    pub fn open(&self, options: &Options) -> Result<Store, Error> {
        let (cloud, prefix) = match self {
            Self::Azure { container, prefix } => (azure::client(container, options)?, prefix),
            Self::S3 { bucket, prefix } => (s3::client(bucket, options)?, prefix),
            Self::Local(folder) => {
                let (disk, prefix) = local::open(folder)?;
                return Ok(Store::new(self, options, confined(disk, &prefix), None));
            }
        };
        let objects = match &cloud {
            Cloud::Azure { client, .. } => confined(client.clone(), prefix),
            Cloud::S3 { client, .. } => confined(client.clone(), prefix),
        };
        Ok(Store::new(self, options, objects, Some(cloud)))
    }
}

fn confined(store: impl ObjectStore, prefix: &Path) -> Arc<dyn ObjectStore> {
    if prefix.as_ref().is_empty() {
        return Arc::new(store);
    }
    Arc::new(PrefixStore::new(store, prefix.clone()))
}

impl Store {
    fn new(
        location: &Location,
        options: &Options,
        objects: Arc<dyn ObjectStore>,
        cloud: Option<Cloud>,
    ) -> Self {
        Self { location: location.clone(), options: options.clone(), objects, cloud }
    }

    /// Where this is.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// The objects under the location, and no others.
    pub fn objects(&self) -> Arc<dyn ObjectStore> {
        self.objects.clone()
    }

    /// Who is acting, for `event.actor`: the identity in the credential if it holds one, else the
    /// operating system's user. This may fetch a token.
    pub async fn principal(&self) -> Result<String, Error> {
        let named = match &self.cloud {
            Some(Cloud::Azure { client, signed: true, .. }) => {
                principal::of_azure(&*client.credentials().get_credential().await?)
            }
            Some(Cloud::S3 { role: Some(role), .. }) => Some(role.clone()),
            Some(Cloud::S3 { client, signed: true, .. }) => {
                principal::of_aws(&*client.credentials().get_credential().await?)
            }
            _ => None,
        };
        Ok(named.unwrap_or_else(principal::of_this_process))
    }

    /// Signs a request that [`ObjectStore`] has no call for, as this store signs its own.
    pub async fn sign(&self, request: &mut HttpRequest) -> Result<(), Error> {
        match &self.cloud {
            Some(Cloud::Azure { client, signed: true, account }) => {
                let credential = client.credentials().get_credential().await?;
                AzureAuthorizer::new(&credential, account).try_authorize(request)?;
            }
            Some(Cloud::S3 { client, signed: true, region, .. }) => {
                let credential = client.credentials().get_credential().await?;
                AwsAuthorizer::new(&credential, "s3", region).try_authorize(request, None)?;
            }
            _ => {}
        }
        Ok(())
    }
}
