//! A CRD's versions, against each other and against those that are installed.

use std::collections::HashSet;

use super::Judgement;
use crate::crd::Crd;
use crate::kube_version::KubeVersion;
use crate::policy::Overridable;
use crate::rules::live::undo;
use crate::rules::stored::{self, AtRisk, Risk};
use crate::rules::upgrade::Upgrade;
use crate::rules::{self, Context};

impl Judgement {
    /// `unsound` names the versions whose schemas the API server would refuse, which have no meaning to compare.
    pub(super) fn judge_versions(&mut self, context: &Context<'_>, crd: &Crd<'_>, unsound: &HashSet<String>) {
        let (previous, target) = (context.previous(crd), context.target);
        let lossy =
            if unsound.is_empty() { rules::versions::conversion::check(crd, previous, target) } else { Vec::new() };
        let Some(previous) = previous else {
            return self.findings.extend(lossy.into_iter().map(|finding| crd.document.place(finding)));
        };
        let mut risks = rules::versions::check(previous, crd);
        risks.extend(lossy.into_iter().map(Risk::to_clients));
        for new in crd.served_versions().filter(|version| !unsound.contains(version.name)) {
            if let Some(old) = previous.version(new.name).filter(|old| old.served) {
                risks.extend(rules::upgrade::check(Upgrade { crd, old, new, target, budget: context.budget }));
            }
        }
        if !risks.is_empty() {
            self.findings.extend(undo::rollback(previous, crd, &context.catalog));
            self.questions.extend(undo::repair_question(previous, crd));
        }
        self.weigh(previous, Some(crd), risks, target);
    }

    /// Hands the risks to the scans that can settle them. `new` is `None` for a CRD that is removed.
    pub(super) fn weigh(&mut self, old: &Crd<'_>, new: Option<&Crd<'_>>, risks: Vec<Risk>, target: KubeVersion) {
        self.scanned_findings += risks.iter().filter(|risk| !matches!(risk.at_risk, AtRisk::Clients)).count();
        self.overridable.push(Overridable::new(old, new, risks.iter().map(|risk| &risk.finding)));
        let place = |risk: Risk| Risk { finding: new.unwrap_or(old).document.place(risk.finding), ..risk };
        let (settled, mut scans) = stored::plan(old, new, risks.into_iter().map(place).collect(), target);
        scans.iter_mut().for_each(|scan| scan.repair = new.and_then(|new| undo::repair(old, new)));
        self.findings.extend(settled);
        self.scans.extend(scans);
    }
}
