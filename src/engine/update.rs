//! A CRD's versions, against each other and against those that are installed.

use std::collections::HashSet;

use super::Judgement;
use crate::crd::Crd;
use crate::kube_version::KubeVersion;
use crate::policy::Overridable;
use crate::rules::live::undo;
use crate::rules::stored::{self, Concern, Stake};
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
        let mut concerns = rules::versions::check(previous, crd);
        concerns.extend(lossy.into_iter().map(Concern::settled));
        for new in crd.served_versions().filter(|version| !unsound.contains(version.name)) {
            if let Some(old) = previous.version(new.name).filter(|old| old.served) {
                concerns.extend(rules::upgrade::check(Upgrade { crd, old, new, target, budget: context.budget }));
            }
        }
        if !concerns.is_empty() {
            self.findings.extend(undo::rollback(previous, crd, &context.catalog));
            self.questions.extend(undo::repair_question(previous, crd));
        }
        self.weigh(previous, Some(crd), concerns, target);
    }

    /// Hands the concerns to the scans that can settle them. `new` is `None` for a CRD that is removed.
    pub(super) fn weigh(&mut self, old: &Crd<'_>, new: Option<&Crd<'_>>, concerns: Vec<Concern>, target: KubeVersion) {
        self.scanned_findings += concerns.iter().filter(|concern| !matches!(concern.stake, Stake::Nothing)).count();
        self.overridable.push(Overridable::new(old, new, concerns.iter().map(|concern| &concern.finding)));
        let place =
            |concern: Concern| Concern { finding: new.unwrap_or(old).document.place(concern.finding), ..concern };
        let (settled, mut scans) = stored::plan(old, new, concerns.into_iter().map(place).collect(), target);
        scans.iter_mut().for_each(|scan| scan.repair = new.and_then(|new| undo::repair(old, new)));
        self.findings.extend(settled);
        self.scans.extend(scans);
    }
}
