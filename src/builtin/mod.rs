//! What the API server does with a create or an update of a built-in kind: decode, default, validate, and compare with
//! what is stored.

mod decode;
mod defaults;
mod field;
mod formats;
mod gates;
mod merge;
#[cfg(test)]
mod tests;
mod types;
mod update;
mod validation;
mod violation;
mod zero;

use std::collections::HashSet;

use serde_json::Value;

use crate::budget;
use crate::kube_version::KubeVersion;
pub use decode::{Mismatch, MismatchKind};
use field::Field;
pub use types::{ApiType, ApiTypes, KUBE_VERSIONS, KindTypes, ValueType};
pub use violation::{Reason, Violation};

/// One kind, as one version serves it.
#[derive(Clone, Copy)]
pub struct BuiltinResource<'a> {
    pub types: KindTypes<'a>,
    pub target: KubeVersion,
    pub is_namespaced: bool,
}

/// What the API server would hold against a write.
pub struct Written<'a> {
    pub mismatches: Vec<Mismatch<'a>>,
    /// Empty where a value has the wrong type, as the server then validates nothing.
    pub violations: Vec<Violation>,
}

impl<'a> BuiltinResource<'a> {
    /// `old` makes it an update. It is the live object, or the manifest that was applied last.
    pub fn write(self, object: &'a Value, old: Option<&Value>) -> Written<'a> {
        let decode::Decoded { value: mut new, mut mismatches, mut repeats } = decode::decode(object, self.types);
        // A server that holds a field knows it, whatever the table says.
        let is_held =
            |mismatch: &Mismatch<'_>| old.is_some_and(|old| is_live(old) && mismatch.path.find(old).is_some());
        mismatches.retain(|mismatch| mismatch.is_mistyped() || !is_held(mismatch));
        if mismatches.iter().any(Mismatch::is_mistyped) || budget::is_exhausted() {
            return Written { mismatches, violations: Vec::new() };
        }
        let mut violations = match old {
            Some(old) => self.update(new, old),
            None => {
                defaults::fill(&mut new, self.types);
                self.validate(&new, false)
            }
        };
        let refused: HashSet<_> =
            violations.iter().flat_map(|found| [found.path.clone(), found.path.parent()]).collect();
        repeats.retain(|repeat| !refused.contains(&repeat.path));
        violations.extend(repeats);
        Written { mismatches, violations }
    }

    fn update(self, mut new: Value, old: &Value) -> Vec<Violation> {
        let previous = decode::decode(old, self.types).value;
        if budget::is_exhausted() {
            return Vec::new();
        }
        let mut stored = previous.clone();
        defaults::fill(&mut stored, self.types);
        defaults::encode_string_data(&mut stored);
        let mut merged = new.clone();
        // An object that has a uid is whole, so what it lacks is removed. But admission adds to a pod's lists, and no
        // field manager has a record of that.
        if !is_live(&new) || old["kind"] == "Pod" {
            let last_applied = merge::last_applied(old).map(|manifest| decode::decode(&manifest, self.types).value);
            let applied = if is_live(old) { last_applied.as_ref() } else { Some(&previous) };
            merge::keep_unapplied(&mut merged, applied, &stored, self.types);
        }
        defaults::fill(&mut merged, self.types);
        defaults::fill(&mut new, self.types);
        let mut violations = Field::check(&merged, self.target, |object| update::check(object, &stored, &new));
        // What stays of a live object is partly a guess, which must not make the manifest look invalid.
        // A Secret's keys do stay, and so does all of a pod.
        let is_guess = is_live(old) && old["kind"] != "Secret" && old["kind"] != "Pod";
        let mut validated = if is_guess { new } else { update::without_default_strategy(merged, &new) };
        update::service::settle(&mut validated, &stored);
        let validated = &validated;
        let before: HashSet<Violation> = self.validate(&stored, true).into_iter().collect();
        let is_new =
            |found: &Violation| !before.contains(found) || found.path.find(validated) != found.path.find(&stored);
        violations.extend(self.validate(validated, true).into_iter().filter(is_new));
        violations
    }

    fn validate(self, object: &Value, is_update: bool) -> Vec<Violation> {
        Field::check(object, self.target, |object| validation::check(object, self.is_namespaced, is_update))
    }
}

/// Whether an API server wrote it.
fn is_live(object: &Value) -> bool {
    object["metadata"]["uid"].is_string()
}
