//! Why the API server gave no answer to go on.

use std::io;

use crdgate_common::json::{items, text};
use crdgate_common::words::quoted;
use hyper::StatusCode;
use kube::client::AuthError;
use serde_json::Value;

use super::running::Progress;

/// How a server-side apply fails when the stored object does not fit the version of an entry in its `managedFields`.
const UNTRACKED: [&str; 3] =
    ["failed to convert old object", "failed to convert new object", "failed to create typed live object"];

/// The server's own message may quote a stored object or a webhook's reply, so it is only sorted, never passed on.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("no cluster is configured: {0}")]
    Config(String),
    #[error("cannot sign in to the cluster: {0}")]
    Credential(String),
    #[error("the API server cannot be reached: {0}")]
    Unreachable(String),
    #[error("the API server does not accept the credentials")]
    Unauthorized,
    #[error("the API server forbids it")]
    Forbidden,
    #[error("the API server does not serve it")]
    NotFound,
    #[error("the API server is busy or starting")]
    Busy,
    #[error("the API server is busy, and limits the rate of requests")]
    Throttled,
    #[error("the conversion webhook fails")]
    ConversionFails,
    #[error("an object is stored in a version that the CRD no longer has")]
    StoredInRemovedVersion,
    /// Holds which webhook or policy.
    #[error("{0} refuses it")]
    Refused(String),
    #[error("the API server finds it invalid")]
    Invalid,
    #[error("the API server cannot track its fields from one version to the other")]
    Untracked,
    /// Holds the owners of the fields that a server-side apply would change.
    #[error("another client keeps changing it")]
    Conflict(Vec<Owner>),
    #[error("the API server answered with status {0}")]
    Failed(u16),
    #[error("the API server's answer cannot be read")]
    Unreadable,
    #[error("the API server's answer is not a list of objects")]
    NotAList,
    /// Holds the token with which the rest can be listed as it is now, or is empty.
    #[error("the list expired before it was read to its end")]
    ListExpired(String),
    #[error("the API server ended the watch")]
    WatchExpired,
    #[error("the watch came to its end")]
    WatchEnded,
    #[error("they cannot be listed within one review, and watching them is forbidden")]
    WatchForbidden,
    #[error("there are too many")]
    TooManyObjects,
    #[error("time ran out")]
    PastDeadline,
    #[error("time ran out, and the list goes on")]
    StillListing(Progress),
}

impl Error {
    pub(super) fn of_answer(status: StatusCode, body: &[u8]) -> Self {
        let answer: Value = serde_json::from_slice(body).unwrap_or_default();
        let message = text(&answer["message"]);
        if let Some(refuser) = refuser(message) {
            return Self::Refused(refuser);
        }
        match status {
            StatusCode::UNAUTHORIZED => Self::Unauthorized,
            StatusCode::FORBIDDEN => Self::Forbidden,
            StatusCode::NOT_FOUND => Self::NotFound,
            _ if message.contains("conversion webhook") => Self::ConversionFails,
            _ if message.contains("convert CR from an invalid group/version") => Self::StoredInRemovedVersion,
            _ if UNTRACKED.iter().any(|start| message.starts_with(start)) => Self::Untracked,
            StatusCode::GONE => Self::ListExpired(text(&answer["metadata"]["continue"]).to_owned()),
            StatusCode::CONFLICT => {
                Self::Conflict(items(&answer["details"]["causes"]).iter().filter_map(Owner::of).collect())
            }
            StatusCode::UNPROCESSABLE_ENTITY => Self::Invalid,
            StatusCode::TOO_MANY_REQUESTS => Self::Throttled,
            StatusCode::SERVICE_UNAVAILABLE => Self::Busy,
            _ => Self::Failed(status.as_u16()),
        }
    }
}

/// A field manager, as a conflict names it.
#[derive(Clone, Debug, PartialEq)]
pub struct Owner {
    pub manager: String,
    /// What it updated through. A conflict with an apply names no version.
    pub api_version: Option<String>,
}

impl Owner {
    fn of(cause: &Value) -> Option<Self> {
        let named = text(&cause["message"]).strip_prefix("conflict with ")?;
        let mut strings = serde_json::Deserializer::from_str(named).into_iter::<String>();
        let manager = strings.next()?.ok()?;
        let using = named.get(strings.byte_offset()..)?.split_once(" using ");
        Some(Self { manager, api_version: using.and_then(|(_, rest)| rest.split(' ').next()).map(str::to_owned) })
    }
}

/// The admission webhook or policy that a message blames, without its own words.
fn refuser(message: &str) -> Option<String> {
    let webhook = message.strip_prefix("admission webhook \"").and_then(|rest| rest.split_once('"'));
    let policy = || message.split_once("ValidatingAdmissionPolicy '")?.1.split_once('\'');
    match webhook {
        Some((name, _)) => Some(format!("the admission webhook {}", quoted(name))),
        None => policy().map(|(name, _)| format!("the admission policy {}", quoted(name))),
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        Self::Unreachable(root_cause(&error))
    }
}

impl From<serde_json::Error> for Error {
    fn from(_: serde_json::Error) -> Self {
        Self::Unreadable
    }
}

/// The outer layers only name the libraries that an error came through.
pub(super) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let is_cut_off =
        error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::UnexpectedEof);
    // The library quotes what an `auth-provider`'s command printed, which holds credentials.
    if let Some(AuthError::AuthExecRun { out, .. }) = error.downcast_ref() {
        return format!("the command of the auth-provider failed ({})", out.status);
    }
    match error.source() {
        _ if is_cut_off => "the connection was closed unexpectedly".to_owned(),
        Some(source) => root_cause(source),
        None => error.to_string(),
    }
}

/// Reads "not found" as an answer.
pub(super) fn if_found<T>(outcome: Result<T, Error>) -> Result<Option<T>, Error> {
    match outcome {
        Err(Error::NotFound) => Ok(None),
        outcome => outcome.map(Some),
    }
}
