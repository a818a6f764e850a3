//! The check of one version's objects against an update: it confirms or clears each risk, and names what is harmed.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::harm::{Harm, Harms};
use super::managers::Managers;
use super::storage::IN_REMOVED_VERSION;
use super::{AtRisk, Gap, Origin, Risk, ScanCheck, Seen, StoredIn, Tally, migration};
use crate::compat::lost_fields;
use crate::finding::{Affected, Finding, Recovery, StoredObjects};
use crate::kube_version::KubeVersion;
use crate::schema::Schema;

pub(super) struct UpdateCheck {
    pub crd: String,
    pub risks: Vec<Risk>,
    pub harms: Harms,
    pub managers: Managers,
    /// For each version that is removed.
    pub stored_in: HashMap<String, StoredIn>,
    /// The schemas of the installed CRD, by version.
    pub installed: HashMap<String, Arc<Schema>>,
    pub converts_by_webhook: bool,
    /// The versions or their conversion change, so that any field may be harmed.
    pub moves_objects: bool,
    /// The update changes nothing but a conversion webhook.
    pub may_repair_conversion: bool,
    /// At the new CRD's versions, with the evidence that holds for the whole update.
    pub place: Finding,
    pub target: KubeVersion,
}

impl ScanCheck for UpdateCheck {
    fn feed(&mut self, mut object: Value) {
        let goes = |version: &str| {
            self.risks.iter().any(|risk| {
                matches!(&risk.at_risk, AtRisk::UnservedVersion(name) | AtRisk::RemovedVersion(name) if name == version)
            })
        };
        self.managers.feed(&mut object, goes);
        self.stored_in.values_mut().for_each(|stored_in| stored_in.feed(&object));
        self.harms.feed(object);
    }

    fn can_read(&self, version: &str) -> bool {
        self.installed.get(version).is_some_and(|dumped| {
            let hidden = lost_fields(&self.harms.listed.schema, dumped);
            let is_at_risk = |hidden| self.harms.fields_at_risk.iter().any(|field| field.overlaps(hidden));
            hidden.is_empty() || !(self.moves_objects || hidden.iter().any(is_at_risk))
        })
    }

    fn findings(mut self: Box<Self>, seen: &Seen) -> Vec<Finding> {
        let risks = std::mem::take(&mut self.risks);
        let (gap, is_complete) = (seen.gap(), seen.is_complete());
        let lacks_managers =
            seen.outcome == Some(Ok(Origin::Dump)) && seen.objects.count > 0 && !self.managers.are_shown();

        let mut found = Vec::new();
        for (harm, harmed) in &self.harms.found {
            let is_cause = |risk: &&Risk| {
                risk.finding.version.as_ref() == Some(&harm.version) && risk.at_risk.fields().contains(&harm.field)
            };
            let cause = risks.iter().find(is_cause).map_or(&self.place, |risk| &risk.finding);
            let place = Finding { path: cause.path.clone(), location: cause.location.clone(), ..self.place.clone() };
            found.push(self.harms.finding(harm, harmed, &place, self.target, seen));
        }
        let listed = &self.harms.listed.version;
        found.extend(
            gap.map(|gap| gap.finding(&self.place, &format!("the objects read through {listed}")).version(listed)),
        );

        let mut needs_managers = false;
        let mut weighed = Vec::new();
        for Risk { finding, at_risk, .. } in risks {
            let through_version = self.through_version(&at_risk, seen);
            let is_about_version = matches!(at_risk, AtRisk::UnservedVersion(_) | AtRisk::RemovedVersion(_));
            needs_managers |= is_about_version;
            let affected = self.harmed(&at_risk, seen).map(|harmed| harmed.affected(seen.objects.count));
            let affected = affected.or_else(|| through_version.iter().find_map(|found| found.affected.clone()));
            let is_known = is_complete && !(is_about_version && lacks_managers);
            weighed.push(self.with_evidence(finding, &at_risk, affected, is_known, seen));
            found.extend(through_version);
        }
        found.extend((needs_managers && lacks_managers).then(|| Managers::not_shown(&self.place)));

        weighed.extend(found);
        if self.may_repair_conversion && (seen.is_service_absent() || gap.is_some_and(Gap::is_conversion_down)) {
            weighed.iter_mut().for_each(|finding| finding.evidence.recovery = Some(Recovery::ConversionRepair));
        }
        weighed
    }
}

impl UpdateCheck {
    /// The most objects that one harm befalls, of those that the risk explains.
    fn harmed<'a>(&'a self, at_risk: &AtRisk, seen: &'a Seen) -> Option<&'a Tally> {
        let listed = &self.harms.listed.version;
        let explains = |harm: &Harm| match at_risk {
            AtRisk::Field(field) => harm.version == *listed && field.overlaps(&harm.field),
            AtRisk::StoredValues { fields, .. } => fields.iter().any(|field| field.overlaps(&harm.field)),
            AtRisk::UnservedVersion(version) | AtRisk::RemovedVersion(version) => {
                version == listed && harm.version != *listed
            }
            AtRisk::Clients | AtRisk::EveryObject => false,
        };
        let harmed = self.harms.found.iter().filter(|(harm, _)| explains(harm)).map(|(_, harmed)| &harmed.objects);
        let all = Some(&seen.objects).filter(|all| all.count > 0 && matches!(at_risk, AtRisk::EveryObject));
        harmed.chain(all).max_by_key(|tally| tally.count)
    }

    /// The objects that still depend on a version that goes.
    fn through_version(&self, at_risk: &AtRisk, seen: &Seen) -> Vec<Finding> {
        match at_risk {
            AtRisk::UnservedVersion(version) => Vec::from_iter(self.managers.of_unserved(version, &self.place, seen)),
            AtRisk::RemovedVersion(version) => {
                let stored = self.stored_in.get(version).and_then(|stored_in| stored_in.proven(seen)).map(|stored| {
                    let objects = stored.among(&seen.objects);
                    let message = format!(
                        "{version} is the version in which etcd still holds {objects}, so every list would fail \
                         without it"
                    );
                    let help = format!(
                        "first rewrite every object in the storage version with `{}`",
                        migration::command(&self.crd, None)
                    );
                    let finding = self.place.clone().raised_as(&IN_REMOVED_VERSION, message);
                    seen.harming(finding, stored).version(version).help(help)
                });
                stored.into_iter().chain(self.managers.of_removed(version, &self.crd, &self.place, seen)).collect()
            }
            _ => Vec::new(),
        }
    }

    fn with_evidence(
        &self,
        mut finding: Finding,
        at_risk: &AtRisk,
        affected: Option<Affected>,
        is_known: bool,
        seen: &Seen,
    ) -> Finding {
        let count = seen.objects.count;
        finding.evidence.stored_objects = match affected {
            Some(_) => StoredObjects::Harmed,
            None if !is_known => StoredObjects::Unknown,
            None if count > 0 && !self.shows(at_risk) => {
                finding.message +=
                    "; no served version has the field, so crdgate cannot tell whether stored objects use it";
                StoredObjects::Harmed
            }
            None => StoredObjects::Unharmed,
        };
        finding.affected = affected;
        if finding.evidence.stored_objects == StoredObjects::Unharmed {
            finding.affected = Some(Tally::default().affected(count));
            let may_be_stored_in =
                |version| self.stored_in.get(version).is_some_and(|stored| !stored.is_none_proven(seen));
            finding.message += &match (count, at_risk) {
                (0, _) => "; no object is stored".to_owned(),
                (_, AtRisk::RemovedVersion(version)) if may_be_stored_in(version) => {
                    "; no object's managedFields name it, but crdgate cannot tell whether objects are still stored in \
                     it"
                    .to_owned()
                }
                (1, _) => "; it does not harm the only stored object".to_owned(),
                _ => format!("; it harms none of the {count} stored objects"),
            };
        }
        finding
    }

    /// Whether the listed version shows the values that are at risk.
    fn shows(&self, at_risk: &AtRisk) -> bool {
        let AtRisk::StoredValues { version, fields } = at_risk else { return true };
        let listed = &self.harms.listed;
        *version == listed.version
            || (!self.converts_by_webhook && fields.iter().all(|field| field.is_kept_by(&listed.schema)))
    }
}
