//! Paging through a list without holding it, fetching while the items before are being looked at.

use std::collections::HashSet;
use std::hash::BuildHasher;

use http_body_util::BodyExt;
use kube::client::Body;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::mpsc;

use super::splitter::Splitter;
use super::threads::off_thread;
use super::{Cluster, Deadline, Error};

const PAGE_ITEMS: usize = 500;
const BATCH_BYTES: usize = 256 << 10;
const MOST_WAITING_BATCHES: usize = 8;
/// How often in one list a page may expire or break off.
const MOST_RESUMPTIONS: usize = 8;

type Batch = Vec<Vec<u8>>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ListMetadata {
    pub resource_version: String,
    pub r#continue: String,
    pub remaining_item_count: Option<u64>,
}

/// The objects that have been handed on. A list that is resumed may bring them again.
#[derive(Default)]
struct Seen(HashSet<u64>);

impl Seen {
    fn is_new(&mut self, item: &[u8]) -> Result<bool, Error> {
        #[derive(Deserialize)]
        struct Object {
            metadata: Identity,
        }
        #[derive(Deserialize, Hash)]
        struct Identity {
            name: String,
            namespace: Option<String>,
            uid: Option<String>,
        }
        let object: Object = serde_json::from_slice(item).map_err(|_| Error::NotAList)?;
        // The hash has a random key, so no one can choose names that collide.
        Ok(self.0.insert(self.0.hasher().hash_one(object.metadata)))
    }
}

impl Cluster {
    /// Hands each item's JSON to `feed` once, off the async threads, and gives `sink` back however far that got.
    /// A list that was read to its end comes with its resource version.
    pub(super) async fn each<S: Send + 'static>(
        &self,
        path: &str,
        deadline: Deadline,
        mut sink: S,
        feed: fn(&mut S, &[u8]) -> Result<(), Error>,
    ) -> (S, Result<String, Error>) {
        let (sender, mut batches) = mpsc::channel::<Batch>(MOST_WAITING_BATCHES);
        let consume = async move {
            let (mut seen, mut outcome) = (Seen::default(), Ok(()));
            while outcome.is_ok()
                && let Some(batch) = batches.recv().await
            {
                (sink, seen, outcome) = off_thread(move || {
                    let outcome = batch.iter().try_for_each(|item| match seen.is_new(item)? {
                        _ if deadline.has_passed() => Err(Error::PastDeadline),
                        true => feed(&mut sink, item),
                        false => Ok(()),
                    });
                    (sink, seen, outcome)
                })
                .await;
            }
            (sink, outcome)
        };
        let (fetched, (sink, fed)) = tokio::join!(deadline.bound(self.fetch(path, sender)), consume);
        (sink, fed.and(fetched))
    }

    /// Gives the resource version of the first page, so that a watch from there misses nothing in a resumed list.
    async fn fetch(&self, path: &str, batches: mpsc::Sender<Batch>) -> Result<String, Error> {
        let (mut token, mut first_version, mut resumptions) = (String::new(), None, 0);
        loop {
            let query = format!("limit={PAGE_ITEMS}&continue={}", utf8_percent_encode(&token, NON_ALPHANUMERIC));
            let joint = if path.contains('?') { '&' } else { '?' };
            let page = match self.open(&format!("{path}{joint}{query}")).await {
                Ok(body) => read_page(body, &batches).await,
                Err(expired @ Error::ListExpired(_)) => Err(expired),
                Err(error) => return Err(error),
            };
            resumptions += usize::from(page.is_err());
            match page {
                Ok(page) if page.r#continue.is_empty() => return Ok(first_version.unwrap_or(page.resource_version)),
                Ok(page) if page.r#continue == token => return Err(Error::Unreadable),
                Ok(page) => {
                    first_version.get_or_insert(page.resource_version);
                    token = page.r#continue;
                }
                Err(Error::ListExpired(rest)) if resumptions <= MOST_RESUMPTIONS => token = rest,
                Err(Error::Unreachable(_)) if resumptions <= MOST_RESUMPTIONS => {}
                Err(error) => return Err(error),
            }
        }
    }
}

async fn read_page(mut body: Body, batches: &mpsc::Sender<Batch>) -> Result<ListMetadata, Error> {
    let (mut splitter, mut batch, mut bytes) = (Splitter::default(), Batch::new(), 0);
    // The receiver goes only with an error of its own, which is the one reported.
    let send = async |batch| batches.send(batch).await.map_err(|_| Error::Unreadable);
    while let Some(frame) = body.frame().await {
        let chunk = frame?.into_data().unwrap_or_default();
        splitter.push(&chunk, |item| batch.push(item))?;
        bytes += chunk.len();
        if bytes >= BATCH_BYTES && !batch.is_empty() {
            send(std::mem::take(&mut batch)).await?;
            bytes = 0;
        }
    }
    // A CRD may give its lists any kind.
    let list: Value = serde_json::from_slice(splitter.envelope())?;
    if !list["items"].is_array() || list["kind"] == "Status" {
        return Err(Error::NotAList);
    }
    send(batch).await?;
    ListMetadata::deserialize(&list["metadata"]).map_err(|_| Error::NotAList)
}
