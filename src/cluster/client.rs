//! Requests to the API server.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hyper::header::{ACCEPT, CONTENT_TYPE, HeaderValue, RETRY_AFTER};
use hyper::{Method, Request, Response};
use kube::client::Body;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Semaphore;

use super::config::{self, Access};
use super::error::Error;
use super::login::Login;
use super::openapi::KnownTypes;
use super::retry::{Failure, WHILE_GRANTING, WHILE_RESTARTING, retry};

pub(super) const JSON: &str = "application/json";
const METADATA: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
const ONE_METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
/// For one review or command. It bounds the memory of lists, and their load on the API server.
pub(super) const MOST_LISTS: usize = 4;
const MOST_PENDING_EVENTS: usize = 256;

#[derive(Clone)]
pub struct Cluster {
    /// The context and the server, to follow "the cluster". It holds no credential.
    pub name: String,
    client: Login,
    /// The media type in which answers are wanted.
    accept: &'static str,
    /// The controller grants read access to each CRD's objects, a moment after the CRD is created.
    pub awaits_access: bool,
    waits_if_forbidden: bool,
    pub(super) lists: Arc<Semaphore>,
    pub(super) pending_events: Arc<Semaphore>,
    /// Set while a watch is lost. A server that is starting forbids everything until it has read its roles.
    pub(super) may_be_starting: Arc<AtomicBool>,
    pub(super) known_types: Arc<KnownTypes>,
}

impl Cluster {
    /// Reads the configuration and runs its credential plugin, but contacts no server.
    pub async fn new(access: &Access) -> Result<Self, Error> {
        let (config, name) = config::load(access).map_err(Error::Config)?;
        let client = Login::new(config).await?;
        let permits = |count| Arc::new(Semaphore::new(count));
        Ok(Self {
            name,
            client,
            accept: JSON,
            awaits_access: false,
            waits_if_forbidden: false,
            // The long lists of one review leave room for the next.
            lists: permits(2 * MOST_LISTS),
            pending_events: permits(MOST_PENDING_EVENTS),
            may_be_starting: Arc::default(),
            known_types: Arc::default(),
        })
    }

    /// The same cluster, whose lists hold only each object's metadata.
    pub fn for_metadata(&self) -> Self {
        Self { accept: METADATA, ..self.clone() }
    }

    /// The same cluster, for the objects of CRDs. Access to those of a new CRD may be about to be granted.
    pub(super) fn for_custom_objects(&self) -> Self {
        Self { waits_if_forbidden: self.awaits_access, ..self.clone() }
    }

    /// A client for kube's runtime, which signs in as this one does.
    pub fn kube_client(&self) -> kube::Client {
        let (login, is_for_metadata) = (self.client.clone(), self.accept == METADATA);
        let send = move |mut request: Request<Body>| {
            if is_for_metadata {
                let is_watch = request.uri().query().is_some_and(|query| query.contains("watch=true"));
                request
                    .headers_mut()
                    .insert(ACCEPT, HeaderValue::from_static(if is_watch { ONE_METADATA } else { METADATA }));
            }
            let login = login.clone();
            async move { login.send(request).await }
        };
        kube::Client::new(tower::service_fn(send), self.default_namespace())
    }

    /// Where kubectl puts an object that names no namespace.
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        decode(self.open(path).await?).await
    }

    /// Gets a path, and rides out a server that is restarting, busy or failing for a moment.
    pub(super) async fn open(&self, path: &str) -> Result<Body, Error> {
        self.request(Method::GET, path, JSON, Vec::new()).await.map(Response::into_body)
    }

    /// For asking whether a server is there. One that throttles is, so only that is ridden out.
    pub(super) async fn open_once(&self, path: &str) -> Result<Body, Error> {
        let patience =
            |failure: &Failure| if failure.error == Error::Throttled { failure.patience() } else { Duration::ZERO };
        retry(patience, || self.send(Method::GET, path, JSON, Vec::new())).await.map(Response::into_body)
    }

    /// Only for what does no harm if it is sent twice.
    pub(super) async fn post<T: DeserializeOwned>(&self, path: &str, object: &Value) -> Result<T, Error> {
        decode(self.request(Method::POST, path, JSON, serde_json::to_vec(object)?).await?.into_body()).await
    }

    /// Likewise.
    pub(super) async fn request(
        &self,
        method: Method,
        path: &str,
        media_type: &str,
        body: Vec<u8>,
    ) -> Result<Response<Body>, Error> {
        retry(self.patience(), || self.send(method.clone(), path, media_type, body.clone())).await
    }

    /// The API server's words, if it refuses a request for what that holds. Only who made the request may see them.
    pub(super) async fn refusal(
        &self,
        method: Method,
        path: &str,
        media_type: &str,
        body: Vec<u8>,
    ) -> Result<Option<String>, Error> {
        let (head, body) = self.exchange(method, path, media_type, body).await?.into_parts();
        let body = body.collect_bytes().await?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        let message = answer["message"].as_str().unwrap_or_default();
        let is_from_webhook =
            ["admission webhook", "failed calling webhook"].iter().any(|words| message.contains(words));
        match Error::of_answer(head.status, &body) {
            _ if head.status.is_success() => Ok(None),
            _ if message.contains("does not support dry run") => Err(Error::Failed(head.status.as_u16())),
            Error::Refused(_) | Error::Forbidden | Error::Invalid => Ok(Some(message.to_owned())),
            error => is_from_webhook.then(|| Some(message.to_owned())).ok_or(error),
        }
    }

    async fn exchange(
        &self,
        method: Method,
        path: &str,
        media_type: &str,
        body: Vec<u8>,
    ) -> Result<Response<Body>, Error> {
        let request =
            Request::builder().method(method).uri(path).header(CONTENT_TYPE, media_type).header(ACCEPT, self.accept);
        self.client.send(request.body(body.into()).map_err(|_| Error::NotFound)?).await
    }

    fn patience(&self) -> impl Fn(&Failure) -> Duration {
        let was_starting = self.may_be_starting.load(Ordering::Relaxed);
        move |failure| match failure.error {
            Error::Forbidden if was_starting || self.may_be_starting.load(Ordering::Relaxed) => WHILE_RESTARTING,
            Error::Forbidden if self.waits_if_forbidden => WHILE_GRANTING,
            _ => failure.patience(),
        }
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        media_type: &str,
        body: Vec<u8>,
    ) -> Result<Response<Body>, Failure> {
        let (head, body) = self.exchange(method, path, media_type, body).await?.into_parts();
        if head.status.is_success() {
            return Ok(Response::from_parts(head, body));
        }
        let seconds = head.headers.get(RETRY_AFTER).and_then(|seconds| seconds.to_str().ok()?.parse().ok());
        let error = Error::of_answer(head.status, &body.collect_bytes().await?);
        Err(Failure { error, retry_after: seconds.map(Duration::from_secs) })
    }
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
