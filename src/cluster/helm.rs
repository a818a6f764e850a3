//! The Secret in which Helm stores a release before it applies it.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::GzDecoder;
use serde::Deserialize;
use serde_json::Value;

use crate::catalog::observed::ReleaseName;
use crate::engine::HelmRelease;
use crate::json::text;
use crate::manifest::Manifests;

/// A Secret holds 1 MiB, and releases shrink about tenfold.
pub const LARGEST_RELEASE: usize = 32 << 20;

/// Neither says anything of what the Secret holds.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Undecodable {
    #[error("it is not stored as Helm 3 and 4 store one")]
    Malformed,
    #[error("it is past the limit of {} MiB once decompressed", LARGEST_RELEASE >> 20)]
    TooLarge,
}

/// A release with its manifest as text. The chart and the values are never kept.
#[derive(Deserialize)]
pub struct Stored {
    name: String,
    namespace: String,
    #[serde(default)]
    pub manifest: String,
    #[serde(skip)]
    is_upgrade: bool,
}

/// Whether a Secret announces an install or an upgrade. A rollback has a status of its own.
pub fn is_pending(secret: &Value) -> bool {
    let labels = &secret["metadata"]["labels"];
    secret["type"] == "helm.sh/release.v1"
        && labels["owner"] == "helm"
        && matches!(text(&labels["status"]), "pending-install" | "pending-upgrade")
}

impl Stored {
    pub fn decode(secret: &Value) -> Result<Self, Undecodable> {
        // Helm encodes it once, and the Secret once more.
        let encoded = BASE64_STANDARD.decode(text(&secret["data"]["release"]));
        let zipped = encoded.and_then(|encoded| BASE64_STANDARD.decode(encoded)).map_err(|_| Undecodable::Malformed)?;
        let mut json = Vec::new();
        let size = GzDecoder::new(zipped.as_slice()).take(LARGEST_RELEASE as u64 + 1).read_to_end(&mut json);
        if size.map_err(|_| Undecodable::Malformed)? > LARGEST_RELEASE {
            return Err(Undecodable::TooLarge);
        }
        let stored: Self = serde_json::from_slice(&json).map_err(|_| Undecodable::Malformed)?;
        Ok(Self { is_upgrade: secret["metadata"]["labels"]["status"] == "pending-upgrade", ..stored })
    }

    pub fn parse(self) -> HelmRelease {
        HelmRelease {
            manifests: Manifests::read("release", self.manifest),
            name: ReleaseName { namespace: self.namespace, name: self.name },
            is_upgrade: self.is_upgrade,
        }
    }
}
