//! What each path answers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::header::{ALLOW, CONNECTION, CONTENT_TYPE, HeaderValue};
use hyper::{Method, Request, StatusCode, Uri, Version};
use tokio::sync::watch;
use tracing::info;

use super::Stage;
use super::gate::{Answer, Caller, Gate, Hook};
use super::intake::Intake;
use super::limits::{LONGEST_REVIEW, Limits, parse_duration};
use super::metrics::Metrics;
use super::refusal::Refusal;
use crate::report;
use crate::words::{printable, shortened};

const JSON: &str = "application/json";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const LONGEST_LOGGED: usize = 256;

type Response = hyper::Response<Full<Bytes>>;

/// What a connection may ask for, beside the probes.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Reviews,
    /// It came to the reviews' port without the client certificate that is required.
    Unauthenticated,
    Metrics,
}

enum Route {
    Review(Hook),
    Health,
    Readiness,
    Metrics,
}

pub struct Routes {
    gate: Gate,
    intake: Intake,
    pub metrics: Arc<Metrics>,
    stage: watch::Receiver<Stage>,
}

impl Routes {
    pub fn new(gate: Gate, limits: &Limits, metrics: Arc<Metrics>, stage: watch::Receiver<Stage>) -> Self {
        Self { gate, intake: Intake::new(*limits), metrics, stage }
    }

    pub async fn answer(&self, request: Request<Incoming>, access: Access) -> Response {
        let version = request.version();
        let mut response = self.route(request, access).await;
        // A client that is told with an answer never sends its next review down a closing connection.
        if !self.is_ready() && version < Version::HTTP_2 {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }

    fn is_ready(&self) -> bool {
        *self.stage.borrow() == Stage::Ready
    }

    async fn route(&self, request: Request<Incoming>, access: Access) -> Response {
        let route = match (request.uri().path(), access == Access::Metrics) {
            ("/validate", false) => Route::Review(Hook::Validate),
            ("/precheck", false) => Route::Review(Hook::Precheck),
            ("/metrics", true) => Route::Metrics,
            ("/healthz", _) => Route::Health,
            ("/readyz", _) => Route::Readiness,
            (_, false) => return text(StatusCode::NOT_FOUND, "try /validate, /precheck, /healthz or /readyz"),
            (_, true) => return text(StatusCode::NOT_FOUND, "try /metrics, /healthz or /readyz"),
        };
        match (route, request.method()) {
            (Route::Review(hook), &Method::POST) => {
                self.review(hook, request, access).await.unwrap_or_else(|refusal| {
                    refusal.record(&self.metrics);
                    text(refusal.status(), &refusal.to_string())
                })
            }
            (Route::Review(_), _) => wrong_method("POST"),
            (_, method) if method != Method::GET && method != Method::HEAD => wrong_method("GET, HEAD"),
            (Route::Readiness, _) if !self.is_ready() => text(StatusCode::SERVICE_UNAVAILABLE, "shutting down"),
            (Route::Health | Route::Readiness, _) => text(StatusCode::OK, "ok"),
            (Route::Metrics, _) => {
                self.gate.measure();
                respond(StatusCode::OK, OPEN_METRICS, self.metrics.encode())
            }
        }
    }

    async fn review(&self, hook: Hook, request: Request<Incoming>, access: Access) -> Result<Response, Refusal> {
        if access != Access::Reviews {
            return Err(Refusal::Unauthenticated);
        }
        let (start, timeout) = (Instant::now(), timeout(request.uri()));
        let decide = async {
            self.gate.decide(hook, Caller::Trusted, self.intake.read(request).await?, (start + timeout).into()).await
        };
        let decision = tokio::time::timeout(timeout, decide).await.unwrap_or(Err(Refusal::PastDeadline(timeout)))?;
        let answer = decision.request.answer(&decision.response)?;
        self.metrics.count_review(hook.name(), decision.request.operation, decision.response.allowed, start.elapsed());
        for (rule, severity) in &decision.rules {
            self.metrics.count_finding(hook.name(), rule, *severity);
        }
        log(hook, &decision, start.elapsed());
        Ok(respond(StatusCode::OK, JSON, answer))
    }
}

/// The API server says how long it will wait: `/validate?timeout=10s`.
fn timeout(uri: &Uri) -> Duration {
    let stated = uri.query().and_then(|query| query.split('&').find_map(|pair| pair.strip_prefix("timeout=")));
    stated.and_then(|text| parse_duration(text).ok()).map_or(LONGEST_REVIEW, |stated| stated.min(LONGEST_REVIEW))
}

fn log(hook: Hook, Answer { request, response, .. }: &Answer, elapsed: Duration) {
    let clean = |text: &str| printable(&shortened(text, LONGEST_LOGGED)).into_owned();
    info!(
        decision = report::decision(response.allowed),
        hook = hook.name(),
        operation = request.operation,
        kind = clean(&request.kind),
        name = clean(&request.name),
        user = clean(&request.user),
        dry_run = request.dry_run,
        errors = response.audit_annotations.get("errors"),
        warnings = response.audit_annotations.get("warnings"),
        waivers = response.audit_annotations.get("waivers"),
        uid = clean(&request.uid),
        seconds = elapsed.as_secs_f64(),
        "reviewed"
    );
}

fn wrong_method(allowed: &'static str) -> Response {
    let mut response = text(StatusCode::METHOD_NOT_ALLOWED, &format!("this path takes {allowed}"));
    response.headers_mut().insert(ALLOW, HeaderValue::from_static(allowed));
    response
}

fn text(status: StatusCode, line: &str) -> Response {
    respond(status, "text/plain; charset=utf-8", format!("{}\n", printable(line)))
}

fn respond(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
