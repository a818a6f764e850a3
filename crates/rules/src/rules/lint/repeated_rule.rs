//! A CRD that lists one CEL rule twice on a node. That list is keyed by `rule`, so server-side apply refuses it.

use std::collections::HashSet;

use crdgate_common::budget;
use crdgate_model::crd::Crd;
use crdgate_model::finding::{Finding, Findings};
use crdgate_model::merge::Structure;
use crdgate_model::schema::extension::VALIDATIONS;
use crdgate_model::schema::walk::{Node, Role};

use crate::rules::Context;
use crate::rules::object::REFUSED_BY_APPLY;

pub fn check(context: &Context<'_>) -> Vec<Finding> {
    let (mut findings, applier) = (Vec::new(), &context.steps.applier);
    for crd in &context.crds {
        let mut found = repeats(crd, context);
        if found.is_empty() {
            continue;
        }
        let installed = context.steps.installed(crd.document);
        let step = context.steps.step(crd.document, installed, Structure::Object { is_root: true });
        if step.method.is_server_side {
            found.iter_mut().for_each(|finding| finding.evidence.is_refused_as_applied = true);
        } else if applier.tool.is_some() || applier.is_helm() || applier.is_by_installer() {
            continue;
        } else if let Some(previous) = context.previous(crd) {
            let old: HashSet<_> = repeats(previous, context).into_iter().map(|old| (old.version, old.field)).collect();
            found.retain(|finding| !old.contains(&(finding.version.clone(), finding.field.clone())));
        }
        findings.extend(found.into_iter().map(|finding| crd.document.place(finding)));
    }
    findings
}

fn repeats(crd: &Crd<'_>, context: &Context<'_>) -> Vec<Finding> {
    let mut found = Findings::default();
    for (version, root) in crd.schemas(context.target) {
        visit(&root, &mut |finding| found.push(finding.version(version.name)));
    }
    found.into_vec()
}

fn visit(node: &Node<'_>, found: &mut dyn FnMut(Finding)) {
    if !node.schema.holds_rules || budget::spend(1).is_err() {
        return;
    }
    let (mut seen, rules) = (HashSet::new(), crdgate_common::json::items(&node.written[VALIDATIONS]));
    if let Some(index) = rules.iter().position(|entry| entry["rule"].as_str().is_some_and(|rule| !seen.insert(rule))) {
        let message = "this CEL rule is listed twice on one node, which server-side apply refuses";
        let finding = Finding::new(&REFUSED_BY_APPLY, node.path().key(VALIDATIONS).index(index).key("rule"), message);
        found(finding.field(node.field()).help("remove one of the two"));
    }
    // To server-side apply, what is below `items` or `additionalProperties` has no type, and so no keys.
    node.each_child(&mut |child| {
        if matches!(child.role, Role::Property(_)) {
            visit(child, found);
        }
    });
}
