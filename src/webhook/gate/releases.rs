//! Helm releases. Anyone who may create a Secret can send one, so they get less room than CRDs.
//!
//! A release holds its share of the memory while it waits for the cluster, and no turn on a worker.

use std::sync::Arc;
use std::time::Duration;

use crdgate_model::catalog::Catalog;
use crdgate_model::plan::Snapshot;
use crdgate_rules::engine::Evaluation;
use crdgate_rules::helm::{LARGEST_RELEASE, Revisions, Stored};
use crdgate_rules::rules::bundle::release;
use futures_util::FutureExt;
use serde_json::Value;
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};

use super::context::ReviewContext;
use super::gathering::Gathering;
use super::operation::{Objects, Operation};
use crate::cluster::ReleaseRecord;
use crate::webhook::intake::parsed_yaml_size;
use crate::webhook::refusal::Refusal;
use crate::webhook::workers::{Memory, Workers};

/// For what is read from the cluster, however small the release is.
const LEAST_BYTES: usize = 2 << 20;
/// A larger release is decoded again once there is memory for it, so that a queue holds only Secrets.
const MOST_WAITING_BYTES: usize = 256 << 10;

pub struct Releases {
    pub warns_only: bool,
    /// Their half of the memory.
    memory: Arc<Semaphore>,
    room: usize,
    /// The size of a release is not known before it is decoded.
    decoding: Mutex<()>,
}

/// A release's share of the memory.
pub struct Share {
    pub memory: Memory,
    _of_releases: OwnedSemaphorePermit,
}

/// Why a release cannot be read.
type Unreadable = String;

impl Releases {
    pub fn new(warns_only: bool, workers: &Workers) -> Self {
        let room = workers.memory_bytes() / 2;
        Self { warns_only, memory: Arc::new(Semaphore::new(room)), room, decoding: Mutex::new(()) }
    }

    /// Decodes a release, and gives what `read` makes of it.
    async fn read<T: Send + 'static>(
        &self,
        secret: Value,
        on: &Gathering<'_>,
        read: impl FnOnce(Stored, &ReviewContext) -> T + Send + 'static,
    ) -> Result<Result<(T, Share), Unreadable>, Refusal> {
        let (secret, room) = (Arc::new(secret), self.room);
        let decode = move |secret: &Value| {
            let mut stored = Stored::decode(secret).map_err(|error| error.to_string())?;
            if parsed_yaml_size(&stored.manifests) + parsed_yaml_size(&stored.crds_folder) > room {
                stored.crds_folder = String::new();
            }
            let size = parsed_yaml_size(&stored.manifests) + parsed_yaml_size(&stored.crds_folder);
            if size > room { Err("it has too many values for the memory limit".to_owned()) } else { Ok((size, stored)) }
        };
        let measure = move |secret: &Value| {
            let is_small = |stored: &Stored| stored.manifests.len() + stored.crds_folder.len() <= MOST_WAITING_BYTES;
            decode(secret).map(|(size, stored)| (size, Some(stored).filter(is_small)))
        };
        let wait = async {
            let measured = {
                let _turn = self.decoding.lock().await;
                on.workers
                    .run(&on.workers.reserve((room / 2).min(2 * LARGEST_RELEASE)).await?, &secret, measure)
                    .await?
            };
            // As much again for what is installed.
            let bytes = (2 * measured.as_ref().map_or(0, |(size, _)| *size)).max(LEAST_BYTES).min(room);
            let of_releases = Arc::clone(&self.memory).acquire_many_owned(bytes.try_into().unwrap_or(u32::MAX));
            let _of_releases = of_releases.await.map_err(|_| Refusal::Failed)?;
            Ok((measured, Share { memory: on.workers.reserve(bytes).await?, _of_releases }))
        };
        // A release that began later would only take time from the others, and not end.
        let outcome = on.reader.deadline.halfway().bound(wait.map(Ok)).await;
        let (stored, share) = match outcome.unwrap_or(Err(Refusal::PastDeadline(Duration::ZERO)))? {
            (Ok((_, stored)), share) => (stored, share),
            (Err(reason), _) => return Ok(Err(reason)),
        };
        let finish = move |context: &ReviewContext| {
            let stored = stored.map_or_else(|| decode(&secret).map(|(_, stored)| stored), Ok)?;
            Ok(read(stored, context))
        };
        Ok(on.workers.run_in_turn(&share.memory, on.context, finish).await?.map(|outcome| (outcome, share)))
    }

    /// A release that cannot be judged goes ahead with a warning, as each of its CRDs still gets a review of its own.
    pub async fn evaluate(
        &self,
        secret: Value,
        on: &Gathering<'_>,
        record: Option<&ReleaseRecord>,
    ) -> Result<(Evaluation, Option<Share>), Refusal> {
        let parse = |stored: Stored, context: &ReviewContext| {
            stored.into_plan(context.catalog().unwrap_or(&Catalog::of_version(context.target, &[])))
        };
        let (plan, share) = match self.read(secret, on, parse).await? {
            Ok(parsed) => parsed,
            Err(reason) => return Ok((not_judged(&reason), None)),
        };
        let mut snapshot = Snapshot { catalog: on.context.catalog().cloned(), ..Snapshot::default() };
        if let Some(((record, name), pending)) = record.zip(plan.applier.release.as_deref()).zip(plan.applier.pending) {
            let revisions = record.revisions(&on.request.namespace, name, on.reader.deadline.halfway()).await;
            let restore = move |_: &ReviewContext| revisions?.start_of(pending);
            snapshot.last_revision = on.workers.run_in_turn(&share.memory, on.context, restore).await?;
        }
        let (objects, unread) = on.gather(Objects { plan, snapshot, is_list: false }, &share.memory).await?;
        // Until the cluster has answered once, even its Kubernetes version is a guess.
        let warns_only = self.warns_only || on.context.catalog().is_some_and(|catalog| !catalog.builtins.is_live());
        let request = Arc::clone(on.request);
        let evaluate = move |context: &ReviewContext| {
            let mut evaluation = context.evaluate(&Operation::Write(objects), &request, &context.budget);
            evaluation
                .findings
                .extend(unread.map(|error| release::not_judged(&format!("its CRDs could not be read: {error}"))));
            if warns_only {
                evaluation.make_advisory();
            }
            evaluation
        };
        Ok((on.workers.run_in_turn(&share.memory, on.context, evaluate).await?, Some(share)))
    }

    /// Notes a revision that Helm has finished with, or forgets a release that is uninstalled.
    pub async fn remember(&self, secret: Value, on: &Gathering<'_>, record: &ReleaseRecord) -> Result<(), Refusal> {
        let name = crdgate_common::json::text(&secret["metadata"]["labels"]["name"]).to_owned();
        let ended = self.read(secret, on, |stored, _| stored.into_ended()).await?.ok().and_then(|(ended, _)| ended);
        let change = |before| Revisions::after(before, ended?);
        record.change_revisions(&on.request.namespace, &name, change, on.reader.deadline).await;
        Ok(())
    }
}

pub fn not_judged(reason: &str) -> Evaluation {
    Evaluation::of(vec![release::not_judged(reason)])
}
