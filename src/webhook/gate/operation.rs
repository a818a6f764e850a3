//! What a review asks to have judged.

use crdgate_common::path::Path;
use crdgate_model::catalog::Catalog;
use crdgate_model::crd;
use crdgate_model::manifest::{Cause, Document, Limit, Manifests, ReadError};
use crdgate_model::plan::{Applier, Plan, ReviewedRequest, Snapshot};
use crdgate_rules::helm;
use serde_json::Value;

use crate::webhook::review::{Request, Review};

/// The API server establishes a CRD through its status, and the storage version migrator records its progress there.
const KUBERNETES_ITSELF: [&str; 3] = [
    "system:apiserver",
    "system:kube-controller-manager",
    "system:serviceaccount:kube-system:storage-version-migrator-controller",
];

pub enum Operation {
    /// It is not crdgate's to judge.
    Other,
    /// A CRD or a List is created, or changed.
    Write(Objects),
    /// An update of a CRD that leaves its spec alone.
    SameSpec(Objects),
    Deletion(Document),
    /// The Secret of a Helm release that is about to be applied.
    Release(Value),
    /// The same Secret once Helm has applied the release, has failed to, or uninstalls it.
    EndedRelease(Value),
}

pub struct Objects {
    pub plan: Plan,
    pub snapshot: Snapshot,
    pub is_list: bool,
}

impl Operation {
    pub fn of(review: Review, catalog: Option<&Catalog>) -> (Request, Self) {
        let Review { request, object, old_object, most_bytes, is_too_deep } = review;
        let is_crd = request.kind == crd::KIND;
        let is_list = request.kind.ends_with("List") && object.get("items").is_some();
        let is_decoded = is_crd && is_encoded_by_server(&object);
        let objects = |object: Value, old_object: Value| {
            let applier = match is_list {
                true => Applier { likely_namespace: Some(request.namespace.clone()), ..Applier::default() },
                false => Applier {
                    request: Some(ReviewedRequest { is_from_helm: request.is_from_helm }),
                    ..Applier::default()
                },
            };
            let manifests = Manifests::of(Document::new(object).within(most_bytes).decoded(is_decoded));
            let installed = Manifests::from_value(old_object).documents;
            let snapshot = Snapshot { catalog: catalog.cloned(), ..Snapshot::of(installed) };
            Objects { plan: Plan { manifests, applier }, snapshot, is_list }
        };
        let operation = match request.operation {
            "DELETE" if is_crd => Self::Deletion(Document::new(old_object)),
            "UPDATE" if is_crd && object["spec"] == old_object["spec"] => match request.user.as_str() {
                user if KUBERNETES_ITSELF.contains(&user) => Self::Other,
                _ => Self::SameSpec(objects(object, old_object)),
            },
            "CREATE" | "UPDATE" if (is_crd || is_list) && is_too_deep => Self::Write(Objects::too_deep(is_list)),
            "CREATE" | "UPDATE" if is_crd || is_list => Self::Write(objects(object, old_object)),
            "CREATE" if request.kind == "Secret" && helm::is_pending(&object) => Self::Release(object),
            "UPDATE" if request.kind == "Secret" && helm::has_ended(&object) => Self::EndedRelease(object),
            _ => Self::Other,
        };
        (request, operation)
    }
}

/// A review that a person wrote has none of what the API server fills in before it calls a webhook.
fn is_encoded_by_server(crd: &Value) -> bool {
    let has = |pointer: &str| crd.pointer(pointer).is_some();
    has("/metadata/uid") || has("/metadata/managedFields") || (has("/status/acceptedNames") && has("/spec/conversion"))
}

impl Objects {
    fn too_deep(is_list: bool) -> Self {
        let error = ReadError { cause: Cause::PastLimit(Limit::Nesting), location: None, path: Path::default() };
        let plan = Plan::of(Manifests { errors: vec![error], ..Manifests::default() });
        Self { plan, snapshot: Snapshot::default(), is_list }
    }
}
