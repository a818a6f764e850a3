//! The certificates and keys of a kubeconfig.

use std::fs;
use std::path::is_separator;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::crypto::ring::sign::any_supported_type;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

/// What `FIELD-data` holds, or else the file that `FIELD` names.
pub fn load(field: &str, data: Option<&str>, file: Option<&str>) -> Result<Option<Vec<u8>>, String> {
    if let Some(data) = data.filter(|data| !data.is_empty()) {
        let decoded = BASE64_STANDARD.decode(data.replace(['\r', '\n'], ""));
        return decoded.map(Some).map_err(|_| format!("{field}-data is not base64"));
    }
    named(file)
        .map(|file| fs::read(file).map_err(|error| format!("cannot read the {field} {file}: {error}")))
        .transpose()
}

/// An empty name means no file. By now it has been joined to the kubeconfig's folder.
pub fn named(file: Option<&str>) -> Option<&str> {
    file.filter(|file| !file.is_empty() && !file.ends_with(is_separator))
}

pub fn certificates(what: &str, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, String> {
    let found: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().collect();
    if found.is_empty() { Err(format!("the {what} holds no certificate in PEM form")) } else { Ok(found) }
}

/// rustls's own pairing refuses X.509 v1, which `openssl x509 -req` has long made and the API server accepts.
pub fn identity(chain: &[u8], key: &[u8]) -> Result<CertifiedKey, String> {
    let chain = certificates("client certificate", chain)?;
    let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| "the client key holds no unencrypted key in PEM form")?;
    let key = any_supported_type(&key)
        .map_err(|_| "the client key must be RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519")?;
    let leaf = chain.first().and_then(|leaf| x509_parser::parse_x509_certificate(leaf).ok());
    let (_, leaf) = leaf.ok_or("the client certificate is damaged")?;
    if key.public_key().is_some_and(|public| public.as_ref() != leaf.public_key().raw) {
        return Err("the client key does not belong to the client certificate".to_owned());
    }
    Ok(CertifiedKey::new(chain, key))
}
