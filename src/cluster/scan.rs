//! Feeding scans from a cluster.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use serde_json::Value;

use super::client::MOST_LISTS;
use super::objects::gap;
use super::{Cluster, Deadline, Error};
use crate::rules::stored::{Collection, Gap, Need, Origin, Scan};

/// The API server itself waits 30 seconds for a conversion webhook.
const LONGEST_PROBE: Duration = Duration::from_secs(10);

impl Cluster {
    /// Feeds the scans as far as the deadline allows, and returns how each list ended. With a `user`, objects are
    /// named only where that user may list them.
    pub async fn feed(
        &self,
        scans: &mut Vec<Scan>,
        user: Option<&Value>,
        deadline: Deadline,
    ) -> Vec<Result<(), Error>> {
        let feed = |scan: Scan| async move {
            let objects = scan.objects.clone();
            let ((mut scan, outcome), may_list) =
                tokio::join!(self.feed_one(scan, deadline), self.may_list(user, objects, deadline));
            scan.seen.hides_names = !may_list;
            (scan, outcome)
        };
        let outcomes: Vec<_>;
        (*scans, outcomes) = stream::iter(std::mem::take(scans)).map(feed).buffered(MOST_LISTS).unzip().await;
        outcomes.into_iter().flatten().collect()
    }

    async fn may_list(&self, user: Option<&Value>, objects: Option<Collection>, deadline: Deadline) -> bool {
        let Some((user, objects)) = user.zip(objects) else { return true };
        deadline.bound(self.allows(user, "list", &objects.group, &objects.plural, None)).await == Ok(true)
    }

    async fn feed_one(&self, mut scan: Scan, deadline: Deadline) -> (Scan, Option<Result<(), Error>>) {
        if let Some(service) = &scan.service {
            let exists = deadline.bound(self.has_service(service)).await;
            let help = "check that crdgate has the `get` permission on Services";
            scan.seen.service_exists = Some(exists.map_err(|error| Gap::new(error.to_string(), help)));
        }
        for objects in &scan.probes {
            let outcome = Deadline::after(LONGEST_PROBE).bound(self.count(objects)).await;
            scan.seen.failed_probes.extend(outcome.err().map(|error| gap(&error, objects, false)));
        }
        // Files may have shown it every object.
        let Some(objects) = scan.objects.clone().filter(|_| !scan.seen.is_complete()) else { return (scan, None) };
        scan.seen.objects = Default::default();
        let outcome;
        if scan.need == Need::Count {
            outcome = deadline.bound(self.count(&objects)).await.map(|all| scan.seen.objects = all);
        } else {
            (scan, outcome) = self.list(&objects, deadline, scan).await;
        }
        if let Some((written, _)) = scan.seen.oldest.as_ref().filter(|_| scan.need == Need::ObjectsAndHistory) {
            scan.seen.storage_of_oldest =
                deadline.bound(self.storage_version_at(&scan.crd, *written)).await.ok().flatten();
        }
        let has_begun = scan.seen.objects.count > 0;
        scan.seen.outcome =
            Some(outcome.as_ref().map(|()| Origin::Cluster).map_err(|error| gap(error, &objects, has_begun)));
        (scan, Some(outcome))
    }
}
