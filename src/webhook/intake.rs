//! Reading a request's body within the limits on its size, its time and the bytes in flight.

use std::sync::Arc;
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::Request;
use hyper::body::{Body as _, Incoming};
use hyper::header::EXPECT;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::limits::Limits;
use super::refusal::Refusal;

/// What a parsed JSON object takes at the least, and each further member or item on average.
const OBJECT_BYTES: usize = 704;
const VALUE_BYTES: usize = 96;
/// How long the rest of a refused body is discarded. A client that is cut off while sending never reads the reason.
const LINGER: Duration = Duration::from_secs(2);

pub struct Intake {
    limits: Limits,
    in_flight: Arc<Semaphore>,
}

/// A body, which counts as in flight until it is dropped.
#[derive(Default)]
pub struct Body {
    bytes: Vec<u8>,
    parsed_bytes: usize,
    share: Option<OwnedSemaphorePermit>,
}

impl Intake {
    pub fn new(limits: Limits) -> Self {
        Self { limits, in_flight: Arc::new(Semaphore::new(limits.in_flight_bytes as usize)) }
    }

    pub async fn read(&self, request: Request<Incoming>) -> Result<Body, Refusal> {
        let waits_for_leave = request.headers().contains_key(EXPECT);
        let (mut incoming, time) = (request.into_body(), self.limits.read_time);
        let body = timeout(time, self.collect(&mut incoming)).await.map_err(|_| Refusal::TooSlow("body", time))?;
        if body.is_err() && !waits_for_leave {
            tokio::spawn(timeout(LINGER, async move { while let Some(Ok(_)) = incoming.frame().await {} }));
        }
        body
    }

    async fn collect(&self, incoming: &mut Incoming) -> Result<Body, Refusal> {
        let too_large = || Refusal::BodyTooLarge(self.limits.body_bytes);
        let within = |size: u64| u32::try_from(size).ok().filter(|size| *size <= self.limits.body_bytes);
        let announced = within(incoming.size_hint().lower()).ok_or_else(too_large)?;
        let mut body = Body { bytes: Vec::with_capacity(announced as usize), ..Body::default() };
        while let Some(frame) = incoming.frame().await {
            let frame = frame.map_err(|_| Refusal::Malformed("the body broke off".to_owned()))?;
            let Some(chunk) = frame.data_ref() else { continue };
            let size = within(chunk.len() as u64).filter(|_| within((body.bytes.len() + chunk.len()) as u64).is_some());
            // Bytes count as they arrive, so a client cannot hold the budget by merely announcing them.
            let share = Arc::clone(&self.in_flight).try_acquire_many_owned(size.ok_or_else(too_large)?);
            body.push(chunk, share.map_err(|_| Refusal::TooManyBytes(self.limits.in_flight_bytes))?);
        }
        Ok(body)
    }
}

impl Body {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// An estimate of its size once parsed, which for dense JSON is a hundred times its own.
    pub fn parsed_bytes(&self) -> usize {
        self.parsed_bytes
    }

    fn push(&mut self, chunk: &[u8], share: OwnedSemaphorePermit) {
        self.bytes.extend_from_slice(chunk);
        self.parsed_bytes = self.parsed_bytes.saturating_add(parsed_size(chunk));
        match &mut self.share {
            Some(held) => held.merge(share),
            None => self.share = Some(share),
        }
    }
}

fn parsed_size(json: &[u8]) -> usize {
    let count = |mark: u8| memchr::memchr_iter(mark, json).count();
    json.len() + OBJECT_BYTES * count(b'{') + VALUE_BYTES * (count(b',') + 2 * count(b'['))
}

/// YAML may also open an object with a key that ends its line or with a dash, and a line is a member.
pub fn parsed_yaml_size(yaml: &str) -> usize {
    let count = |mark: &str| memchr::memmem::find_iter(yaml.as_bytes(), mark).count();
    parsed_size(yaml.as_bytes()) + OBJECT_BYTES * (count(":\n") + count("- ")) + VALUE_BYTES * count("\n")
}
