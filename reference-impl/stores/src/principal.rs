//! The name behind a credential. It is written where readers see it, so it is never a secret.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use object_store::aws::AwsCredential;
use object_store::azure::AzureCredential;

/// The Entra object id in a token or a user-delegation signature. A shared key names nobody.
pub(crate) fn of_azure(credential: &AzureCredential) -> Option<String> {
    let object_id = match credential {
        AzureCredential::AccessKey(_) => return None,
        AzureCredential::SASToken(pairs) => pairs.iter().find(|(k, _)| k == "skoid")?.1.clone(),
        AzureCredential::BearerToken(token) => {
            let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
            let claims: serde_json::Value = serde_json::from_slice(&claims).ok()?;
            claims.get("oid")?.as_str()?.to_owned()
        }
    };
    Some(format!("azure:{object_id}"))
}

/// The access key's id, unless it gives the secret away, as MinIO's default pair does.
pub(crate) fn of_aws(credential: &AwsCredential) -> Option<String> {
    let AwsCredential { key_id, secret_key, .. } = credential;
    (!key_id.contains(secret_key.as_str())).then(|| format!("aws:{key_id}"))
}

/// A container's user often has a number and no name.
pub(crate) fn of_this_process() -> String {
    whoami::username().unwrap_or_else(|_| "unnamed-user".into())
}
