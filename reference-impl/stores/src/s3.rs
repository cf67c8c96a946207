//! An S3 client from the `AWS_*` variables.

use object_store::ClientConfigKey::AllowHttp;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};

use crate::connector::Connector;
use crate::settings::is_loopback;
use crate::store::Cloud;
use crate::{Error, Options};

pub(crate) fn client(bucket: &str, options: &Options) -> Result<Cloud, Error> {
    let variables = options.variables();
    let mut builder = AmazonS3Builder::new();
    for (name, value) in variables.iter().filter(|(name, _)| name.starts_with("AWS_")) {
        if let Ok(key) = name.to_ascii_lowercase().parse() {
            builder = builder.with_config(key, value);
        }
    }
    let value = |key| builder.get_config_value(&key);
    let has_keys = value(Key::AccessKeyId).is_some();
    if !has_keys && variables.contains_key("AWS_PROFILE") {
        return Err(Error::Settings(
            "AWS profiles are not read; run eval \"$(aws configure export-credentials --format env)\""
                .into(),
        ));
    }
    let loopback = match value(Key::S3Endpoint).or(value(Key::Endpoint)) {
        Some(endpoint) => is_loopback(&endpoint, value(Key::Client(AllowHttp)), "AWS_ALLOW_HTTP")?,
        None => false,
    };
    // Without keys the client asks the cloud's metadata service, which cannot help here.
    let metadata_is_off =
        variables.get("AWS_EC2_METADATA_DISABLED").is_some_and(|v| v.eq_ignore_ascii_case("true"));
    let signed = value(Key::SkipSignature).is_none_or(|skip| skip == "false");
    let role = value(Key::WebIdentityTokenFile).and(value(Key::RoleArn)).filter(|_| !has_keys);
    let in_container = variables.keys().any(|name| name.starts_with("AWS_CONTAINER_CREDENTIALS_"));
    if (loopback || metadata_is_off) && signed && !has_keys && role.is_none() && !in_container {
        return Err(Error::Settings(
            "there are no S3 credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY".into(),
        ));
    }
    let region = value(Key::Region).unwrap_or_else(|| "us-east-1".into());
    if loopback {
        builder = builder.with_allow_http(true);
    }
    let builder = builder.with_bucket_name(bucket).with_retry(options.retry());
    let client = builder.with_http_connector(Connector).build()?;
    Ok(Cloud::S3 { client, signed, region, role })
}
