//! Faults that the rest of a repository casts doubt on, so that they only warn.

use std::collections::{HashMap, HashSet};

use crdgate_common::path::Step;
use crdgate_model::crd::Crd;
use crdgate_model::finding::Finding;
use crdgate_model::manifest::{Document, Listing};
use crdgate_model::plan::Plan;
use crdgate_rules::repository::is_sync;
use crdgate_rules::rules::object::{IMMUTABLE_FIELD, UNKNOWN_FIELD};
use serde_json::Value;

use super::old_faults::is_from_files;

/// A catalogue knows one release of an operator. If objects that are applied already have a field, the installed one
/// is likely to be another.
pub fn fields_in_use<'a>(
    findings: &mut [Finding],
    (new, old): (&[Document], &[Document]),
    from_catalogue: impl Iterator<Item = Crd<'a>>,
) {
    let kinds: HashSet<_> = from_catalogue.map(|crd| (crd.group, crd.names.kind)).collect();
    let is_catalogued = |it: &&Document| kinds.contains(&(it.group_version().0, it.kind()));
    let old: Vec<_> = old.iter().filter(is_catalogued).filter(|it| is_from_files(it)).collect();
    let new: HashMap<_, _> = new.iter().filter(is_catalogued).map(|it| (it.reference(), it)).collect();
    for finding in findings.iter_mut().filter(|it| it.is(&UNKNOWN_FIELD)) {
        let Some(object) = new.get(&finding.object) else { continue };
        let mut of_kind =
            old.iter().filter(|it| (it.api_version(), it.kind()) == (object.api_version(), object.kind()));
        if of_kind.any(|it| has_field(&it.value, finding.path.steps())) {
            finding.message +=
                ", but objects that are applied already have it, so the catalogue may be of another release";
            finding.evidence.is_advisory = true;
        }
    }
}

/// Any item of a list counts.
fn has_field(value: &Value, path: &[Step]) -> bool {
    match path {
        [] => true,
        [Step::Key(key), rest @ ..] => value.get(key).is_some_and(|it| has_field(it, rest)),
        [Step::Index(_), rest @ ..] => value.as_array().into_iter().flatten().any(|it| has_field(it, rest)),
    }
}

/// Where Flux or Argo CD applies a repository, a Job that they leave alone is run once, by hand or at bootstrap.
pub fn jobs_outside_syncs(findings: &mut [Finding], plan: &Plan) {
    let documents = &plan.manifests.documents;
    if plan.applier.tool.is_some() || !documents.iter().any(|it| is_sync(it.group_version().0, it.kind())) {
        return;
    }
    let is_outside = |it: &&Document| {
        it.usage.as_ref().is_some_and(|usage| usage.listing != Listing::Listed && usage.builds.is_empty())
    };
    let jobs = documents.iter().filter(|it| (it.api_version(), it.kind()) == ("batch/v1", "Job"));
    let jobs: HashSet<_> = jobs.filter(is_outside).map(Document::reference).collect();
    for finding in findings.iter_mut().filter(|it| it.is(&IMMUTABLE_FIELD) && jobs.contains(&it.object)) {
        finding.message += ", but no Kustomization or Application is known to apply this Job";
        finding.evidence.is_advisory = true;
    }
}
