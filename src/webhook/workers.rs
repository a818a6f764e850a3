//! CPU work, kept off the async threads and bounded in cores and in memory.

use std::num::NonZero;
use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::refusal::Refusal;

/// So that one slow review does not hold up all others, even on one core.
const FEWEST_THREADS: usize = 2;

/// A share of the memory, which is free again when the last copy is dropped.
pub type Memory = Arc<OwnedSemaphorePermit>;

pub struct Workers {
    threads: Arc<Semaphore>,
    memory: Arc<Semaphore>,
    memory_bytes: u32,
}

impl Workers {
    pub fn new(memory_bytes: u32) -> Self {
        let threads = std::thread::available_parallelism().map_or(1, NonZero::get).max(FEWEST_THREADS);
        let permits = |count| Arc::new(Semaphore::new(count));
        Self { threads: permits(threads), memory: permits(memory_bytes as usize), memory_bytes }
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes as usize
    }

    /// Waits until about `bytes` of memory are free.
    pub async fn reserve(&self, bytes: usize) -> Result<Memory, Refusal> {
        let bytes = u32::try_from(bytes).ok().filter(|bytes| *bytes <= self.memory_bytes);
        let bytes = bytes.ok_or(Refusal::TooManyValues(self.memory_bytes))?;
        Arc::clone(&self.memory).acquire_many_owned(bytes).await.map(Arc::new).map_err(|_| Refusal::Failed)
    }

    /// Runs `work` on `shared` when its turn comes. A panic in it fails only this call.
    pub async fn run<S, T, F>(&self, memory: &Memory, shared: &Arc<S>, work: F) -> Result<T, Refusal>
    where
        S: Send + Sync + 'static,
        T: Send + 'static,
        F: FnOnce(&S) -> T + Send + 'static,
    {
        let (memory, shared) = (Arc::clone(memory), Arc::clone(shared));
        let thread = Arc::clone(&self.threads).acquire_owned().await;
        let outcome = tokio::task::spawn_blocking(move || {
            // The work outlives a caller that gives up, so the permits go with it.
            let _permits = (memory, thread);
            work(&shared)
        });
        outcome.await.map_err(|_| Refusal::Failed)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use futures_util::FutureExt;

    use super::*;

    async fn run<T: Send + 'static>(
        workers: &Workers,
        bytes: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        workers.run(&workers.reserve(bytes).await?, &Arc::new(()), |()| work()).await
    }

    #[tokio::test]
    async fn a_panic_fails_one_call_and_frees_its_permits() {
        let workers = Workers::new(10);
        assert!(matches!(run(&workers, 10, || panic!("on purpose")).await, Err::<(), _>(Refusal::Failed)));
        assert_eq!(run(&workers, 10, || 7).await.unwrap(), 7);
    }

    #[tokio::test]
    async fn abandoned_work_holds_its_memory_until_it_ends() {
        let workers = Workers::new(10);
        let (finish, finished) = mpsc::channel::<()>();
        assert!(run(&workers, 8, move || finished.recv()).now_or_never().is_none());
        assert_eq!(workers.memory.available_permits(), 2);
        drop(finish);
        assert_eq!(run(&workers, 10, || 7).await.unwrap(), 7);
    }
}
