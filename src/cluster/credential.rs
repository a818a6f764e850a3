//! What a kubeconfig's user shows to the API server, in kubectl's order of precedence.

use std::fs;
use std::sync::Arc;

use hyper::header::HeaderValue;
use jiff::{SignedDuration, Timestamp};
use kube::config::AuthInfo;
use rustls::sign::CertifiedKey;
use secrecy::ExposeSecret;

use super::{pem, plugin};

/// The kubelet replaces a pod's token well before it expires.
const TOKEN_FILE_LIFE: SignedDuration = SignedDuration::from_mins(1);

#[derive(Clone)]
pub struct Credential {
    pub bearer: Option<HeaderValue>,
    pub identity: Option<Arc<CertifiedKey>>,
    /// When to obtain it again.
    pub expiry: Option<Timestamp>,
}

impl Credential {
    /// Reads files, and may run a plugin. `last` stands in for a token file that can no longer be read.
    pub fn obtain(user: &AuthInfo, last: Option<&Self>) -> Result<Self, String> {
        let written = user.token.as_ref().map(ExposeSecret::expose_secret).filter(|token| !token.is_empty());
        let identity = own_identity(user)?;
        if let Some(file) = pem::named(user.token_file.as_deref()) {
            let bearer = match (read_token(file), last.and_then(|last| last.bearer.clone()), written) {
                (Ok(bearer), ..) | (_, Some(bearer), _) => bearer,
                (_, _, Some(token)) => bearer(token)?,
                (Err(error), None, None) => return Err(error),
            };
            return Ok(Self {
                bearer: Some(bearer),
                identity,
                expiry: Timestamp::now().checked_add(TOKEN_FILE_LIFE).ok(),
            });
        }
        let has_own =
            written.is_some() || identity.is_some() || user.username.as_ref().is_some_and(|name| !name.is_empty());
        let Some(plugin) = user.exec.as_ref().filter(|_| !has_own) else {
            return Ok(Self { bearer: written.map(bearer).transpose()?, identity, expiry: None });
        };
        let issued = plugin::run(plugin)?;
        let identity = issued.pair.map(|(chain, key)| pem::identity(chain.as_bytes(), key.as_bytes())).transpose()?;
        let bearer = issued.token.as_deref().map(bearer).transpose()?;
        Ok(Self { bearer, identity: identity.map(Arc::new), expiry: issued.expiry })
    }
}

fn own_identity(user: &AuthInfo) -> Result<Option<Arc<CertifiedKey>>, String> {
    let chain =
        pem::load("client-certificate", user.client_certificate_data.as_deref(), user.client_certificate.as_deref())?;
    let Some(chain) = chain else { return Ok(None) };
    let data = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
    let key =
        pem::load("client-key", data, user.client_key.as_deref())?.ok_or("the client certificate has no client-key")?;
    Ok(Some(Arc::new(pem::identity(&chain, &key)?)))
}

fn read_token(file: &str) -> Result<HeaderValue, String> {
    match fs::read_to_string(file) {
        Ok(token) if token.trim().is_empty() => Err(format!("the tokenFile {file} is empty")),
        Ok(token) => bearer(&token),
        Err(error) => Err(format!("cannot read the tokenFile {file}: {error}")),
    }
}

fn bearer(token: &str) -> Result<HeaderValue, String> {
    let header = HeaderValue::try_from(format!("Bearer {}", token.trim()));
    let mut header = header.map_err(|_| "the token holds a line break or another control character")?;
    header.set_sensitive(true);
    Ok(header)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_a_token_file_and_keeps_the_last_token_once_it_is_gone() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("token");
        let user = AuthInfo { token_file: Some(file.display().to_string()), ..AuthInfo::default() };
        fs::write(&file, "first").unwrap();
        let first = Credential::obtain(&user, None).unwrap();
        assert!(first.expiry.is_some());
        fs::write(&file, "second\r\n").unwrap();
        let second = Credential::obtain(&user, Some(&first)).unwrap();
        fs::remove_file(&file).unwrap();
        assert_eq!(Credential::obtain(&user, Some(&second)).unwrap().bearer.unwrap(), "Bearer second");
        assert!(Credential::obtain(&user, None).err().unwrap().contains("cannot read the tokenFile"));
    }
}
