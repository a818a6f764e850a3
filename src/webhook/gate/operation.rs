//! What a review asks to have judged.

use serde_json::Value;

use crate::crd::{self, Crd};
use crate::helm;
use crate::manifest::{Cause, Document, Limit, Manifests, ReadError};
use crate::path::Path;
use crate::webhook::review::{Request, Review};
use crate::write::apply::{Applier, is_helm};

const API_SERVER: &str = "system:apiserver";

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
}

pub struct Objects {
    pub submitted: Manifests,
    pub installed: Vec<Document>,
    pub is_list: bool,
    pub applier: Applier,
}

impl Operation {
    pub fn of(review: Review) -> (Request, Self) {
        let Review { request, object, old_object, most_bytes, is_too_deep } = review;
        let is_crd = request.kind == crd::KIND;
        let is_list = request.kind.ends_with("List") && object.get("items").is_some();
        let is_decoded = is_crd && is_encoded_by_server(&object);
        let objects = |object: Value, old_object: Value| Objects {
            is_list,
            applier: Applier { is_helm: is_helm(&request.field_manager), method: None },
            submitted: Manifests::of(Document::new(object).within(most_bytes).decoded(is_decoded)),
            installed: Manifests::from_value(old_object).documents,
        };
        let operation = match request.operation {
            "DELETE" if is_crd => Self::Deletion(Document::new(old_object)),
            "UPDATE" if is_crd && object["spec"] == old_object["spec"] => match request.user.as_str() {
                API_SERVER => Self::Other,
                _ => Self::SameSpec(objects(object, old_object)),
            },
            "CREATE" | "UPDATE" if (is_crd || is_list) && is_too_deep => Self::Write(Objects::too_deep(is_list)),
            "CREATE" | "UPDATE" if is_crd || is_list => Self::Write(objects(object, old_object)),
            "CREATE" if request.kind == "Secret" && helm::is_pending(&object) => Self::Release(object),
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
        let submitted = Manifests { errors: vec![error], ..Manifests::default() };
        Self { submitted, installed: Vec::new(), is_list, applier: Applier::default() }
    }

    /// Adds CRDs from the cluster. What the review itself says is installed comes first.
    pub fn add_installed(&mut self, mut crds: Vec<Document>) {
        let known: Vec<&str> = Crd::all(&self.installed).iter().map(|crd| crd.name).collect();
        crds.retain(|crd| !known.contains(&crd.name()));
        self.installed.extend(crds);
    }
}
