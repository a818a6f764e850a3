//! A watch of the CRDs, as one event after another.

use std::convert::Infallible;
use std::time::Duration;

use http_body_util::BodyExt;
use kube::client::Body;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::splitter::LARGEST_ITEM;
use super::threads::off_thread;
use super::{Cluster, Error, crds};
use crate::catalog::CrdRecord;
use crate::json::text;

/// A connection that died without a word is noticed a little after this.
const WATCH_SECONDS: u32 = 60;
const PAUSE_BETWEEN_REQUESTS: Duration = Duration::from_millis(100);

pub(super) struct Watch<'a> {
    cluster: &'a Cluster,
    events: Body,
    /// The resource version that it has reached.
    version: String,
}

impl<'a> Watch<'a> {
    pub async fn open(cluster: &'a Cluster, version: String) -> Result<Self, Error> {
        let query = format!("watch=true&allowWatchBookmarks=true&timeoutSeconds={WATCH_SECONDS}");
        let events = cluster.open_once(&format!("{}?{query}&resourceVersion={version}", crds::PATH)).await?;
        Ok(Self { cluster, events, version })
    }

    /// Hands on each event, and asks again whenever the server ends a request, until something fails.
    pub async fn follow(mut self, apply: impl Fn(Event)) -> Result<Infallible, Error> {
        let mut line = Vec::new();
        loop {
            let Some(frame) = self.events.frame().await else {
                line.clear();
                tokio::time::sleep(PAUSE_BETWEEN_REQUESTS).await;
                self = Self::open(self.cluster, self.version).await?;
                continue;
            };
            for piece in frame?.into_data().unwrap_or_default().split_inclusive(|byte| *byte == b'\n') {
                line.extend_from_slice(piece);
                if line.len() > LARGEST_ITEM {
                    return Err(Error::Unreadable);
                } else if piece.ends_with(b"\n") {
                    let line = std::mem::take(&mut line);
                    let (event, reached) = off_thread(move || Event::read(&line)).await?;
                    apply(event);
                    self.version = reached;
                }
            }
        }
    }
}

pub(super) enum Event {
    Seen(CrdRecord),
    Deleted(CrdRecord),
    Bookmark,
}

impl Event {
    /// Comes with the resource version that the watch has reached.
    fn read(line: &[u8]) -> Result<(Self, String), Error> {
        #[derive(Deserialize)]
        struct Line<'a> {
            r#type: &'a str,
            object: &'a RawValue,
        }
        #[derive(Deserialize)]
        struct Object {
            metadata: Value,
        }
        let Line { r#type, object } = serde_json::from_slice(line)?;
        let event = match r#type {
            "ADDED" | "MODIFIED" => Self::Seen(crds::record(object.get().as_bytes())?),
            "DELETED" => Self::Deleted(crds::record(object.get().as_bytes())?),
            "BOOKMARK" => Self::Bookmark,
            _ => return Err(Error::WatchExpired),
        };
        let Object { metadata } = serde_json::from_str(object.get())?;
        Ok((event, text(&metadata["resourceVersion"]).to_owned()))
    }
}
