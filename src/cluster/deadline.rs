//! The time that is left for a question.

use std::time::Duration;

use tokio::time::Instant;

use super::Error;

/// When to stop waiting for the cluster, if ever.
#[derive(Clone, Copy, Default)]
pub struct Deadline(pub Option<Instant>);

tokio::task_local! {
    static CURRENT: Deadline;
}

impl Deadline {
    pub fn after(patience: Duration) -> Self {
        Self(Some(Instant::now() + patience))
    }

    /// This deadline, or `patience` from now if that comes first.
    pub(super) fn or_sooner(self, patience: Duration) -> Self {
        Self(self.0.into_iter().chain(Self::after(patience).0).min())
    }

    pub fn halfway(self) -> Self {
        Self(self.0.map(|end| end - end.saturating_duration_since(Instant::now()) / 2))
    }

    pub async fn bound<T>(self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let Some(end) = self.0 else { return work.await };
        let nearest = Self(Some(Self::current().0.map_or(end, |outer| outer.min(end))));
        tokio::time::timeout_at(end, CURRENT.scope(nearest, work)).await.unwrap_or(Err(Error::PastDeadline))
    }

    /// The nearest of those that bound the work that asks.
    pub(super) fn current() -> Self {
        CURRENT.try_with(|deadline| *deadline).unwrap_or_default()
    }

    pub(super) fn has_passed(self) -> bool {
        self.0.is_some_and(|end| Instant::now() >= end)
    }
}
