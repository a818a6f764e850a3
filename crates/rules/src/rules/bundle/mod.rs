//! `bundle/`: Lists and sets of manifests, and whether the target serves each kind in them.

mod builtin;
mod custom;
mod duplicate;
pub mod release;
mod shape;
#[cfg(test)]
mod tests;

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::fmt;

use crdgate_common::bounded::MOST_IN_ALL;
use crdgate_common::words::shortened;
use crdgate_model::catalog::{Catalog, CrdRecord, Standing, api_version, table};
use crdgate_model::finding::{Finding, Rule, Severity};
use crdgate_model::manifest::Document;
use crdgate_model::plan::{Tool, helm, is_live};

use super::Context;
use custom::CustomKinds;

pub static RULES: &[&[&Rule]] = &[builtin::RULES, custom::RULES, shape::RULES, duplicate::RULES, release::RULES];

pub fn check(context: &Context<'_>) -> Vec<Finding> {
    let catalog = &context.catalog;
    let records: Vec<CrdRecord> = context.main_crds_last().into_iter().map(CrdRecord::of).collect();
    let kinds = Kinds {
        catalog,
        custom: CustomKinds::of(catalog, &records),
        is_pending: context.steps.applier.pending.is_some(),
    };
    let types = LazyCell::new(|| context.submitted.documents.iter().map(Type::of).collect::<HashSet<_>>());

    let lists = context.submitted.lists.iter();
    let mut findings: Vec<Finding> =
        lists.filter_map(|list| Some(list.place(kinds.judge_list(list, &types)?))).collect();
    findings.extend(kinds.judge_objects(context));
    // Helm applies such copies without an error.
    let is_pending = kinds.is_pending;
    findings.extend(duplicate::check(context, &kinds).into_iter().map(|finding| finding.advisory_if(is_pending)));
    findings
}

/// An object's `apiVersion` and `kind`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Type<'a> {
    group: &'a str,
    version: &'a str,
    kind: &'a str,
}

impl<'a> Type<'a> {
    fn of(document: &'a Document) -> Self {
        let (group, version) = document.group_version();
        Self { group, version, kind: document.kind() }
    }
}

/// The kinds that are served now, and those that the submitted CRDs bring.
struct Kinds<'a> {
    catalog: &'a Catalog,
    custom: CustomKinds<'a>,
    /// Helm has looked up the kind of each template before it stores a release. So at the Helm gate, a custom kind
    /// that seems not to be served may only mean that the catalog is a moment behind.
    is_pending: bool,
}

impl Kinds<'_> {
    fn judge_objects(&self, context: &Context<'_>) -> Vec<Finding> {
        let (documents, installed) = (&context.submitted.documents, context.installed_documents);
        let bundled = context.crds_by_bundle();
        let is_with_its_crd = |document: &Document| {
            let Type { group, kind, .. } = Type::of(document);
            document.bundles().iter().any(|bundle| bundled.contains_key(&(*bundle, group, kind)))
        };
        let applier = &context.steps.applier;
        // Flux and Argo CD apply CRDs first, as Helm does those in `crds/`. Helm looks up a hook when it runs it.
        let waits_for_crd = |document: &Document| {
            let Type { group, kind, .. } = Type::of(document);
            let mut own = context.crds.iter().filter(|crd| crd.group == group && crd.names.kind == kind);
            matches!(applier.tool, Some(Tool::Flux | Tool::ArgoCd))
                || (applier.is_helm() && helm::is_hook(&document.value))
                || (applier.release.is_some() && own.any(|crd| helm::is_in_crds_folder(crd.document, applier)))
        };
        let is_sure_to_look_up =
            self.catalog.builtins.is_live() && !self.is_pending && (applier.is_kubectl() || applier.release.is_some());
        let identity = |document| (Type::of(document), Document::namespace(document), Document::name(document));
        // A cluster serves an object at every version, so only an old manifest shows which one was in use.
        let installed: HashSet<_> = installed.iter().filter(|old| !is_live(old)).map(identity).collect();
        let mut verdicts: HashMap<Type<'_>, Option<Finding>> = HashMap::new();
        let mut findings = Vec::new();
        for document in documents {
            if findings.len() > MOST_IN_ALL {
                break;
            }
            if let Some(finding) = shape::missing_type(document, &self.catalog.builtins) {
                findings.push(document.place(finding));
                continue;
            }
            let verdict = verdicts.entry(Type::of(document)).or_insert_with_key(|asked| self.judge_type(*asked));
            let finding = match verdict {
                // A request for a kind that is not served fails, however long the manifest has been that way.
                Some(finding) if finding.is_error() => Some(finding.clone()),
                // What is said of a CRD is said at its first object only.
                Some(finding) if finding.evidence.is_unchecked => verdict.take(),
                None => None,
                _ if installed.contains(&identity(document)) => None,
                Some(finding) if custom::is_about_the_crd(finding) && waits_for_crd(document) => None,
                Some(finding) if custom::is_about_the_crd(finding) => {
                    let severity = if is_sure_to_look_up { Severity::Error } else { Severity::Warning };
                    verdict.take_if(|_| is_with_its_crd(document)).map(|finding| finding.severity(severity))
                }
                _ => verdict.clone(),
            };
            let unnamed = shape::missing_name(document, &self.catalog.builtins);
            findings.extend(finding.into_iter().chain(unnamed).map(|finding| document.place(finding)));
        }
        findings
    }

    /// kubectl looks up a List's own type too. A fault that its items share is theirs to report.
    fn judge_list(&self, list: &Document, item_types: &HashSet<Type<'_>>) -> Option<Finding> {
        let builtins = &self.catalog.builtins;
        shape::nested_list(list).or_else(|| shape::missing_type(list, builtins)).or_else(|| {
            let asked = Type { kind: list.kind().strip_suffix("List")?, ..Type::of(list) };
            match asked.kind {
                "" if self.custom.has_group(asked.group) => None,
                "" => builtin::plain_list(asked, builtins),
                _ if item_types.contains(&asked) => None,
                _ => self.judge_type(asked).filter(Finding::is_error),
            }
        })
    }

    fn judge_type(&self, asked: Type<'_>) -> Option<Finding> {
        let builtins = &self.catalog.builtins;
        let standing = builtins.standing(asked.group, asked.version, asked.kind);
        if let Some(definition) = self.custom.get(asked)
            && !builtins.owns_group(asked.group)
        {
            return definition.judge(asked).map(|finding| finding.advisory_if(self.is_pending));
        }
        // The group of a CRD has a dot in it.
        let may_be_custom = asked.group.contains('.') && !table::has_group(asked.group);
        match standing {
            Standing::Unknown if may_be_custom => {
                Some(self.custom.no_crd(asked, builtins).advisory_if(self.is_pending))
            }
            _ => builtin::judge(asked, standing, builtins),
        }
    }

    /// True for a kind that is not known.
    fn is_namespaced(&self, asked: Type<'_>) -> bool {
        let builtin = || self.catalog.builtins.find(asked.group, asked.version, asked.kind);
        (self.custom.get(asked).map(|definition| definition.crd.namespaced))
            .or_else(|| builtin().map(|resource| resource.namespaced))
            .unwrap_or(true)
    }
}

/// Prints as `apps/v1 Deployment`, cut if it is long.
impl fmt::Display for Type<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let api_version = api_version(self.group, self.version);
        write!(formatter, "{} {}", shortened(&api_version, 120), shortened(self.kind, 63))
    }
}
