//! The cluster's own description of the kinds that it serves without a CRD.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::Value;

use super::client::{decode, step};
use super::{Cluster, Deadline, Error};
use crate::builtin::ApiTypes;

const DOCUMENTS_AT_ONCE: usize = 4;
/// An aggregated API whose server is gone may never answer.
const LONGEST_DOCUMENT: Duration = Duration::from_secs(5);

/// The paths, which are most of a document, are passed over.
#[derive(Deserialize)]
struct Document {
    components: Components,
}

#[derive(Deserialize)]
struct Components {
    schemas: Value,
}

impl Cluster {
    /// Reads the OpenAPI v3 of some groups and versions. One that cannot be read is left out, as its kinds can still
    /// be judged by the table or counted as not checked.
    pub async fn api_types(&self, versions: impl IntoIterator<Item = (&str, &str)>) -> ApiTypes {
        let read = |(group, version)| async move {
            Deadline::after(LONGEST_DOCUMENT).bound(self.schemas(group, version)).await.ok()
        };
        let documents: Vec<_> = stream::iter(versions).map(read).buffered(DOCUMENTS_AT_ONCE).collect().await;
        ApiTypes::from_openapi(documents.iter().flatten())
    }

    async fn schemas(&self, group: &str, version: &str) -> Result<Value, Error> {
        let path = match group {
            "" => format!("/openapi/v3/api/{}", step(version)?),
            group => format!("/openapi/v3/apis/{}/{}", step(group)?, step(version)?),
        };
        Ok(decode::<Document>(self.open_once(&path).await?).await?.components.schemas)
    }
}
