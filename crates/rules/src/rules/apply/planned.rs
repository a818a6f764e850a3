//! The objects of a plan in the order in which they are applied, and what becomes of each.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashMap;
use std::rc::Rc;

use crdgate_model::catalog::Resource;
use crdgate_model::crd::is_crd;
use crdgate_model::manifest::{Document, Listing};
use crdgate_model::merge::Structure;
use crdgate_model::merge::managers::LAST_APPLIED;
use crdgate_model::plan::admission::filled;
use crdgate_model::plan::helm::hooks::{Stage, mentions};
use crdgate_model::plan::{Applier, Snapshot, Step, helm, is_live};
use serde_json::Value;

use crate::rules::Context;
use crate::rules::object::Definitions;

pub struct Planned<'a> {
    pub document: &'a Document,
    pub resource: Rc<Resource>,
    /// Empty for a kind that has none, and where it is not known.
    pub namespace: &'a str,
    /// The objects that one command applies share this number. A folder may hold alternatives.
    pub apply: usize,
    /// Its place among all that are planned.
    pub position: usize,
    pub stage: Stage,
    pub is_hook: bool,
    pub installed: Option<&'a Document>,
    /// `None` where the cluster could not be asked. Without a cluster, what is not installed is taken to be new.
    pub exists: Option<bool>,
    outcome: OnceCell<Outcome<'a>>,
}

pub struct Outcome<'a> {
    pub step: Step<'a>,
    /// What the tool asks to store. There are alternatives after the first where an input is missing.
    pub requested: Vec<Value>,
    /// The same with their defaults.
    pub objects: Vec<Value>,
    pub old: Option<Cow<'a, Value>>,
    pub is_sent: bool,
    pub is_changed: bool,
}

impl<'a> Planned<'a> {
    /// Leaves out what is not applied now, and what is of a kind that is not served.
    pub fn all(context: &'a Context<'a>, snapshot: &Snapshot, is_install: Option<bool>) -> Vec<Self> {
        let (steps, applier) = (context.steps, &*context.steps.applier);
        let mut resources = HashMap::new();
        let mut ranked = Vec::new();
        for (index, document) in context.submitted.documents.iter().enumerate() {
            let located = resources.entry((document.api_version(), document.kind()));
            let Some((resource, is_served)) = located.or_insert_with(|| locate(document, context)).clone() else {
                continue;
            };
            let Some(rank) = applier.rank(document, is_install) else { continue };
            if helm::is_in_crds_folder(document, applier) {
                continue;
            }
            let (installed, is_hook) = (steps.installed(document), applier.is_hook(&document.value));
            let exists = match installed {
                Some(_) => Some(true),
                None if is_hook || !is_served || !snapshot.has_cluster() => Some(false),
                None if is_crd(document) => Some(context.catalog.crd(document.name()).is_some()),
                None if snapshot.absent.contains(&index) || is_install == Some(true) => Some(false),
                None => None,
            };
            let namespace = namespace_of(document, &resource, context);
            let (apply, stage, outcome) = (apply_of(document, context), rank.stage, OnceCell::new());
            let planned =
                Self { document, resource, namespace, apply, position: 0, stage, is_hook, installed, exists, outcome };
            ranked.push(((apply, rank), planned));
        }
        ranked.sort_by_key(|(key, _)| *key);
        ranked.into_iter().enumerate().map(|(position, (_, planned))| Self { position, ..planned }).collect()
    }

    pub fn kind(&self) -> (&str, &str) {
        (&self.resource.group, &self.resource.kind)
    }

    /// False where a kustomization or a variable changes it in a way that is not known.
    pub fn is_as_written(&self, applier: &Applier) -> bool {
        let may_substitute = !(applier.is_helm() || applier.is_kubectl());
        self.document.usage.as_ref().is_none_or(|usage| {
            let has_variable = usage.has_variables && may_substitute && mentions(&self.document.value, &["${"]);
            !(usage.is_inexact || has_variable)
        })
    }

    /// It takes a merge, so it is worked out only for the objects that a rule asks about.
    pub fn outcome(&self, context: &'a Context<'a>, definitions: &Definitions<'a>) -> &Outcome<'a> {
        self.outcome.get_or_init(|| {
            let structure = definitions.structure(self.document);
            let step = context.steps.step(self.document, self.installed, structure);
            let requests = step.method.requests.last().into_iter().chain(&step.method.alternatives);
            let requested: Vec<Value> = requests.map(|request| step.merge(request).0.into_owned()).collect();
            let objects = requested.iter().map(|object| self.completed(object, structure, &step)).collect();
            let old = self.installed.filter(|_| step.live.is_some()).map(|installed| match is_live(installed) {
                true => Cow::Borrowed(&installed.value),
                false => Cow::Owned(self.completed(&installed.value, structure, &step)),
            });
            // What an old manifest had already is no fault of this change.
            let is_news = self.installed.is_none_or(|installed| installed.value != self.document.value);
            let is_sent = is_news && requested.first().is_some_and(|object| step.is_sent(object));
            let is_changed = is_news && requested.first().is_some_and(|object| step.changes(object));
            Outcome { step, requested, objects, old, is_sent, is_changed }
        })
    }

    fn completed(&self, object: &Value, structure: Structure<'_>, step: &Step<'_>) -> Value {
        let mut object = structure.stored(object);
        filled::defaults(&mut object, &self.resource, self.namespace);
        if step.copies_manifest() {
            filled::annotation(&mut object, LAST_APPLIED);
        }
        object
    }
}

pub fn namespace_of<'a>(document: &'a Document, resource: &Resource, context: &Context<'a>) -> &'a str {
    match document.namespace() {
        _ if !resource.namespaced => "",
        "" => context.steps.applier.default_namespace().unwrap_or_default(),
        namespace => namespace,
    }
}

/// With whether it is served already.
fn locate(document: &Document, context: &Context<'_>) -> Option<(Rc<Resource>, bool)> {
    let ((group, version), kind) = (document.group_version(), document.kind());
    if let Some(resource) = context.catalog.locate(document) {
        return Some((Rc::new(Resource { version: version.to_owned(), ..resource }), true));
    }
    let crd = context.crds.iter().find(|crd| crd.group == group && crd.names.kind == kind)?;
    let [group, version, kind, plural] = [group, version, kind, crd.names.plural].map(str::to_owned);
    Some((
        Rc::new(Resource { group, version, kind, plural, short_names: Vec::new(), namespaced: crd.is_namespaced() }),
        false,
    ))
}

/// kubectl applies all the loose files of a folder, and a release is all of a chart.
fn apply_of(document: &Document, context: &Context<'_>) -> usize {
    let applier = &context.steps.applier;
    match applier.release.is_some() || (applier.is_kubectl() && document.listing() == Listing::Loose) {
        true => usize::MAX,
        false => document.bundles().first().copied().unwrap_or_default(),
    }
}
