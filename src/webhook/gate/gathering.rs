//! Reading the cluster for a List or a release: the rules ask on a worker, and the cluster answers meanwhile on none.

use std::sync::Arc;

use super::context::ReviewContext;
use super::operation::Objects;
use crate::cluster::{self, Cluster, MOST_ROUNDS, Reader};
use crate::webhook::refusal::Refusal;
use crate::webhook::review::Request;
use crate::webhook::workers::{Memory, Workers};

/// What the steps of one review run on.
pub struct Gathering<'a> {
    pub request: &'a Arc<Request>,
    pub context: &'a Arc<ReviewContext>,
    pub workers: &'a Workers,
    pub cluster: Option<&'a Cluster>,
    pub reader: Reader<'a>,
}

impl Gathering<'_> {
    /// Comes with the error that kept the CRDs from being read.
    pub async fn gather(
        &self,
        mut objects: Objects,
        memory: &Memory,
    ) -> Result<(Objects, Option<cluster::Error>), Refusal> {
        let Some(cluster) = self.cluster else { return Ok((objects, None)) };
        let unread = cluster.gather(&objects.plan, &mut objects.snapshot, self.reader).await.err();
        objects.snapshot.hides_crds |= unread.is_some();
        // The scans of stored objects need the rest of the time.
        let reader = Reader { deadline: self.reader.deadline.halfway(), ..self.reader };
        for _ in 0..MOST_ROUNDS {
            let request = Arc::clone(self.request);
            let ask = move |context: &ReviewContext| (context.lookups(&objects, &request), objects);
            let lookups;
            (lookups, objects) = self.workers.run_in_turn(memory, self.context, ask).await?;
            if lookups.is_empty() {
                break;
            }
            objects.snapshot.answers.extend(cluster.answer(lookups, reader).await);
        }
        Ok((objects, unread))
    }
}
