//! What is wrong with the stored objects of an installed CRD as they are.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::gap::NOT_CHECKED;
use super::harm::all_violations;
use super::managers::Managers;
use super::storage::IN_REMOVED_VERSION;
use super::{Collection, Gap, Need, Obstacle, Scan, ScanCheck, Seen, Service, Tally, migration};
use crate::compat::Field;
use crate::crd::Crd;
use crate::finding::{Finding, ObjectRef, Rule, Severity};
use crate::kube_version::KubeVersion;
use crate::rules::versions::webhook::{conversion_down, needs_conversion};
use crate::schema::Violation;
use crate::write::CustomResource;

pub static RULES: &[&Rule] = &[&INVALID];

static INVALID: Rule = Rule::error(
    "stored/invalid",
    "Stored objects fail their CRD's schema",
    "The objects were written under an earlier schema. From Kubernetes 1.30, an update that leaves the invalid part \
     unchanged is accepted (validation ratcheting). Before 1.30, every update is refused. Restoring the objects from \
     a backup fails on any version. `crdgate audit` reports this.",
);

/// The fields come from the objects, so their number needs a bound. The rest count as the root.
const MOST_FIELDS: usize = 50;

pub fn scan(crd: &Crd<'_>, target: KubeVersion) -> Scan {
    let main = crd.main_version();
    let converts = crd.converts_by_webhook() && needs_conversion(crd, &crd.stored_versions());
    let service = Service::converting(crd).filter(|_| converts);
    let check = Audit {
        crd: crd.name.to_owned(),
        resource: main.map(|main| CustomResource::new(crd, main, target)),
        versions: crd.versions.iter().map(|version| version.name.to_owned()).collect(),
        old_versions: migration::old_versions(crd),
        service: service.clone(),
        place: crd.document.place(Finding::new(&NOT_CHECKED, "", "")),
        managers: Managers::new(crd.group),
        invalid: Invalid::default(),
    };
    let others = crd.served_versions().filter(|other| converts && main.is_some_and(|main| main.name != other.name));
    let mut scan = Scan::new(crd, Collection::of(crd), Need::Objects, check);
    (scan.service, scan.probes) = (service, others.map(|version| Collection::at(crd, version)).collect());
    scan
}

/// What is said of a CRD that cannot be read at all.
pub fn unreadable(name: &str) -> Finding {
    let finding =
        Finding::new(&NOT_CHECKED, "", "the CRD is nested too deeply for crdgate to read, so it was not audited");
    Finding {
        object: Some(ObjectRef::crd(name)),
        ..finding.help("flatten its schema").severity(Severity::Error).unchecked()
    }
}

struct Audit {
    crd: String,
    resource: Option<CustomResource>,
    versions: HashSet<String>,
    old_versions: HashSet<String>,
    service: Option<Service>,
    place: Finding,
    managers: Managers,
    invalid: Invalid,
}

/// What the first object fails at each field, and the objects that fail there.
#[derive(Default)]
pub(super) struct Invalid(BTreeMap<Field, (String, Tally)>);

impl Invalid {
    pub fn add(&mut self, object: &Value, violations: impl IntoIterator<Item = Violation>, resource: &CustomResource) {
        let mut fields = BTreeMap::new();
        for violation in violations {
            let field = Field::of(&violation.path, &resource.schema);
            let has_room = self.0.len() < MOST_FIELDS || self.0.contains_key(&field);
            fields.entry(if has_room { field } else { Field::default() }).or_insert(violation.detail);
        }
        for (field, detail) in fields {
            self.0.entry(field).or_insert((detail, Tally::default())).1.add(object);
        }
    }

    pub fn findings(&self, version: &str, place: &Finding, seen: &Seen) -> impl Iterator<Item = Finding> {
        self.0.iter().map(move |(field, (detail, tally))| {
            let message = format!("{version} refuses {}: {field} {detail}", tally.among(&seen.objects));
            let finding = seen.harming(place.clone().raised_as(&INVALID, message), tally);
            finding
                .version(version)
                .field(field.to_string())
                .help("fix those objects, or change the schema to allow them")
        })
    }
}

impl ScanCheck for Audit {
    fn feed(&mut self, mut object: Value) {
        self.managers
            .feed(&mut object, |version| !self.versions.contains(version) || self.old_versions.contains(version));
        let Some(resource) = &self.resource else { return };
        let violations = all_violations(resource.rewrite(&object)).into_iter().map(|(violation, _)| violation);
        self.invalid.add(&object, violations, resource);
    }

    fn findings(self: Box<Self>, seen: &Seen) -> Vec<Finding> {
        let version = self.resource.as_ref().map_or("", |resource| &resource.version);
        let invalid = self.invalid.findings(version, &self.place, seen);
        let managed = self.managers.versions().filter_map(|version| match self.versions.contains(version) {
            true => self.managers.of_old(version, &self.crd, &self.place, seen),
            false => self.managers.of_removed(version, &self.crd, &self.place, seen),
        });
        let gaps = || seen.failed_probes.iter().chain(seen.gap());
        let absent = self.service.as_ref().filter(|_| seen.is_service_absent());
        let conversion = conversion_down(&self.place, absent, gaps().any(Gap::is_conversion_down));
        let unlisted = gaps().find(|gap| !gap.is_conversion_down()).map(|gap| match gap.cause {
            Some(Obstacle::VersionMissing) => {
                let help = format!("{}: `{}`", gap.help, migration::command(&self.crd, None));
                self.place
                    .clone()
                    .raised_as(&IN_REMOVED_VERSION, format!("the objects cannot be listed: {}", gap.reason))
                    .help(help)
            }
            _ => gap.finding(&self.place, "the stored objects").severity(Severity::Error),
        });
        invalid.chain(managed).chain(conversion).chain(unlisted).collect()
    }
}
