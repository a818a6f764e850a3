//! What the rules found, and what they still need to know.

use std::collections::HashSet;
use std::sync::Arc;

use super::leniency::{self, Leniency};
use crate::crd::Crd;
use crate::finding::Finding;
use crate::policy::{Decision, Occasion, Overridable, Policy};
use crate::rules::live::{Question, deletion, trim};
use crate::rules::stored::{Collection, Scan};
use crate::schema::Schema;

#[derive(Default)]
pub struct Judgement {
    pub findings: Vec<Finding>,
    /// The stored objects that bear on the verdict. A scan that is never ended leaves the schemas' verdict as it is.
    pub scans: Vec<Scan>,
    /// What only a cluster can answer.
    pub questions: Vec<Question>,
    /// The schemas that were read, so that the caller can put off freeing them.
    pub spent: Vec<Arc<Schema>>,
    pub(super) overridable: Vec<Overridable>,
    /// How many findings the scans hold.
    pub(super) scanned_findings: usize,
    leniencies: Vec<Leniency>,
}

impl Judgement {
    pub fn of(findings: Vec<Finding>) -> Self {
        Self { findings, ..Self::default() }
    }

    /// An update that leaves the spec alone, which always passes.
    pub fn of_status(old: &Crd<'_>, new: &Crd<'_>) -> Self {
        let questions = trim::question(old, new).into_iter().collect();
        Self { questions, leniencies: vec![Leniency::All], ..Self::default() }
    }

    pub fn of_deletion(crd: &Crd<'_>) -> Self {
        let mut judgement = Self::default();
        judgement.delete(crd);
        judgement
    }

    pub fn waits_for_facts(&self) -> bool {
        !(self.scans.is_empty() && self.questions.is_empty())
    }

    /// The objects that findings may come to name, once for each CRD.
    pub fn collections(&self) -> Vec<Collection> {
        let counted = self.questions.iter().filter_map(|question| question.objects.as_ref());
        let mut seen = HashSet::new();
        let all = self.scans.iter().map(|scan| &scan.objects).chain(counted);
        all.filter(|objects| seen.insert(objects.crd_name())).cloned().collect()
    }

    pub(super) fn delete(&mut self, crd: &Crd<'_>) {
        self.overridable.push(Overridable::new(crd, None, []));
        self.questions.extend(deletion::question(crd));
    }

    pub fn relent(&mut self, leniency: Leniency) {
        self.leniencies.push(leniency);
    }

    /// Adds what the scans and the answers show, and applies the policy.
    pub fn decide(self, policy: &Policy, occasion: &Occasion<'_>) -> Decision {
        let Self { mut findings, scans, questions, overridable, mut leniencies, .. } = self;
        // A release's CRDs share one deadline. Each gets one of its own when it is applied, and may pass then.
        if leniencies.iter().any(|leniency| matches!(leniency, Leniency::AllBut(_))) {
            leniencies.extend(
                scans.iter().filter_map(Scan::overdue_crd).map(|crd| Leniency::UnlessHarmed(Some(crd.clone()))),
            );
        }
        findings.extend(scans.into_iter().flat_map(|scan| scan.finish(!policy.denies_every_break)));
        findings.extend(questions.into_iter().filter_map(Question::finish));
        leniencies.extend(leniency::take_excuses(&mut findings));
        // Before, so that no override is asked for in vain; and after, as the policy may raise a severity.
        leniency::soften(&mut findings, &leniencies);
        let mut decision = policy.decide(findings, &overridable, occasion);
        leniency::soften(&mut decision.findings, &leniencies);
        let errors = decision.findings.iter().filter(|finding| finding.is_error());
        let denied: HashSet<&crate::finding::ObjectRef> = errors.filter_map(|error| error.object.as_ref()).collect();
        decision.offers.retain(|offer| denied.contains(&offer.object));
        decision
    }
}
