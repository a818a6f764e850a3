//! What a scan has to say once it has ended.

use super::scan::{Coverage, Injury, Scan};
use super::{AtRisk, Risk, Tally};
use crate::compat::Field;
use crate::finding::{Finding, Rule, Severity};
use crate::kube_version::KubeVersion;

pub static RULES: &[&Rule] = &[&STRIPPED, &INVALIDATED, &MANAGED_BY_REMOVED_VERSION, &NO_MANAGED_FIELDS, &NOT_CHECKED];

static STRIPPED: Rule = Rule::error(
    "stored/stripped",
    "Stored objects hold values that the change erases",
    "The values vanish from reads at once, and from etcd at each object's next write. Until then, restoring the old \
     CRD brings them back. A value that equals the old default does not count.",
);
static INVALIDATED: Rule = Rule::error(
    "stored/invalidated",
    "Stored objects become invalid",
    "They can still be read and deleted. From Kubernetes 1.30, validation ratchets: a write that leaves the invalid \
     part unchanged still passes. Before that, every write is refused, even the removal of a finalizer. Objects that \
     were invalid already do not count.",
);
pub static MANAGED_BY_REMOVED_VERSION: Rule = Rule::error(
    "stored/managed-by-removed-version",
    "Stored objects have managedFields that name a removed version",
    "Every server-side apply to such an object fails, by any manager and even when forced. Any write through a \
     version leaves such an entry. Keeping the version with `served: false` is harmless.",
);
static NO_MANAGED_FIELDS: Rule = Rule::warning(
    "stored/no-managed-fields",
    "A dump without managedFields cannot show that a version is safe to remove",
    "`kubectl get` leaves managedFields out unless it is given `--show-managed-fields`.",
);
pub static NOT_CHECKED: Rule = Rule::warning(
    "stored/not-checked",
    "Not every stored object could be looked at",
    "What could not be looked at is never taken as unharmed, so the verdict of the schemas stands. The finding gives \
     the reason.",
);

impl Scan {
    /// With `clears_harmless`, a break that harms no stored object becomes a warning.
    pub fn finish(mut self, clears_harmless: bool) -> Vec<Finding> {
        let risks = std::mem::take(&mut self.risks);
        let Some(coverage) = &self.coverage else {
            return risks.into_iter().map(|risk| risk.finding).collect();
        };
        let mut found: Vec<Finding> =
            self.tallies.iter().map(|(injury, tally)| self.injured(injury, tally, &risks)).collect();
        let lacks_managers = *coverage == Coverage::Dump && self.seen.count > 0 && !self.has_seen_managers;
        if let Coverage::CutShort(gap) = coverage {
            let message = format!("{} objects were not all checked: {}", self.objects.version, gap.reason);
            found.push(self.finding(&NOT_CHECKED, message).version(&self.objects.version).help(&gap.help));
            found.extend(self.repair.clone().filter(|_| gap.is_conversion_down()));
        } else if lacks_managers && risks.iter().any(|risk| matches!(risk.at_risk, AtRisk::RemovedVersion(_))) {
            let message = "the dump has no managedFields, so it cannot show that no object names a removed version";
            found.push(
                self.finding(&NO_MANAGED_FIELDS, message).help("dump the objects again with `--show-managed-fields`"),
            );
        }
        let is_complete = !matches!(coverage, Coverage::CutShort(_));
        let weigh = |risk: Risk| {
            let is_known = is_complete && !(lacks_managers && matches!(risk.at_risk, AtRisk::RemovedVersion(_)));
            self.weighed(risk, is_known, clears_harmless)
        };
        risks.into_iter().map(weigh).chain(found).collect()
    }

    /// Adds to a risk's finding how many objects it harms.
    fn weighed(&self, risk: Risk, is_known: bool, clears_harmless: bool) -> Finding {
        let Risk { mut finding, at_risk } = risk;
        let bears = |injury: &Injury| match (&at_risk, injury) {
            (
                AtRisk::Field(field),
                Injury::Stripped { field: hurt, version } | Injury::Invalid { field: hurt, version },
            ) => *version == self.objects.version && is_explained_by(hurt, field),
            (AtRisk::RemovedVersion(removed), Injury::Managed(version)) => removed == version,
            (
                AtRisk::RemovedVersion(_) | AtRisk::UnservedVersion,
                Injury::Stripped { version, .. } | Injury::Invalid { version, .. },
            ) => finding.version.as_ref() == Some(&self.objects.version) && *version != self.objects.version,
            _ => false,
        };
        let harmed = match at_risk {
            AtRisk::EveryObject => Some(&self.seen).filter(|seen| seen.count > 0),
            _ => self
                .tallies
                .iter()
                .filter(|(injury, _)| bears(injury))
                .map(|(_, tally)| tally)
                .max_by_key(|tally| tally.count),
        };
        match harmed {
            Some(tally) => finding.affected = Some(tally.affected(self.seen.count)),
            None if is_known => {
                finding.affected = Some(Tally::default().affected(self.seen.count));
                finding.message += &match self.seen.count {
                    0 => "; no object is stored".to_owned(),
                    1 => "; it does not harm the only stored object".to_owned(),
                    count => format!("; it harms none of the {count} stored objects"),
                };
                if clears_harmless {
                    finding.severity = finding.severity.max(Severity::Warning);
                }
            }
            None => {}
        }
        finding
    }

    fn injured(&self, injury: &Injury, tally: &Tally, risks: &[Risk]) -> Finding {
        let objects = tally.among(self.seen.count);
        let them = if tally.count == 1 { "it" } else { "them" };
        let finding = match injury {
            Injury::Managed(version) => {
                let message = format!(
                    "{version} is named in the managedFields of {objects}, so server-side apply to {them} would fail"
                );
                self.finding(&MANAGED_BY_REMOVED_VERSION, message).version(version).help(
                    "keep the version with `served: false`, or first have each manager write again through a version that stays",
                )
            }
            Injury::Stripped { version, field } => {
                let from = if *version == self.objects.version {
                    String::new()
                } else {
                    format!(", stored as {}", self.objects.version)
                };
                self.finding(&STRIPPED, format!("{version} would erase {field} from {objects}{from}"))
                    .help("move the values elsewhere and clear the field first, or keep it in the schema")
            }
            Injury::Invalid { version, field } => {
                let (detail, is_at_root) = tally.refusal.clone().unwrap_or_default();
                let message = format!(
                    "{version} would make {objects} invalid: {field} {detail}; {}",
                    ratcheting(self.target, is_at_root, them)
                );
                self.finding(&INVALIDATED, message).help("change those objects first, or widen the schema")
            }
        };
        let finding = Finding { affected: Some(tally.affected(self.seen.count)), ..finding };
        let (Injury::Stripped { version, field } | Injury::Invalid { version, field }) = injury else { return finding };
        let cause = risks.iter().find(|risk| matches!(&risk.at_risk, AtRisk::Field(named) if named == field));
        let place = cause.filter(|_| *version == self.objects.version).map_or(&self.place, |risk| &risk.finding);
        Finding {
            path: place.path.clone(),
            location: place.location.clone(),
            ..finding.version(version).field(field.to_string())
        }
    }

    fn finding(&self, rule: &'static Rule, message: impl Into<String>) -> Finding {
        self.place.clone().raised_as(rule, message)
    }
}

/// Harm at a field may come from a change there, or from one below it that a rule or a union sees.
fn is_explained_by(hurt: &Field, changed: &Field) -> bool {
    changed.0.starts_with(&hurt.0) || hurt.0.starts_with(&changed.0)
}

fn ratcheting(target: KubeVersion, is_at_root: bool, them: &str) -> String {
    match (target >= KubeVersion::RATCHETING, is_at_root) {
        (true, false) => {
            format!("Kubernetes {target} ratchets validation, so only writes that change that part are refused")
        }
        (true, true) => format!("ratcheting does not help at the root, so every write to {them} is refused"),
        (false, _) => format!("Kubernetes {target} does not ratchet validation, so every write to {them} is refused"),
    }
}
