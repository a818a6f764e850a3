//! The one place where a review becomes a verdict: CPU work and questions to the cluster, in turn.

mod hearing;
mod releases;
mod subject;

use std::collections::HashSet;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use serde_json::Value;
use tokio::time::Instant;

use super::intake::Body;
use super::metrics::Metrics;
use super::refusal::Refusal;
use super::review::{Request, Review};
use super::watched::Watched;
use super::workers::{Memory, Workers, discard_later};
use crate::cluster::{Cluster, Deadline, Informer};
use crate::engine::{self, Judgement};
use crate::kube_version::KubeVersion;
use crate::policy::Policy;
use crate::rules::live;
use hearing::Hearing;
pub use hearing::{Answer, Hook};
use releases::Releases;
use subject::{Subject, Write};

/// How long a review waits for a watch that is starting anew.
const LONGEST_WAIT_FOR_WATCH: Duration = Duration::from_secs(2);

pub struct Gate {
    /// With none, the cluster's release or else the newest that is known.
    target: Option<KubeVersion>,
    policy: Watched<Policy>,
    informer: Option<Arc<Informer>>,
    releases: Releases,
    workers: Workers,
    metrics: Arc<Metrics>,
}

/// Who posted a review.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Caller {
    /// The API server, or anyone where no proof is asked for. Its `userInfo` is believed.
    Trusted,
    /// It learns nothing of the cluster, and leaves no Event.
    Anonymous,
}

/// How far a review gets before it needs the cluster. Most get to their end, in one turn on a worker.
enum Progress {
    Decided(Answer),
    Waiting(Request, Need),
}

enum Need {
    Facts(Judgement),
    InstalledCrds(Write),
    Release(Value),
}

impl Gate {
    pub fn new(
        target: Option<KubeVersion>,
        policy: Watched<Policy>,
        cluster: Option<Cluster>,
        helm_warns_only: bool,
        workers: Workers,
        metrics: Arc<Metrics>,
    ) -> Self {
        let informer = cluster.map(|cluster| Informer::start(cluster, target));
        Self { target, policy, informer, releases: Releases::new(helm_warns_only), workers, metrics }
    }

    /// Brings the metrics about the cluster up to date.
    pub fn measure(&self) {
        self.informer.iter().for_each(|informer| self.metrics.set_health(&informer.health()));
    }

    /// The answer is due at `end`. A panic fails only this review.
    pub async fn decide(&self, hook: Hook, caller: Caller, body: Body, end: Instant) -> Result<Answer, Refusal> {
        let outcome = AssertUnwindSafe(self.hear(hook, caller, body, end)).catch_unwind().await;
        let mut decision = outcome.unwrap_or(Err(Refusal::Failed))?;
        if let Some(cluster) = self.cluster() {
            decision.denials.drain(..).for_each(|denial| cluster.record(denial));
        }
        Ok(decision)
    }

    async fn hear(&self, hook: Hook, caller: Caller, body: Body, end: Instant) -> Result<Answer, Refusal> {
        // The last fifth of the time is kept for answering.
        let fifth = end.saturating_duration_since(Instant::now()) / 5;
        let deadline = Deadline(Some(end - fifth));
        let hearing = Arc::new(self.open(hook, caller, fifth.min(LONGEST_WAIT_FOR_WATCH)).await);
        let mut memory = self.workers.reserve(body.parsed_bytes()).await?;
        let progress = self.workers.run(&memory, &hearing, move |hearing| begin(hearing, body)).await??;
        let (request, need) = match progress {
            Progress::Decided(decision) => return Ok(decision),
            Progress::Waiting(request, need) => (request, need),
        };
        let mut judgement = match need {
            Need::Facts(judgement) => judgement,
            Need::InstalledCrds(write) => self.judge_list(&hearing, write, &memory, deadline).await?,
            Need::Release(secret) => {
                drop(memory);
                let (cluster, user) = (self.cluster(), &request.user_info);
                let judgement;
                (judgement, memory) =
                    self.releases.judge(secret, user, &hearing, &self.workers, cluster, deadline).await?;
                judgement
            }
        };
        let listable = self
            .inquire(self.cluster().filter(|_| caller == Caller::Trusted), &mut judgement, &request.user_info, deadline)
            .await;
        self.workers.run(&memory, &hearing, move |hearing| hearing.decide(request, judgement, &listable)).await
    }

    async fn open(&self, hook: Hook, caller: Caller, patience: Duration) -> Hearing {
        let view = match &self.informer {
            Some(informer) => Some(informer.view(patience).await),
            None => None,
        };
        let target = self.target.or(view.as_ref().map(|view| view.catalog.builtins.kube_version()));
        Hearing {
            hook,
            policy: self.policy.get(),
            target: target.unwrap_or(KubeVersion::CHECKED),
            view: view.filter(|_| caller == Caller::Trusted),
            budget: Default::default(),
        }
    }

    async fn judge_list(
        &self,
        hearing: &Arc<Hearing>,
        mut write: Write,
        memory: &Memory,
        deadline: Deadline,
    ) -> Result<Judgement, Refusal> {
        let mut unfetched = None;
        if let Some((cluster, catalog)) = self.cluster().zip(hearing.catalog()) {
            match deadline.bound(cluster.crds(engine::crds_at_hand(&write.submitted, catalog))).await {
                Ok(crds) => write.add_installed(crds),
                Err(error) => unfetched = Some(live::catalog_stale(&error.to_string())),
            }
        }
        let mut judgement = self.workers.run(memory, hearing, |hearing| hearing.judge(&Subject::Write(write))).await?;
        let is_said = hearing.view.as_ref().is_some_and(|view| view.staleness.is_some());
        judgement.findings.extend(unfetched.filter(|_| !is_said));
        Ok(judgement)
    }

    /// Fetches the facts, and returns the CRDs whose objects the requester may list.
    async fn inquire(
        &self,
        cluster: Option<&Cluster>,
        judgement: &mut Judgement,
        user: &Value,
        deadline: Deadline,
    ) -> HashSet<String> {
        let Some(cluster) = cluster else { return HashSet::new() };
        let collections = judgement.collections();
        let (outcomes, listable) =
            tokio::join!(cluster.inquire(judgement, deadline), cluster.listable(user, collections, deadline));
        outcomes.iter().for_each(|outcome| self.metrics.count_scan(outcome));
        listable
    }

    fn cluster(&self) -> Option<&Cluster> {
        self.informer.as_ref().map(|informer| &informer.cluster)
    }
}

fn begin(hearing: &Hearing, body: Body) -> Result<Progress, Refusal> {
    let review = Review::parse(body.bytes())?;
    drop(body);
    let (request, subject) = Subject::of(review);
    let (is_thorough, has_cluster) = (hearing.hook == Hook::Validate, hearing.view.is_some());
    let need = match subject {
        Subject::Release(secret) if is_thorough => Need::Release(secret),
        Subject::Write(write) if is_thorough && has_cluster && write.is_list => Need::InstalledCrds(write),
        subject => {
            let mut judgement = hearing.judge(&subject);
            discard_later((subject, std::mem::take(&mut judgement.spent)));
            if !(has_cluster && judgement.waits_for_facts()) {
                return Ok(Progress::Decided(hearing.decide(request, judgement, &HashSet::new())));
            }
            Need::Facts(judgement)
        }
    };
    Ok(Progress::Waiting(request, need))
}
