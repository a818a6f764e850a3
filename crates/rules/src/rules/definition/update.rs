//! What the API server refuses only on an update, and what it ratchets.

use crdgate_common::json::items;
use crdgate_common::words::quoted;
use crdgate_model::crd::{CA_BUNDLE_CHECKED_SINCE, Crd};
use crdgate_model::finding::{Finding, Rule, StoredObjects};

use super::schema::{defaults, lists, must_be_structural, structural_rules, types};
use super::{Submission, conversion, legacy, versions};

pub static RULES: &[&Rule] = &[&IMMUTABLE_FIELD, &STORED_VERSION_REMOVED];

static IMMUTABLE_FIELD: Rule = Rule::error(
    "definition/immutable-field",
    "An update changes the scope or the kind",
    "Stored objects carry their kind, and their keys in etcd depend on the scope, so neither can change once the CRD \
     is served. Deleting the CRD to recreate it deletes every object; make a new CRD and move the objects to it.",
);
pub static STORED_VERSION_REMOVED: Rule = Rule::error(
    "definition/stored-version-removed",
    "An update removes a version that status.storedVersions still lists",
    "etcd may still hold objects in that version, so the API server refuses the update. Keep the version with \
     `served: false`, run `crdgate migrate` to rewrite every object and take the version out of \
     `status.storedVersions`, and only then remove it. If the old CRD has no status, crdgate assumes that the list \
     holds its storage version. A baseline can then accept the change, as for a version that was never released.",
);

pub(super) fn check(submission: Submission<'_>, previous: &Crd<'_>) -> Vec<Finding> {
    let crd = submission.crd;
    let mut found = Vec::new();
    let is_assumed = items(&previous.document.value["status"]["storedVersions"]).is_empty();
    for stored in previous.stored_versions().into_iter().filter(|stored| crd.version(stored).is_none()) {
        let message =
            format!("{stored} is removed, but status.storedVersions lists it, so etcd may hold objects in it");
        let mut finding = Finding::new(&STORED_VERSION_REMOVED, "spec.versions", message).version(stored).help(
            "keep it with `served: false` until every object is rewritten and it is taken out of status.storedVersions",
        );
        finding.evidence.stored_objects = if is_assumed { StoredObjects::Unknown } else { StoredObjects::NotAtRisk };
        found.push(finding);
    }
    found.extend(legacy::left_preserving(submission, previous));
    if !is_established(previous) {
        return found;
    }
    for (path, what, old, new) in [
        ("spec.scope", "scope", previous.scope, crd.scope),
        ("spec.names.kind", "kind", previous.names.kind, crd.names.kind),
    ] {
        if old != new && !old.is_empty() && !new.is_empty() {
            let finding = Finding::new(
                &IMMUTABLE_FIELD,
                path,
                format!("the {what} cannot change from {} to {}", quoted(old), quoted(new)),
            );
            found.push(finding.help(format!("keep `{what}: {old}`, or make a new CRD and move the objects to it")));
        }
    }
    if submission.target >= CA_BUNDLE_CHECKED_SINCE
        && let Some(bundle) = crd.invalid_ca_bundle()
        && previous.invalid_ca_bundle().is_none()
    {
        let finding = Finding::new(&conversion::CONVERSION_ADDRESS, bundle.path, "the caBundle holds no certificate");
        found.push(finding.help("write the CA's PEM file in base64, or leave the field out if something injects it"));
    }
    found
}

/// A CRD from a file, whose status the server never filled in, is taken to be served.
fn is_established(crd: &Crd<'_>) -> bool {
    let status = &crd.document.value["status"];
    items(&status["storedVersions"]).is_empty()
        || items(&status["conditions"])
            .iter()
            .any(|condition| condition["type"] == "Established" && condition["status"] == "True")
}

/// Some requirements are younger than some CRDs. The server drops each of them for a CRD that already fails it.
pub(super) fn drop_ratcheted(submission: Submission<'_>, previous: &Crd<'_>, mut faults: [&mut Vec<Finding>; 2]) {
    if faults.iter().all(|faults| faults.is_empty()) {
        return;
    }
    let crd = submission.crd;
    let old_faults = super::faults(Submission { crd: previous, previous: None, ..submission });
    let mut requirements: Vec<Vec<&Rule>> = vec![
        vec![&legacy::PRESERVE_UNKNOWN_FIELDS],
        vec![&types::UNKNOWN_TYPE],
        vec![&defaults::UNKNOWN_FIELD_IN_DEFAULT],
        vec![&defaults::DEFAULT_IN_V1BETA1],
        vec![&lists::SET_ITEMS],
        vec![&lists::OPTIONAL_KEY],
        vec![&conversion::UNKNOWN_REVIEW_VERSIONS],
    ];
    if !crd.versions.iter().any(|version| version.schema.is_none() && versions::needs_schema_to_prune(crd, version)) {
        requirements.push(vec![&versions::MISSING_SCHEMA]);
    }
    if !must_be_structural(Submission { is_strict: false, ..submission }) {
        requirements.push(structural_rules().collect());
    }
    for rules in requirements
        .iter()
        .filter(|rules| old_faults.iter().flat_map(|faults| faults.iter()).any(|old| rules.contains(&&*old.rule)))
    {
        faults.iter_mut().for_each(|faults| faults.retain(|fault| !rules.contains(&&*fault.rule)));
    }
}
