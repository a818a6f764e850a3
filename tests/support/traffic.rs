//! Requests that go on in the background while a test changes something.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};

use super::client::{Client, Endpoint};
use super::wait_until;

pub struct Traffic {
    threads: Vec<JoinHandle<()>>,
    rounds: Arc<AtomicUsize>,
    stop: Arc<AtomicBool>,
}

impl Traffic {
    /// Repeats `round`, which asserts on its answers, on some connections that last and on one that is always new.
    pub fn start(endpoint: &Endpoint, round: fn(&mut Client)) -> Self {
        let (rounds, stop) = (Arc::<AtomicUsize>::default(), Arc::<AtomicBool>::default());
        let spawn = |reconnects: bool| {
            let (endpoint, rounds, stop) = (endpoint.clone(), Arc::clone(&rounds), Arc::clone(&stop));
            thread::spawn(move || {
                let mut client = endpoint.client();
                while !stop.load(Ordering::Relaxed) {
                    round(&mut client);
                    rounds.fetch_add(1, Ordering::Relaxed);
                    if reconnects {
                        client = endpoint.client();
                    }
                }
            })
        };
        let traffic = Self { threads: [false, false, true].map(spawn).into(), rounds, stop };
        traffic.flow();
        traffic
    }

    /// Lets some more rounds pass.
    pub fn flow(&self) {
        let goal = self.rounds.load(Ordering::Relaxed) + 20;
        wait_until("traffic", || {
            assert!(!self.threads.iter().any(JoinHandle::is_finished), "a request was lost or wrongly answered");
            self.rounds.load(Ordering::Relaxed) >= goal
        });
    }

    /// Fails if any round did.
    pub fn finish(mut self) {
        self.flow();
        self.stop.store(true, Ordering::Relaxed);
        self.threads.drain(..).for_each(|thread| thread.join().unwrap());
    }
}

impl Drop for Traffic {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
    }
}
