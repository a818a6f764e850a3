//! The bound on the work of one review. It counts steps, not time, so the same input always gets the same verdict.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

/// A step is about as much work as looking at one small JSON value.
const BASE_STEPS: u64 = 20_000_000;
const STEPS_FOR_EACH_INPUT_BYTE: u64 = 4;

/// Copies draw on the same steps.
#[derive(Clone, Debug)]
pub struct Budget {
    steps_left: Arc<AtomicU64>,
    is_cancelled: Arc<AtomicBool>,
}

/// No step is left, or the caller has gone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Exhausted;

impl Default for Budget {
    fn default() -> Self {
        Self::of(BASE_STEPS)
    }
}

impl Budget {
    pub fn of(steps: u64) -> Self {
        Self { steps_left: Arc::new(steps.into()), is_cancelled: Arc::default() }
    }

    /// The command line's, which grows with its input.
    pub fn for_input(bytes: usize) -> Self {
        Self::of(BASE_STEPS.saturating_add(STEPS_FOR_EACH_INPUT_BYTE.saturating_mul(bytes as u64)))
    }

    /// The requester does not choose how much is stored, so each stored object has steps of its own.
    pub fn for_stored_object(&self) -> Self {
        Self { is_cancelled: Arc::clone(&self.is_cancelled), ..Self::default() }
    }

    pub fn spend(&self, steps: usize) -> Result<(), Exhausted> {
        let less = |left: u64| Some(left.saturating_sub(steps as u64));
        let _ = self.steps_left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, less);
        if self.is_exhausted() { Err(Exhausted) } else { Ok(()) }
    }

    pub fn is_exhausted(&self) -> bool {
        self.steps_left.load(Ordering::Relaxed) == 0 || self.is_cancelled()
    }

    /// Stops the work, once no one waits for it.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }
}
