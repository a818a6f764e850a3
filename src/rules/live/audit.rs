//! What is wrong with an installed CRD and its objects as they are.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use super::Service;
use super::converter::needs_conversion;
use crate::compat::Field;
use crate::crd::Crd;
use crate::finding::{Finding, Rule, Severity};
use crate::json::{items, text};
use crate::kube_version::KubeVersion;
use crate::path::Path;
use crate::rules::stored::{Collection, Gap, MANAGED_BY_REMOVED_VERSION, NOT_CHECKED, Obstacle, Tally};
use crate::schema::Schema;
use crate::words::{listed, shortened};

pub static RULES: &[&Rule] = &[&NOT_ESTABLISHED, &STALE, &CONVERSION_DOWN, &INVALID, &IN_REMOVED_VERSION];

static NOT_ESTABLISHED: Rule = Rule::error(
    "names/not-established",
    "An installed CRD is not served",
    "The API server took it, but another CRD holds one of its names, or its conversion webhook has no valid CA \
     bundle. `crdgate audit` reports this.",
);
static STALE: Rule = Rule::warning(
    "versions/stale-stored-version",
    "status.storedVersions lists a version that is no longer the storage version",
    "etcd may still hold objects in it, and the API server refuses any release of the CRD that drops it. Rewrite \
     every object, and then take it out of the list. `crdgate audit` reports this.",
);
static CONVERSION_DOWN: Rule = Rule::error(
    "versions/conversion-down",
    "An installed CRD's conversion webhook does not work",
    "Requests that need a conversion fail, and garbage collection and the deletion of namespaces stall. It is a \
     warning where the Service is absent but no list fails yet. `crdgate audit` reports this.",
);
static INVALID: Rule = Rule::error(
    "stored/invalid",
    "Stored objects fail their CRD's schema",
    "They were written under an earlier schema. From Kubernetes 1.30 a write that leaves the invalid part unchanged \
     passes; before that, none does. Restoring them from a backup fails on any release. `crdgate audit` reports this.",
);
static IN_REMOVED_VERSION: Rule = Rule::error(
    "stored/in-removed-version",
    "Objects are stored in a version that their CRD no longer has",
    "The version was taken out of status.storedVersions and removed before every object was rewritten. Every list of \
     the kind fails until the version is put back. `crdgate audit` reports this.",
);

/// The fields come from the objects, so their number needs a bound. The rest count as the root.
const MOST_FIELDS: usize = 50;

/// One CRD under audit. The caller feeds it every object, and fills in the facts.
pub struct Inspection {
    /// What to list, if anything is served.
    pub objects: Option<Collection>,
    /// Where a list shows whether conversion works.
    pub probes: Vec<Collection>,
    pub service: Option<Service>,
    pub is_service_absent: bool,
    /// Why the list or a probe did not get to its end.
    pub gaps: Vec<Gap>,
    found: Vec<Finding>,
    place: Finding,
    schema: Option<Arc<Schema>>,
    api_versions: BTreeSet<String>,
    seen: u64,
    invalid: BTreeMap<Field, (String, Tally)>,
    managed: BTreeMap<String, Tally>,
}

impl Inspection {
    pub fn new(crd: &Crd<'_>, target: KubeVersion) -> Self {
        let unserved = not_established(crd);
        let main = crd.main_version().filter(|_| unserved.is_none());
        let converts = main.is_some() && crd.converts_by_webhook() && needs_conversion(crd, &crd.stored_versions());
        let others = crd.served_versions().filter(|other| converts && main.is_some_and(|main| main.name != other.name));
        Self {
            objects: main.map(|main| Collection::at(crd, main)),
            probes: others.map(|version| Collection::at(crd, version)).collect(),
            service: Service::converting(crd).filter(|_| converts),
            is_service_absent: false,
            gaps: (main.is_none() && unserved.is_none()).then(Gap::no_served_version).into_iter().collect(),
            found: unserved.into_iter().chain(stale(crd)).map(|finding| crd.document.place(finding)).collect(),
            place: crd.document.place(Finding::new(&NOT_CHECKED, "", "")),
            schema: main.map(|main| Arc::clone(main.model(target))),
            api_versions: crd.versions.iter().map(|version| format!("{}/{}", crd.group, version.name)).collect(),
            seen: 0,
            invalid: BTreeMap::new(),
            managed: BTreeMap::new(),
        }
    }

    /// What is said of a CRD that cannot be inspected at all.
    pub fn unreadable(name: &str) -> Finding {
        let finding = Finding::new(&NOT_CHECKED, "", "the CRD nests too deep to be read, so it was not audited");
        Finding { object: Some(crate::finding::ObjectRef::crd(name)), ..finding.help("flatten its schema") }
    }

    pub fn feed(&mut self, mut object: Value) {
        self.seen += 1;
        let managers = Path::from("metadata.managedFields").remove_from(&mut object).unwrap_or_default();
        let named: BTreeSet<&str> = items(&managers).iter().map(|manager| text(&manager["apiVersion"])).collect();
        for removed in named.into_iter().filter(|named| !self.api_versions.contains(*named)) {
            // The scale subresource records its own group.
            if let Some((group, version)) = removed.split_once('/')
                && self.objects.as_ref().is_some_and(|objects| objects.group == group)
                && (self.managed.len() < MOST_FIELDS || self.managed.contains_key(version))
            {
                self.managed.entry(version.to_owned()).or_default().add(&object);
            }
        }
        let Some(schema) = &self.schema else { return };
        let mut fields = BTreeMap::new();
        for violation in
            crate::write::Write::new(schema, &Default::default()).replacing(Some(&object)).validate(&object).violations
        {
            let field = Field::of(&violation.path, schema);
            let has_room = self.invalid.len() < MOST_FIELDS || self.invalid.contains_key(&field);
            fields.entry(if has_room { field } else { Field::default() }).or_insert(violation.detail);
        }
        for (field, detail) in fields {
            self.invalid.entry(field).or_insert((detail, Tally::default())).1.add(&object);
        }
    }

    pub fn finish(mut self) -> Vec<Finding> {
        let mut found = std::mem::take(&mut self.found);
        let version = self.objects.as_ref().map_or("", |objects| &objects.version);
        let about = |rule: &'static Rule, tally: &Tally, message: &dyn Fn(String) -> String| Finding {
            affected: Some(tally.affected(self.seen)),
            ..self.finding(rule, message(tally.among(self.seen)))
        };
        found.extend(self.invalid.iter().map(|(field, (detail, tally))| {
            about(&INVALID, tally, &|objects| format!("{version} refuses {objects}: {field} {detail}"))
                .version(version)
                .field(field.to_string())
                .help("change those objects, or widen the schema")
        }));
        found.extend(self.managed.iter().map(|(removed, tally)| {
            let message = |objects| format!("{removed} is gone, but is named in the managedFields of {objects}");
            about(&MANAGED_BY_REMOVED_VERSION, tally, &message).version(removed).help(
                "server-side apply to them fails; put the version back with `served: false`, or reset their \
                 managedFields by patching it to `[{}]`",
            )
        }));
        found.extend(self.reach());
        found
    }

    /// What keeps objects from being read.
    fn reach(&self) -> Vec<Finding> {
        let absent = self.service.as_ref().filter(|_| self.is_service_absent);
        let cause = absent.map_or("does not answer".to_owned(), |service| format!("has no Service {service}"));
        let down = |message| {
            self.finding(&CONVERSION_DOWN, message).help("bring the webhook back, or correct `spec.conversion`")
        };
        let conversion = if self.gaps.iter().any(Gap::is_conversion_down) {
            Some(down(format!("the conversion webhook {cause}, so lists fail")))
        } else {
            absent.map(|_| down(format!("the conversion webhook {cause}")).severity(Severity::Warning))
        };
        let other = self.gaps.iter().find(|gap| !gap.is_conversion_down()).map(|gap| {
            let finding = match gap.cause == Some(Obstacle::VersionMissing) {
                true => self.finding(&IN_REMOVED_VERSION, format!("lists fail: {}", gap.reason)),
                false => self.finding(&NOT_CHECKED, format!("its objects were not all checked: {}", gap.reason)),
            };
            finding.help(&gap.help)
        });
        conversion.into_iter().chain(other).collect()
    }

    fn finding(&self, rule: &'static Rule, message: String) -> Finding {
        self.place.clone().raised_as(rule, message)
    }
}

fn not_established(crd: &Crd<'_>) -> Option<Finding> {
    let conditions = items(&crd.document.value["status"]["conditions"]);
    let refusal = |kind: &str| conditions.iter().find(|found| found["type"] == kind && found["status"] != "True");
    let established = refusal("Established")?;
    let reason = shortened(text(&refusal("NamesAccepted").unwrap_or(established)["message"]), 200);
    let finding = Finding::new(&NOT_ESTABLISHED, "status.conditions", format!("the CRD is not served: {reason}"));
    Some(finding.help("mend that, or delete the CRD, which has no objects"))
}

fn stale(crd: &Crd<'_>) -> Option<Finding> {
    let storage = crd.storage_version()?.name;
    let stale: Vec<&str> = crd.stored_versions().into_iter().filter(|stored| *stored != storage).collect();
    let message =
        format!("objects may still be stored in {}, which cannot be removed until none is", listed(&stale, "and"));
    let help = format!(
        "run `kubectl get {} -A -o json | kubectl replace -f -`, then set status.storedVersions to [{storage}]",
        crd.name
    );
    Some(Finding::new(&STALE, "status.storedVersions", message).version(*stale.first()?).help(help))
}
