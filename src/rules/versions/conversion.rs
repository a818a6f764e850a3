//! Versions that lose each other's fields because nothing converts between them.

use std::collections::BTreeSet;

use crate::compat::{Change, Comparison, Field, Hop};
use crate::crd::{Crd, Version};
use crate::finding::{Finding, Rule};
use crate::kube_version::KubeVersion;
use crate::words::listed;

pub static RULES: &[&Rule] = &[&LOSSY_CONVERSION];

static LOSSY_CONVERSION: Rule = Rule::warning(
    "versions/lossy-conversion",
    "Versions have different fields, and nothing converts between them",
    "With `conversion: None` the API server changes only `apiVersion`, and prunes. A field that the storage version \
     lacks is never stored. A field that a served version lacks is erased by any write through that version, even a \
     label edit. On an update, only new differences are reported.",
);

/// Each takes a walk of the storage version's whole schema.
const MOST_VERSIONS: usize = 32;

/// Every object passes through the storage version, so each other version is compared with that one alone.
pub fn check(crd: &Crd<'_>, previous: Option<&Crd<'_>>, target: KubeVersion) -> Vec<Finding> {
    let Some(storage) = crd.storage_version().filter(|_| !crd.converts_by_webhook()) else { return Vec::new() };
    let mut found = Vec::new();
    for served in crd.served_versions().filter(|served| served.name != storage.name).take(MOST_VERSIONS) {
        for (from, to) in [(served, storage), (storage, served)] {
            let mut lost = lost_fields(from, to, target);
            if let Some(previous) = previous.filter(|previous| !lost.is_empty() && !previous.converts_by_webhook())
                && let Some((old_from, old_to)) = previous.version(from.name).zip(previous.version(to.name))
                && [old_from, old_to].iter().all(|version| version.served || version.storage)
            {
                lost = &lost - &lost_fields(old_from, old_to, target);
            }
            found.extend(finding(from, to, &lost));
        }
    }
    found
}

fn lost_fields(from: &Version<'_>, to: &Version<'_>, target: KubeVersion) -> BTreeSet<Field> {
    if from.has_same_schema_as(to) {
        return BTreeSet::new();
    }
    let comparison = Comparison::new(from.model(target), to.model(target));
    let lost = comparison.differences().into_iter().filter_map(|difference| match difference.change {
        Change::Removed => Some(difference.field()),
        Change::UnknownPruned => Some(difference.field().child(Hop::Values)),
        _ => None,
    });
    lost.collect()
}

fn finding(from: &Version<'_>, to: &Version<'_>, lost: &BTreeSet<Field>) -> Option<Finding> {
    let first = lost.first()?;
    let effect = if to.storage {
        format!("what is written there through {} is never stored", from.name)
    } else {
        format!("any write through {} erases that", to.name)
    };
    let message = format!(
        "{} lacks {} of {}, and nothing converts between them, so {effect}",
        to.name,
        listed(lost, "and"),
        from.name
    );
    let finding =
        Finding::new(&LOSSY_CONVERSION, to.path.key("name"), message).version(to.name).field(first.to_string());
    Some(finding.help("give both versions the same fields, or add a conversion webhook"))
}
