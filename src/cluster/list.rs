//! Paging through a list in constant memory, fetching while the items before are being looked at.

use http_body_util::BodyExt;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use tokio::sync::mpsc;

use super::splitter::Splitter;
use super::threads::off_thread;
use super::{Cluster, Deadline, Error};

const PAGE_ITEMS: usize = 500;
const BATCH_BYTES: usize = 256 << 10;
const MOST_WAITING_BATCHES: usize = 8;

type Batch = Vec<Vec<u8>>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ListMetadata {
    pub resource_version: String,
    pub r#continue: String,
    pub remaining_item_count: Option<u64>,
}

#[derive(Deserialize)]
struct Envelope {
    metadata: ListMetadata,
}

impl Cluster {
    /// Hands each item's JSON to `feed`, off the async threads, and gives `sink` back however far that got.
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
            let mut outcome = Ok(());
            while outcome.is_ok()
                && let Some(batch) = batches.recv().await
            {
                (sink, outcome) = off_thread(move || {
                    let outcome = batch.iter().try_for_each(|item| {
                        if deadline.has_passed() { Err(Error::PastDeadline) } else { feed(&mut sink, item) }
                    });
                    (sink, outcome)
                })
                .await;
            }
            (sink, outcome)
        };
        let (fetched, (sink, fed)) = tokio::join!(deadline.bound(self.fetch(path, sender)), consume);
        (sink, fed.and(fetched))
    }

    async fn fetch(&self, path: &str, batches: mpsc::Sender<Batch>) -> Result<String, Error> {
        let mut token = String::new();
        loop {
            let token_in_query = utf8_percent_encode(&token, NON_ALPHANUMERIC).to_string();
            let page =
                self.fetch_page(format!("{path}?limit={PAGE_ITEMS}&continue={token_in_query}"), &batches).await?;
            if page.r#continue.is_empty() {
                return Ok(page.resource_version);
            }
            token = page.r#continue;
        }
    }

    async fn fetch_page(&self, path: String, batches: &mpsc::Sender<Batch>) -> Result<ListMetadata, Error> {
        let mut body = self.open(&path).await?;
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
        send(batch).await?;
        Ok(serde_json::from_slice::<Envelope>(splitter.envelope())?.metadata)
    }
}
