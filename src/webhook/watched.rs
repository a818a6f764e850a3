//! A value made from files, which follows their changes and stays the last good one.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io, thread};

use tokio::sync::watch;
use tracing::{error, info};

use super::metrics::Metrics;

/// Comparing contents sees every kind of change, the kubelet's swap of a symbolic link among them.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub struct Watched<T>(watch::Receiver<Arc<T>>);

#[derive(Debug, thiserror::Error)]
#[error("cannot read {0}: {1}")]
pub struct Unreadable(PathBuf, io::Error);

impl<T: Send + Sync + 'static> Watched<T> {
    pub fn fixed(value: T) -> Self {
        Self(watch::channel(Arc::new(value)).1)
    }

    /// `parse` gets the contents of `paths`, in order. Only its first failure is returned: later ones are logged,
    /// and counted under `subject`.
    pub fn files<E: Display + From<Unreadable>>(
        subject: &'static str,
        paths: Vec<PathBuf>,
        metrics: Arc<Metrics>,
        parse: impl Fn(&[Vec<u8>]) -> Result<T, E> + Send + 'static,
    ) -> Result<Self, E> {
        let contents = read(&paths)?;
        let (sender, receiver) = watch::channel(Arc::new(parse(&contents)?));
        let mut seen = Some(contents);
        thread::spawn(move || {
            while !sender.is_closed() {
                thread::sleep(POLL_INTERVAL);
                let contents = read(&paths);
                if contents.as_ref().ok() == seen.as_ref() {
                    continue;
                }
                seen = contents.as_ref().ok().cloned();
                let outcome = contents.map_err(E::from).and_then(|contents| parse(&contents));
                let outcome = outcome.map(|value| sender.send_replace(Arc::new(value)));
                metrics.count_reload(subject, outcome.is_ok());
                match outcome {
                    Ok(_) => info!(subject, "reloaded"),
                    Err(error) => {
                        error!(subject, error = error.to_string(), "cannot reload; keeping the last good one")
                    }
                }
            }
        });
        Ok(Self(receiver))
    }

    pub fn get(&self) -> Arc<T> {
        Arc::clone(&self.0.borrow())
    }
}

fn read(paths: &[PathBuf]) -> Result<Vec<Vec<u8>>, Unreadable> {
    paths.iter().map(|path| fs::read(path).map_err(|error| Unreadable(path.clone(), error))).collect()
}
