//! What admission gives a PersistentVolumeClaim or an Ingress, and whether a claim may grow.

use crdgate_common::words::quoted;
use crdgate_model::finding::{Finding, Rule};
use crdgate_model::plan::Listed;
use crdgate_model::plan::admission::amount::Amount;
use crdgate_model::plan::admission::quota::storage_class;
use crdgate_model::plan::admission::{filled, limit_range};
use serde_json::Value;

use super::admission::Review;
use super::pod;
use super::state::{Found, Kind, Source};

pub const CLAIM: Kind<'static> = ("", "PersistentVolumeClaim");
const STORAGE_CLASS: Kind<'static> = ("storage.k8s.io", "StorageClass");

pub static RULES: &[&Rule] = &[&NOT_EXPANDABLE];

static NOT_EXPANDABLE: Rule = Rule::error(
    "apply/claim-not-expandable",
    "A claim grows, and its StorageClass does not allow that",
    "The API server lets a bound claim ask for more storage only if its StorageClass exists and has \
     `allowVolumeExpansion: true`.",
);

/// A new object that names no class, with the cluster's default one.
pub fn complete(review: &Review<'_, '_>) -> Option<Value> {
    let Review { state, planned, request, at } = *review;
    let (kind, field, annotation) = match planned.kind() {
        CLAIM => (STORAGE_CLASS, "storageClassName", "storageclass.kubernetes.io/is-default-class"),
        ("networking.k8s.io", "Ingress") => {
            (("networking.k8s.io", "IngressClass"), "ingressClassName", "ingressclass.kubernetes.io/is-default-class")
        }
        _ => return None,
    };
    if request.old.is_some() || !request.object["spec"][field].is_null() {
        return None;
    }
    let classes = state.list(kind, "", Listed::Mentioning(annotation.to_owned()), at).0.into_iter();
    let classes = classes.filter(|class| class.source != Source::Later).map(|class| class.value);
    let defaults = classes.filter(|class| class["metadata"]["annotations"][annotation] == "true");
    let newest = defaults.max_by_key(|class| class["metadata"]["creationTimestamp"].as_str().unwrap_or("now"))?;
    let mut object = request.object.clone();
    filled::default_class(&mut object, field, newest);
    Some(object)
}

pub fn check(review: &Review<'_, '_>) -> Option<Finding> {
    review
        .request
        .is(CLAIM.1)
        .then(|| pod::out_of_range(review, limit_range::check_claim).or_else(|| growth(review)))?
}

fn growth(review: &Review<'_, '_>) -> Option<Finding> {
    let size = |claim: &Value| Amount::of(&claim["spec"]["resources"]["requests"]["storage"]);
    // The validation of the claim itself refuses to resize one that is not bound.
    let old = review.request.old.filter(|old| !matches!(old["status"]["phase"].as_str(), Some("Pending" | "Lost")))?;
    let (before, after, name) = (size(old)?, size(review.request.object)?, storage_class(old));
    if after <= before {
        return None;
    }
    let fact = match review.state.get(STORAGE_CLASS, "", name, review.at) {
        // A manifest that names no class may have been given the default one.
        _ if name.is_empty() => old["status"]["phase"].is_string().then(|| "it has no StorageClass".to_owned())?,
        Found::Present(class) if class.value["allowVolumeExpansion"] != true => {
            format!("the StorageClass {} does not allow expansion", quoted(name))
        }
        Found::Absent => format!("the StorageClass {} does not exist", quoted(name)),
        _ => return None,
    };
    let message = format!("it grows from {before} to {after}, and {fact}");
    let help = format!("keep it at {before}, or have `allowVolumeExpansion: true` set in its StorageClass first");
    Some(Finding::new(&NOT_EXPANDABLE, "spec.resources.requests.storage", message).help(help))
}
