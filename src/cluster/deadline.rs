//! The time that is left for a question.

use std::time::Duration;

use tokio::time::Instant;

use super::Error;

/// When to stop waiting for the cluster, if ever.
#[derive(Clone, Copy, Default)]
pub struct Deadline(pub Option<Instant>);

impl Deadline {
    pub fn after(patience: Duration) -> Self {
        Self(Some(Instant::now() + patience))
    }

    pub async fn bound<T>(self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        match self.0 {
            Some(end) => tokio::time::timeout_at(end, work).await.unwrap_or(Err(Error::PastDeadline)),
            None => work.await,
        }
    }

    pub(super) fn has_passed(self) -> bool {
        self.0.is_some_and(|end| Instant::now() >= end)
    }
}
