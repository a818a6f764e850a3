//! Whether a CRD serves a custom kind at the version asked for, and in time.

use std::collections::{BTreeMap, HashMap};

use crdgate_common::suggest;
use crdgate_common::words::{listed, shell_word, shortened};
use crdgate_model::catalog::{Builtins, Catalog, CrdRecord};
use crdgate_model::crd::Priority;
use crdgate_model::finding::{Finding, Rule, Severity};

use super::Type;
use super::builtin::DEPRECATED;
use crate::rules::input::gap::{NO_CRD, no_schema};

pub static RULES: &[&Rule] = &[&NO_CRD, &MISSPELT_KIND, &NOT_SERVED, &OBJECT_WITH_ITS_CRD];

static MISSPELT_KIND: Rule = Rule::error(
    "bundle/api-misspelt-kind",
    "An object's kind looks like a misspelling of another kind in its group",
    "No known CRD defines this kind, but one defines a kind that differs only by case, or by one added, missing, \
     changed or swapped letter. kubectl fails on the object and applies the others.",
);
static NOT_SERVED: Rule = Rule::error(
    "bundle/api-not-served",
    "An object's CRD does not serve its version",
    "The CRD lacks this version, has it with `served: false`, or is installed but not established. kubectl fails on \
     the object and applies the others.",
);
static OBJECT_WITH_ITS_CRD: Rule = Rule::warning(
    "bundle/object-with-its-crd",
    "An object is applied together with the CRD that defines it",
    "kubectl and Helm look up every kind before they apply anything, so the first apply fails on the object even if \
     the CRD comes first in the file. Apply the CRD in a step of its own, or keep it in the chart's `crds/` folder.",
);

/// A suggestion is sought among this many kinds of a group, which keeps the work linear.
const MOST_CANDIDATES: usize = 200;

/// The CRD of a kind once the bundle is applied.
pub struct Definition<'a> {
    pub crd: &'a CrdRecord,
    /// The CRD that is there before.
    installed: Option<&'a CrdRecord>,
    is_submitted: bool,
}

/// By group, then by kind.
pub struct CustomKinds<'a>(HashMap<&'a str, BTreeMap<&'a str, Definition<'a>>>);

pub fn is_about_the_crd(finding: &Finding) -> bool {
    finding.is(&OBJECT_WITH_ITS_CRD)
}

impl<'a> CustomKinds<'a> {
    pub fn of(catalog: &'a Catalog, submitted: &'a [CrdRecord]) -> Self {
        let mut groups: HashMap<&str, BTreeMap<&str, Definition<'a>>> = HashMap::new();
        for crd in &catalog.crds {
            let kinds = groups.entry(&crd.group).or_default();
            if crd.established || !kinds.contains_key(crd.names.kind.as_str()) {
                kinds.insert(&crd.names.kind, Definition { crd, installed: Some(crd), is_submitted: false });
            }
        }
        for crd in submitted {
            let kinds = groups.entry(&crd.group).or_default();
            let installed = kinds.get(crd.names.kind.as_str()).and_then(|known| known.installed);
            kinds.insert(&crd.names.kind, Definition { crd, installed, is_submitted: true });
        }
        Self(groups)
    }

    pub fn get(&self, asked: Type<'_>) -> Option<&Definition<'a>> {
        self.0.get(asked.group)?.get(asked.kind)
    }

    pub fn has_group(&self, group: &str) -> bool {
        self.0.contains_key(group)
    }

    pub fn no_crd(&self, asked: Type<'_>, builtins: &Builtins) -> Finding {
        let siblings = self.0.get(asked.group).into_iter().flat_map(BTreeMap::keys).take(MOST_CANDIDATES);
        let sibling = suggest::nearest(asked.kind, siblings.copied());
        if let Some(kind) = sibling.filter(|kind| !builtins.is_live() && suggest::is_slip(asked.kind, kind)) {
            return Finding::new(
                &MISSPELT_KIND,
                "kind",
                format!("no known CRD defines {asked}, but one defines {kind}"),
            )
            .help(format!("write `kind: {kind}`; if this is another kind, pass its CRD with `--crds`"));
        }
        let misspelt_kind = sibling.map(|kind| format!("`kind: {kind}`"));
        let misspelt_group = (builtins.preferred(asked.group, asked.kind))
            .filter(|builtin| suggest::nearest(asked.group, [builtin.group.as_str()]).is_some())
            .map(|builtin| format!("`apiVersion: {}`", builtin.api_version()));
        let guess = misspelt_kind.or(misspelt_group).map(|guess| format!("did you mean {guess}? If not, "));
        let guess = guess.unwrap_or_default();
        if builtins.is_live() {
            Finding::new(&NO_CRD, "kind", format!("this cluster has no CRD for {asked}, so it cannot be applied"))
                .severity(Severity::Error)
                .help(format!("{guess}install its CRD first"))
        } else {
            no_schema(&asked.to_string(), &guess)
        }
    }
}

impl Definition<'_> {
    pub fn judge(&self, asked: Type<'_>) -> Option<Finding> {
        let name = shortened(&self.crd.name, 253);
        if !self.is_submitted && !self.crd.established {
            let message = format!("the CRD {name} is not established, so {asked} cannot be applied");
            let help = format!("`kubectl describe crd {}` shows why; fix the CRD first", shell_word(&name));
            return Some(Finding::new(&NOT_SERVED, "kind", message).help(help));
        }
        let Some(version) = self.crd.version(asked.version) else {
            let help = match listed(self.crd.served.iter().map(|version| shortened(&version.name, 63)), "or").as_str() {
                "" => "set `served: true` on this version of the CRD".to_owned(),
                served => format!("use {served}, or serve this version in the CRD"),
            };
            let message = format!("the CRD {name} does not serve {asked}, so it cannot be applied");
            return Some(Finding::new(&NOT_SERVED, "apiVersion", message).help(help));
        };
        if self.installed.and_then(|installed| installed.version(asked.version)).is_none() {
            let message = format!("{asked} is applied together with its CRD, so the first apply fails on this object");
            let help = format!(
                "apply the CRD first and run `kubectl wait --for condition=Established crd/{}`; in a chart, keep it \
                 in `crds/`",
                shell_word(&name)
            );
            return Some(Finding::new(&OBJECT_WITH_ITS_CRD, "kind", message).help(help));
        }
        version.deprecated.then(|| {
            let current = self.crd.served.iter().filter(|version| !version.deprecated);
            let help = match current.min_by_key(|version| Priority::of(&version.name)) {
                Some(best) => format!("move to {}, and check that the fields fit", shortened(&best.name, 63)),
                None => "every version is deprecated; ask the CRD's authors what takes its place".to_owned(),
            };
            Finding::new(&DEPRECATED, "apiVersion", format!("the CRD {name} marks {asked} as deprecated")).help(help)
        })
    }
}
