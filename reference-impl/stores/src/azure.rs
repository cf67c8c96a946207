//! An Azure Blob client from the `AZURE_*` variables.

use std::collections::BTreeMap;

use object_store::ClientConfigKey::AllowHttp;
use object_store::azure::{AzureConfigKey as Key, MicrosoftAzureBuilder};

use crate::connector::Connector;
use crate::settings::is_loopback;
use crate::store::Cloud;
use crate::{Error, Options};

pub(crate) fn client(container: &str, options: &Options) -> Result<Cloud, Error> {
    let variables = options.variables();
    let mut builder = MicrosoftAzureBuilder::new();
    if let Some(text) = variables.get("AZURE_STORAGE_CONNECTION_STRING") {
        builder = with_connection_string(builder, text)?;
    }
    for (name, value) in &variables {
        let key = match name.as_str() {
            // The names that Azure's own tools use.
            "AZURE_STORAGE_ACCOUNT" => Some(Key::AccountName),
            "AZURE_STORAGE_KEY" => Some(Key::AccessKey),
            "IDENTITY_ENDPOINT" => Some(Key::MsiEndpoint),
            _ if name.starts_with("AZURE_") => name.to_ascii_lowercase().parse().ok(),
            _ => None,
        };
        if let Some(key) = key {
            builder = builder.with_config(key, value);
        }
    }
    let value = |key| builder.get_config_value(&key);
    let is_on = |key| value(key).is_some_and(|text| text != "false");
    let in_url = container.split_once('@').and_then(|(_, host)| host.split('.').next());
    let account = in_url.map(str::to_owned).or(value(Key::AccountName));
    let account = account.or(is_on(Key::UseEmulator).then(|| "devstoreaccount1".into()));
    let account = account.ok_or_else(|| {
        Error::Settings(format!(
            "{container} names no account; set AZURE_STORAGE_CONNECTION_STRING or \
             AZURE_STORAGE_ACCOUNT_NAME, or use abfss://container@account.dfs.core.windows.net"
        ))
    })?;
    let loopback = match value(Key::Endpoint) {
        Some(url) => is_loopback(&url, value(Key::Client(AllowHttp)), "AZURE_ALLOW_HTTP")?,
        None => false,
    };
    // Without a credential the client asks the cloud's metadata service, which cannot help here.
    let signed = !is_on(Key::SkipSignature);
    let sources = [Key::AccessKey, Key::SasKey, Key::Token, Key::ClientSecret, Key::UseEmulator];
    if loopback && signed && !sources.into_iter().any(is_on) && !is_on(Key::UseAzureCli) {
        return Err(Error::Settings(
            "there is no Azure credential; set AZURE_STORAGE_ACCOUNT_KEY or AZURE_STORAGE_SAS_TOKEN"
                .into(),
        ));
    }
    if loopback {
        builder = builder.with_allow_http(true);
    }
    let builder = builder.with_url(container).with_retry(options.retry());
    let client = builder.with_http_connector(Connector).build()?;
    Ok(Cloud::Azure { client, signed, account })
}

fn with_connection_string(
    mut builder: MicrosoftAzureBuilder,
    text: &str,
) -> Result<MicrosoftAzureBuilder, Error> {
    let fields: BTreeMap<_, _> = (text.split(';').filter_map(|field| field.split_once('=')))
        .map(|(name, value)| (name.trim().to_ascii_lowercase(), value.trim()))
        .collect();
    let known = [
        ("accountname", Key::AccountName),
        ("accountkey", Key::AccessKey),
        ("sharedaccesssignature", Key::SasKey),
        ("blobendpoint", Key::Endpoint),
        ("usedevelopmentstorage", Key::UseEmulator),
    ];
    if !known.iter().any(|(name, _)| fields.contains_key(*name)) {
        return Err(Error::Settings(
            "AZURE_STORAGE_CONNECTION_STRING has no AccountName or BlobEndpoint; \
             quote it, since it holds semicolons"
                .into(),
        ));
    }
    if let (Some(account), Some(suffix)) = (fields.get("accountname"), fields.get("endpointsuffix"))
    {
        builder = builder.with_endpoint(format!("https://{account}.blob.{suffix}"));
    }
    // A connection string with a signature gives the account only as part of the endpoint.
    let host = fields.get("blobendpoint").and_then(|url| url.split_once("://"));
    if let Some((account, _)) = host.and_then(|(_, host)| host.split_once('.')) {
        builder = builder.with_account(account);
    }
    for (name, key) in known {
        if let Some(value) = fields.get(name) {
            builder = builder.with_config(key, *value);
        }
    }
    Ok(builder)
}
