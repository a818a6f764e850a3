//! Requests to the API server.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hyper::header::CONTENT_TYPE;
use hyper::{Method, Request};
use kube::client::Body;
use kube::config::{Config, KubeConfigOptions, Kubeconfig};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Semaphore;

use super::error::{Error, root_cause};

const LONGEST_CONNECT: Duration = Duration::from_secs(5);
/// Past the minute for which the API server lets a list, or one of our watches, run.
const LONGEST_SILENCE: Duration = Duration::from_secs(75);
const RETRY_PAUSES_MS: [u64; 4] = [50, 150, 400, 900];
/// Bounds the memory of lists, and their load on the API server.
pub(super) const MOST_LISTS: usize = 4;
const MOST_PENDING_EVENTS: usize = 256;

/// Which cluster, as kubectl would be told. With neither, a pod's own cluster comes after the default kubeconfig.
#[derive(Clone, Default)]
pub struct Access {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

#[derive(Clone)]
pub struct Cluster {
    /// What a person knows it by. It holds no credential.
    pub name: String,
    client: kube::Client,
    pub(super) lists: Arc<Semaphore>,
    pub(super) pending_events: Arc<Semaphore>,
    /// Set while a watch is lost. A server that is starting forbids everything until it has read its roles.
    pub(super) may_be_starting: Arc<AtomicBool>,
}

impl Cluster {
    /// Reads the configuration, and contacts no server.
    pub async fn new(access: &Access) -> Result<Self, Error> {
        let mut config = configuration(access).await.map_err(Error::Config)?;
        config.connect_timeout = Some(LONGEST_CONNECT);
        config.read_timeout = Some(LONGEST_SILENCE);
        config.reset_reader_on_write = true;
        // The library's retries take minutes.
        config.default_retry = false;
        let name = config.cluster_url.host().unwrap_or_default().to_owned();
        let client = kube::Client::try_from(config).map_err(|error| Error::Config(root_cause(&error)))?;
        let permits = |count| Arc::new(Semaphore::new(count));
        Ok(Self {
            name,
            client,
            lists: permits(MOST_LISTS),
            pending_events: permits(MOST_PENDING_EVENTS),
            may_be_starting: Arc::default(),
        })
    }

    /// Where kubectl puts an object that names no namespace.
    pub(super) fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        decode(self.open(path).await?).await
    }

    /// Gets a path, trying again for a second and a half while the server may be restarting.
    pub(super) async fn open(&self, path: &str) -> Result<Body, Error> {
        for pause in RETRY_PAUSES_MS {
            let may_be_starting = self.may_be_starting.load(Ordering::Relaxed);
            match self.open_once(path).await {
                Err(error) if error.may_pass() || (may_be_starting && error == Error::Forbidden) => {
                    tokio::time::sleep(Duration::from_millis(pause)).await
                }
                outcome => return outcome,
            }
        }
        self.open_once(path).await
    }

    pub(super) async fn open_once(&self, path: &str) -> Result<Body, Error> {
        self.send(Method::GET, path, Vec::new()).await
    }

    pub(super) async fn post<T: DeserializeOwned>(&self, path: &str, object: &Value) -> Result<T, Error> {
        decode(self.send(Method::POST, path, serde_json::to_vec(object)?).await?).await
    }

    async fn send(&self, method: Method, path: &str, body: Vec<u8>) -> Result<Body, Error> {
        let request = Request::builder().method(method).uri(path).header(CONTENT_TYPE, "application/json");
        let response = self.client.send(request.body(body.into()).map_err(|_| Error::NotFound)?).await?;
        match response.status() {
            status if status.is_success() => Ok(response.into_body()),
            status => Err(Error::of_answer(status, &response.into_body().collect_bytes().await?)),
        }
    }
}

async fn configuration(access: &Access) -> Result<Config, String> {
    let options = KubeConfigOptions { context: access.context.clone(), ..KubeConfigOptions::default() };
    let outcome = match &access.kubeconfig {
        Some(file) => {
            let unreadable = |error| format!("cannot read {}: {}", file.display(), root_cause(&error));
            Config::from_custom_kubeconfig(Kubeconfig::read_from(file).map_err(unreadable)?, &options).await
        }
        None if access.context.is_some() => Config::from_kubeconfig(&options).await,
        None => return Config::infer().await.map_err(|error| root_cause(&error) + "; pass --kubeconfig"),
    };
    outcome.map_err(|error| error.to_string())
}

pub(super) async fn decode<T: DeserializeOwned>(body: Body) -> Result<T, Error> {
    Ok(serde_json::from_slice(&body.collect_bytes().await?)?)
}

/// A name from a manifest, as one step of a path. Nothing in a cluster has a name that could lead elsewhere.
pub(super) fn step(name: &str) -> Result<&str, Error> {
    let is_plain = name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-'));
    if is_plain { Ok(name) } else { Err(Error::NotFound) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rejects_names_that_would_change_a_path() {
        for name in ["", "..", "a/b", "a?watch=1", "a%2f", "a#", "é"] {
            assert_eq!(step(name), Err(Error::NotFound), "{name}");
        }
        assert_eq!(step("cert-manager.io"), Ok("cert-manager.io"));
    }
}
