//! The CRDs of a plan as they will be once they are applied. An operator or an injector often owns a part of the spec.

use std::borrow::Cow;

use crdgate_common::path::Path;
use crdgate_common::words::Values;
use crdgate_model::catalog::fingerprint::is_same_spec;
use crdgate_model::finding::Finding;
use crdgate_model::manifest::Document;
use crdgate_model::merge::Structure;
use crdgate_model::plan::{Certainty, Step, Steps, is_live};

use crate::rules::definition::decoding::UNKNOWN_FIELD;
use crate::rules::{apply, object};

pub(super) struct MergedCrd<'a> {
    step: Step<'a>,
    /// The manifest, with the spec that the API server is asked to store.
    pub document: Cow<'a, Document>,
    /// What the applier fails on, placed.
    pub findings: Vec<Finding>,
}

impl<'a> MergedCrd<'a> {
    pub fn new(manifest: &'a Document, steps: &Steps<'a>) -> Self {
        let is_reviewed = steps.applier.request.is_some();
        // Nothing stays of an old manifest, and the two API versions of a CRD have different fields.
        let is_merged = |old: &&Document| !is_reviewed && is_live(old) && old.api_version() == manifest.api_version();
        let step =
            steps.step(manifest, steps.installed(manifest).filter(is_merged), Structure::Object { is_root: true });
        let (mut document, mut findings) = (Cow::Borrowed(manifest), Vec::from_iter(apply::check_manifest(&step)));
        // With no record of who wrote what, the manifest is taken to be the whole spec.
        let is_recorded = step.certainty != Certainty::Unknown || !step.managers.is_empty();
        if let Some(live) = step.live.as_deref().filter(|_| is_recorded) {
            let (merged, problems) = match step.method.requests.last() {
                Some(request) => step.merge(request),
                None => (Cow::Borrowed(live), Vec::new()),
            };
            findings.extend(problems.iter().filter_map(|problem| apply::describe(problem, &step, &steps.applier)));
            if !is_same_spec(&merged, &manifest.value) {
                let copy = document.to_mut();
                copy.value.as_object_mut().map(|fields| fields.insert("spec".to_owned(), merged["spec"].clone()));
                copy.most_bytes = usize::MAX;
            }
        }
        Self { findings: findings.into_iter().map(|finding| manifest.place(finding)).collect(), step, document }
    }

    /// Completes the placed `definition/` findings about it with what is known of the apply.
    pub fn explain(&self, findings: &mut [Finding], values: Values) {
        for finding in findings.iter_mut().filter(|finding| finding.is_error()) {
            finding.evidence.is_advisory |= finding.is(&UNKNOWN_FIELD) && self.step.drops_unknown_fields();
            if let Cow::Owned(merged) = &self.document {
                let path: Path = finding.path.steps().iter().skip(merged.path.steps().len()).cloned().collect();
                object::explain_nearest(finding, &path, &merged.value, &self.step, values);
            }
        }
    }
}
