//! Crossplane's CompositeResourceDefinitions, which are judged as the CRDs that they become.

use std::collections::{HashMap, HashSet};

use crdgate_model::crd::{Crd, is_crd};
use crdgate_model::finding::{Family, Finding};
use crdgate_model::manifest::Document;
use crdgate_rules::repository::crossplane::{adopt_added_fields, crds, is_definition, is_derived};

/// Adds the CRDs of each definition, but for those that are there already, as in a dump of a cluster.
pub fn add_crds(documents: &mut Vec<Document>) {
    let mut derived: Vec<Document> = documents.iter().filter(|it| is_definition(it)).flat_map(crds).collect();
    derived.retain(|crd| !documents.iter().any(|known| is_crd(known) && known.name() == crd.name()));
    documents.extend(derived);
}

/// A definition is itself checked as an object only where Crossplane's CRD for it is at hand.
pub fn prepare(new: &mut Vec<Document>, old: &mut Vec<Document>, has_cluster: bool) {
    if !new.iter().chain(&*old).any(is_derived) {
        return;
    }
    let real: HashSet<String> =
        old.iter().filter(|it| is_crd(it) && !is_derived(it)).map(|it| it.name().to_owned()).collect();
    old.retain(|it| !is_derived(it) || !real.contains(it.name()));
    let installed: HashMap<&str, &Document> =
        old.iter().filter(|it| is_crd(it) && !is_derived(it)).map(|it| (it.name(), it)).collect();
    for crd in new.iter_mut().filter(|it| is_derived(it)) {
        installed.get(crd.name()).inspect(|installed| adopt_added_fields(crd, installed));
    }
    let defines_them = |crd: Crd<'_>| crd.names.kind == "CompositeResourceDefinition";
    if !has_cluster && !new.iter().chain(&*old).filter_map(Crd::of).any(defines_them) {
        [new, old].into_iter().for_each(|side| side.retain(|it| !is_definition(it)));
    }
}

/// Crossplane writes a derived CRD, so how the manifests are applied has no bearing on it.
pub fn drop_apply_findings(findings: &mut Vec<Finding>, documents: &[Document]) {
    let derived: HashSet<&str> = documents.iter().filter(|it| is_derived(it)).map(Document::name).collect();
    findings
        .retain(|it| it.rule.family() != Family::Apply || !it.crd_name().is_some_and(|name| derived.contains(name)));
}
