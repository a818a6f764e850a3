//! Helm releases. Anyone who may create a Secret can send one, so they get less room than CRDs.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::Mutex;

use super::context::ReviewContext;
use crate::catalog::Catalog;
use crate::cluster::{Cluster, Deadline};
use crate::engine::Evaluation;
use crate::helm::{LARGEST_RELEASE, Live, Stored, not_judged};
use crate::webhook::intake::parsed_yaml_size;
use crate::webhook::refusal::Refusal;
use crate::webhook::review::Request;
use crate::webhook::workers::{Memory, Workers};

pub struct Releases {
    warns_only: bool,
    /// One at a time, so that a worker is always free for CRDs.
    turn: Mutex<()>,
}

impl Releases {
    pub fn new(warns_only: bool) -> Self {
        Self { warns_only, turn: Mutex::new(()) }
    }

    /// Comes with the memory that the evaluation takes. A release that cannot be judged goes ahead with a warning, as
    /// each of its CRDs still gets a review of its own.
    pub async fn evaluate(
        &self,
        secret: Value,
        request: &Arc<Request>,
        context: &Arc<ReviewContext>,
        workers: &Workers,
        cluster: Option<&Cluster>,
        deadline: Deadline,
    ) -> Result<(Evaluation, Memory), Refusal> {
        let _turn = self.turn.lock().await;
        let room = workers.memory_bytes() / 2;
        let memory = workers.reserve(room.min(2 * LARGEST_RELEASE)).await?;
        let decode = move |_: &ReviewContext| {
            Stored::decode(&secret).map(|stored| (parsed_yaml_size(&stored.manifests), stored))
        };
        let (size, stored) = match workers.run(&memory, context, decode).await? {
            Ok((size, _)) if size > room => {
                return Ok((not_judged("it has too many values for the memory limit"), memory));
            }
            Ok(decoded) => decoded,
            Err(error) => return Ok((not_judged(&error.to_string()), memory)),
        };
        drop(memory);
        // As much again for what is installed.
        let memory = workers.reserve(room.min(2 * size)).await?;
        let parse = |context: &ReviewContext| {
            let mut release = stored.parse();
            release.add_metadata(context.catalog().unwrap_or(&Catalog::of_version(context.target, &[])));
            release
        };
        let release = workers.run(&memory, context, parse).await?;
        let live = match cluster.zip(context.catalog()) {
            Some((cluster, catalog)) => {
                deadline.bound(Live::read(&release, &request.user_info, cluster, catalog)).await
            }
            None => Ok(Live::default()),
        };
        let live = match live {
            Ok(live) => live,
            Err(error) => return Ok((not_judged(&error.to_string()), memory)),
        };
        // Until the cluster has answered once, even its Kubernetes version is a guess.
        let warns_only = self.warns_only || context.catalog().is_some_and(|catalog| !catalog.builtins.is_live());
        let request = Arc::clone(request);
        let evaluate = move |context: &ReviewContext| {
            let evaluation = release.evaluate(
                live,
                context.catalog(),
                context.target,
                &context.policy,
                &request.requester(),
                &context.budget,
            );
            let mut evaluation = context.noting_staleness(evaluation);
            if warns_only {
                evaluation.make_advisory();
            }
            evaluation
        };
        Ok((workers.run(&memory, context, evaluate).await?, memory))
    }
}
