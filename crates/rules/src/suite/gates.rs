//! openshift/api has a definition of a CRD for each feature set, and a suite names the feature gates that it needs.

use crdgate_common::json::{entries, items, text};
use crdgate_model::crd::Crd;
use crdgate_model::manifest::Document;

/// Where that repository keeps the CRDs, from a suite's folder.
pub const CRD_FOLDER: &str = "../../zz_generated.crd-manifests";
/// Where it keeps its FeatureGate objects, from its top.
pub const GATE_FOLDER: &str = "payload-manifests/featuregates";

const FEATURE_SET: &str = "release.openshift.io/feature-set";
const MAJOR_VERSION: &str = "release.openshift.io/major-version";
const PROFILE: &str = "include.release.openshift.io/";

/// Whether the CRD is built with `wanted`, in which a leading `-` asks for a gate to be off.
pub fn fit(wanted: &[&str], crd: &Crd<'_>, feature_gates: &[&Document]) -> Result<bool, String> {
    let own = &crd.document.value["metadata"]["annotations"];
    let profile = entries(own).find(|(key, value)| key.starts_with(PROFILE) && *value == "true");
    let sets: Vec<&str> = own[FEATURE_SET].as_str().unwrap_or("Default").split(',').collect();
    if sets.contains(&"CustomNoUpgrade") {
        return Ok(!wanted.iter().any(|gate| gate.starts_with('-')));
    }
    let Some((profile, _)) = profile.filter(|_| !wanted.is_empty()) else { return Ok(true) };
    let is_for_crd = |gates: &&Document| {
        let theirs = &gates.value["metadata"]["annotations"];
        let has_version = |version: &str| text(&theirs[MAJOR_VERSION]).split(',').any(|other| other == version);
        theirs.get(profile).is_some()
            && sets.contains(&text(&theirs[FEATURE_SET]))
            && own[MAJOR_VERSION].as_str().is_none_or(|versions| versions.split(',').any(has_version))
    };
    let gates = feature_gates.iter().copied().find(is_for_crd);
    let gates = gates.ok_or_else(|| format!("{GATE_FOLDER} has no feature gates for this {}", crd.name))?;
    let enabled = items(&gates.value["status"]["featureGates"][0]["enabled"]);
    let is_on = |name: &str| enabled.iter().any(|gate| gate["name"] == name);
    Ok(wanted.iter().all(|gate| gate.strip_prefix('-').map_or(is_on(gate), |name| !is_on(name))))
}
