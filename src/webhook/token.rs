//! The secret in a registration's path, by which the API server is told from other callers.
//!
//! Only digests are kept and compared, so neither a log nor the time of a comparison can give a token away.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ring::digest::{SHA256, digest};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep};
use tracing::warn;

use super::Error;
use super::metrics::Metrics;
use super::watched::Watched;
use crate::cluster::{Cluster, Deadline};

/// How long a token counts once the registration was seen with it. An API server may be a moment behind a change.
const LIFETIME: Duration = Duration::from_secs(10);
/// Anyone can send a wrong token, and must not set the pace of requests to the API server.
const PAUSE_BETWEEN_READS: Duration = Duration::from_millis(200);
const LONGEST_READ: Duration = Duration::from_secs(5);

type Digest = Vec<u8>;

pub struct TokenSource {
    pub file: PathBuf,
    /// The name of the webhook configurations.
    pub registration: Option<String>,
}

pub struct Tokens {
    from_file: Watched<Digest>,
    registration: Option<Registration>,
}

/// A new token is in the registration at once, and in a mounted Secret up to a minute later.
struct Registration {
    read: watch::Receiver<Read>,
    wanted: Arc<Notify>,
}

#[derive(Default)]
struct Read {
    /// When the last read that has ended began.
    began: Option<Instant>,
    last_seen: HashMap<Digest, Instant>,
}

/// `/validate/TOKEN` as `/validate` and the token.
pub fn split(path: &str) -> (&str, Option<&str>) {
    match path.rsplit_once('/') {
        Some((route @ ("/validate" | "/precheck"), token)) => (route, Some(token)),
        _ => (path, None),
    }
}

impl Tokens {
    pub fn watch(source: TokenSource, cluster: Option<Cluster>, metrics: &Arc<Metrics>) -> Result<Self, Error> {
        let TokenSource { file, registration } = source;
        let from_file = Watched::files("token", vec![file.clone()], Arc::clone(metrics), move |contents| {
            digest_of(contents.concat().trim_ascii()).ok_or_else(|| Error::Token(file.clone()))
        })?;
        Ok(Self { from_file, registration: cluster.zip(registration).map(Registration::follow) })
    }

    pub async fn accepts(&self, token: &str) -> bool {
        match (digest_of(token.as_bytes()), &self.registration) {
            (Some(digest), _) if digest == *self.from_file.get() => true,
            (Some(digest), Some(registration)) => registration.has(&digest).await,
            _ => false,
        }
    }
}

impl Registration {
    fn follow((cluster, name): (Cluster, String)) -> Self {
        let (reads, read) = watch::channel(Read::default());
        let registration = Self { read, wanted: Arc::default() };
        let wanted = Arc::clone(&registration.wanted);
        tokio::spawn(async move {
            loop {
                wanted.notified().await;
                let began = Instant::now();
                let paths = Deadline::after(LONGEST_READ).bound(cluster.webhook_paths(&name)).await;
                let paths = paths.inspect_err(|error| warn!(%error, "cannot read the webhook configuration"));
                let digests = paths.iter().flatten().filter_map(|path| digest_of(split(path).1?.as_bytes()));
                reads.send_modify(|read| {
                    read.began = Some(began);
                    read.last_seen.retain(|_, seen| seen.elapsed() < LIFETIME);
                    read.last_seen.extend(digests.map(|digest| (digest, Instant::now())));
                });
                sleep(PAUSE_BETWEEN_READS).await;
            }
        });
        registration
    }

    /// Says no only after a read that began once the question was asked.
    async fn has(&self, digest: &Digest) -> bool {
        let asked = Some(Instant::now());
        let has = |read: &Read| read.last_seen.get(digest).is_some_and(|seen| seen.elapsed() < LIFETIME);
        if has(&self.read.borrow()) {
            return true;
        }
        self.wanted.notify_one();
        self.read.clone().wait_for(|read| has(read) || read.began >= asked).await.is_ok_and(|read| has(&read))
    }
}

/// `None` for what is too short to be secret, or what the API server would refuse in a path.
fn digest_of(token: &[u8]) -> Option<Digest> {
    let is_token =
        (32..=63).contains(&token.len()) && token.iter().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'));
    is_token.then(|| digest(&SHA256, token).as_ref().to_vec())
}
