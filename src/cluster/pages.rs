//! Stored objects for a caller that sends requests about each. A page is read whole, as the API server would cut off
//! an answer that waited for those requests.

use crdgate_rules::rules::stored::Collection;
use futures_util::{Stream, TryStreamExt, stream};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::list::ListMetadata;
use super::objects::path;
use super::{Cluster, Error};

const PAGE_ITEMS: usize = 250;
/// How often a list may expire with no token for its rest, or break off.
const MOST_FAILURES: usize = 8;

#[derive(Deserialize)]
pub(super) struct Page {
    pub metadata: ListMetadata,
    pub items: Vec<Box<RawValue>>,
}

impl Cluster {
    /// Gives each object that exists from start to end, and perhaps some twice.
    pub fn objects(&self, objects: &Collection) -> impl Stream<Item = Result<Value, Error>> {
        let next = move |(token, mut failures): (Option<String>, usize)| async move {
            let Some(token) = token else { return Ok::<_, Error>(None) };
            let Page { metadata, items } = self.page(objects, token, &mut failures).await?;
            let items = items.into_iter().map(|item| serde_json::from_str(item.get()).map_err(Error::from));
            Ok(Some((stream::iter(items), (Some(metadata.r#continue).filter(|rest| !rest.is_empty()), failures))))
        };
        stream::try_unfold((Some(String::new()), 0), next).try_flatten()
    }

    async fn page(&self, objects: &Collection, mut token: String, failures: &mut usize) -> Result<Page, Error> {
        let mut has_expired = false;
        loop {
            let query = format!("limit={PAGE_ITEMS}&continue={}", utf8_percent_encode(&token, NON_ALPHANUMERIC));
            match self.get::<Page>(&format!("{}?{query}", path(objects)?)).await {
                Ok(page) if !token.is_empty() && page.metadata.r#continue == token => return Err(Error::Unreadable),
                Err(Error::ListExpired(rest)) if *failures < MOST_FAILURES => {
                    // A long migration outlives any number of tokens, and loses no ground by it.
                    *failures += usize::from(rest.is_empty() || has_expired);
                    (token, has_expired) = (rest, true);
                }
                Err(Error::Unreachable(_)) if *failures < MOST_FAILURES => *failures += 1,
                outcome => return outcome,
            }
        }
    }
}
