//! The one reading of a cluster for a plan, whichever way the plan came in.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use crdgate_model::catalog::{Catalog, table};
use crdgate_model::crd::{self, Crd, is_crd};
use crdgate_model::manifest::Document;
use crdgate_model::plan::{Plan, Snapshot, Steps, Unread, helm};
use serde_json::Value;

use super::{Cluster, Deadline, Error};

/// For whom a cluster is read, and how much of it.
#[derive(Clone, Copy, Default)]
pub struct Reader<'a> {
    /// The `userInfo` of a review. Only the objects that this user may get are read, and never a Secret.
    pub user: Option<&'a Value>,
    /// A flag has chosen the target, so the cluster's fields count only for its aggregated APIs.
    pub has_own_target: bool,
    /// The snapshot already holds all that is installed, as the old side of a `diff` does.
    pub has_all_objects: bool,
    /// Custom kinds look like those of aggregated APIs, and what the server publishes of them is not exact.
    pub lacks_crds: bool,
    pub deadline: Deadline,
}

impl Cluster {
    /// Adds to a snapshot what `plan` needs and the snapshot lacks. It fails only if the CRDs cannot be read.
    pub async fn gather(&self, plan: &Plan, snapshot: &mut Snapshot, reader: Reader<'_>) -> Result<(), Error> {
        let Some(catalog) = &snapshot.catalog else { return Ok(()) };
        // The scans of stored objects need the other half of the time.
        let halfway = reader.deadline.halfway();
        let manifests = wanted_objects(plan, &snapshot.objects, reader);
        let (crds, live, api_types, secrets) = tokio::join!(
            reader.deadline.bound(self.needed_crds(plan, &snapshot.objects, catalog, reader)),
            self.live_objects(plan, manifests, catalog, reader.user, halfway),
            self.api_types(served_versions(plan, catalog, reader), halfway),
            self.release_secrets(plan, reader),
        );
        snapshot.catalog.iter_mut().for_each(|catalog| catalog.api_types = Arc::new(api_types.clone()));
        snapshot.objects.extend(live.objects);
        snapshot.absent.extend(if reader.has_all_objects {
            (0..plan.manifests.documents.len()).collect()
        } else {
            live.absent
        });
        snapshot.unread.extend(live.unread);
        match secrets {
            Ok(secrets) => snapshot.objects.extend(secrets),
            Err(error) => snapshot.unread.push(Unread::Release { reason: error.to_string() }),
        }
        let (crds, hides_crds) = crds?;
        snapshot.objects.extend(crds);
        snapshot.hides_crds = hides_crds;
        Ok(())
    }

    /// Anyone who may create a Secret can make a release up. So its own CRDs are read only for a user who may change
    /// CRDs, and the flag says that they were hidden.
    async fn needed_crds(
        &self,
        plan: &Plan,
        given: &[Document],
        catalog: &Catalog,
        reader: Reader<'_>,
    ) -> Result<(Vec<Document>, bool), Error> {
        if reader.has_all_objects {
            return Ok((Vec::new(), false));
        }
        let hides_crds = match reader.user.filter(|_| plan.applier.pending.is_some()) {
            Some(user) => !self.allows(user, "patch", crd::GROUP, crd::RESOURCE, None).await?,
            None => false,
        };
        let mut names = plan.crds_at_hand(catalog);
        match hides_crds {
            true => Crd::all(&plan.manifests.documents).iter().for_each(|crd| _ = names.remove(crd.name)),
            false => names.extend(helm::dropped_crds(plan, catalog)),
        }
        Crd::all(given).iter().for_each(|crd| _ = names.remove(crd.name));
        Ok((self.crds(names).await?, hides_crds))
    }

    async fn release_secrets(&self, plan: &Plan, reader: Reader<'_>) -> Result<Vec<Document>, Error> {
        match plan.applier.release.as_deref().zip(plan.applier.default_namespace()).filter(|_| reader.user.is_none()) {
            Some((name, namespace)) => self.revisions(name, namespace).await,
            None => Ok(Vec::new()),
        }
    }
}

/// The positions of the manifests whose live objects are needed.
fn wanted_objects(plan: &Plan, given: &[Document], reader: Reader<'_>) -> Vec<usize> {
    let (manifests, applier) = (&plan.manifests.documents, &plan.applier);
    if reader.has_all_objects || helm::hooks::may_delete_first(manifests, applier) {
        return Vec::new();
    }
    let steps = Steps::new(manifests, Cow::Borrowed(applier), given, None);
    let is_wanted = |manifest| {
        let is_hidden = reader.user.is_some() && (Document::api_version(manifest), manifest.kind()) == ("v1", "Secret");
        !is_hidden && !is_crd(manifest) && !applier.is_hook(&manifest.value) && steps.installed(manifest).is_none()
    };
    manifests.iter().enumerate().filter(|(_, manifest)| is_wanted(manifest)).map(|(position, _)| position).collect()
}

/// The groups and versions of the plan's objects that the cluster serves without a CRD.
fn served_versions<'a>(plan: &'a Plan, catalog: &Catalog, reader: Reader<'_>) -> BTreeSet<(&'a str, &'a str)> {
    let objects = plan.manifests.documents.iter().filter(|document| !is_crd(document));
    let types: HashSet<_> = objects.map(|document| (document.group_version(), document.kind())).collect();
    let served =
        types.into_iter().filter(|((group, version), kind)| catalog.builtins.find(group, version, kind).is_some());
    served
        .map(|(version, _)| version)
        .filter(|(group, _)| if table::has_group(group) { !reader.has_own_target } else { !reader.lacks_crds })
        .collect()
}
