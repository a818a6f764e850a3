//! Running one case.

use crdgate_common::json::{entries, items, text};
use crdgate_common::kube_version::KubeVersion;
use crdgate_common::path::first_difference;
use crdgate_common::words::{listed, quoted, shortened, shown};
use crdgate_model::crd::{Crd, Version};
use crdgate_model::manifest::{Document, Manifests};
use crdgate_model::schema::Violation;
use crdgate_model::write::{CLIENT_METADATA, CustomResource, Written};
use serde_json::{Value, json};

use super::{default_version, wording};
use crate::repository::operations::apply_operations;

const CREATE_KEYS: [&str; 4] = ["name", "initial", "expected", "expectedError"];
const UPDATE_KEYS: [&str; 3] = ["updated", "expectedStatusError", "initialCRDPatches"];
const LONGEST_ERROR: usize = 1000;

/// What a case is run against.
#[derive(Clone, Copy)]
pub struct TestedCrd<'a> {
    pub crd: &'a Crd<'a>,
    /// The one that the suite names.
    pub version: Option<&'a Version<'a>>,
    pub target: KubeVersion,
}

/// Why a case fails.
type Failure = String;

impl<'a> TestedCrd<'a> {
    pub fn version_of(&self, case: &Value) -> Option<&'a Version<'a>> {
        let initial = written(case, "initial").ok()?;
        match text(&initial["apiVersion"]).split_once('/') {
            Some((_, name)) => {
                self.crd.version(name).filter(|own| self.version.is_none_or(|named| named.name == own.name))
            }
            None => self.version.or(default_version(self.crd)),
        }
    }

    /// Adds to `refusals` why the write that is under test was refused.
    pub fn run(&self, case: &Value, is_update: bool, refusals: &mut Vec<Violation>) -> Result<(), Failure> {
        let is_known = |key: &str| CREATE_KEYS.contains(&key) || (is_update && UPDATE_KEYS.contains(&key));
        if let Some((key, _)) = entries(case).find(|(key, _)| !is_known(key)) {
            return Err(format!("{} is not a valid key in this kind of test case", quoted(key)));
        }
        written(case, "initial")?;
        let version =
            self.version_of(case).ok_or("`initial` has an apiVersion that the CRD or the suite does not have")?;
        let resource = CustomResource::new(self.crd, version, self.target);
        let initial = self.object(case, "initial", version, "test")?;
        let name = text(&initial["metadata"]["name"]).to_owned();
        let mut step = |key: &str, written: Written| {
            refusals.clone_from(&written.violations);
            judge(text(&case[key]), written, &resource)
        };
        let outcome = if is_update {
            let old = self.store(initial, case, version)?;
            let mut updated = self.object(case, "updated", version, &name)?;
            updated["metadata"]["name"] = old["metadata"]["name"].clone();
            let status = updated.get("status").cloned();
            match step("expectedError", resource.write(updated, Some(&old)))? {
                Some(main) if status.is_some() || case.get("expectedStatusError").is_some() => {
                    let mut written = resource.write_status(status, &main.stored);
                    written.pruned.extend(main.pruned);
                    step("expectedStatusError", written)?
                }
                outcome => outcome,
            }
        } else {
            step("expectedError", resource.write(initial, None))?
        };
        match outcome {
            Some(Written { stored, .. }) if !case["expected"].is_null() => {
                compare(resource.read(stored), self.object(case, "expected", version, &name)?)
            }
            // Otherwise a misspelt field would pass for a valid one.
            Some(Written { pruned, .. }) if !pruned.is_empty() => {
                Err(format!("{} would be dropped; correct that, or show it in `expected`", listed(pruned, "and")))
            }
            _ => Ok(()),
        }
    }

    /// The object under `key`, with the type and the name that a case may leave out.
    fn object(&self, case: &Value, key: &str, version: &Version<'_>, name: &str) -> Result<Value, Failure> {
        let mut object = written(case, key)?;
        let api_version = format!("{}/{}", self.crd.group, version.name);
        for (field, wanted) in [("apiVersion", api_version.as_str()), ("kind", self.crd.names.kind)] {
            if !object[field].is_null() && object[field] != wanted {
                return Err(format!("the {field} of `{key}` is {}, and not {wanted}", shown(&object[field])));
            }
            object[field] = wanted.into();
        }
        if !object["metadata"].is_object() {
            object["metadata"] = json!({});
        }
        if object["metadata"]["name"].is_null() {
            object["metadata"]["name"] = name.into();
        }
        Ok(object)
    }

    /// Creates the object that an update starts from, status included, under the CRD as the case patches it.
    fn store(&self, initial: Value, case: &Value, version: &Version<'_>) -> Result<Value, Failure> {
        let patched = (!items(&case["initialCRDPatches"]).is_empty())
            .then(|| self.patched(&case["initialCRDPatches"]))
            .transpose()?;
        let earlier = patched.as_ref().and_then(Crd::of);
        let crd = earlier.as_ref().unwrap_or(self.crd);
        let resource = CustomResource::new(
            crd,
            crd.version(version.name).ok_or("the patched CRD lacks the version")?,
            self.target,
        );
        let accepted = |written: Written| match written.violations.is_empty() {
            true => Ok(written.stored),
            false => Err(format!("`initial` is refused: {}", refusal(&written, &resource))),
        };
        let status = initial.get("status").cloned();
        let created = accepted(resource.write(initial, None))?;
        if status.is_some() { accepted(resource.write_status(status, &created)) } else { Ok(created) }
    }

    fn patched(&self, operations: &Value) -> Result<Document, Failure> {
        let mut value = self.crd.document.value.clone();
        match apply_operations(&mut value, operations) {
            true => Ok(Document::new(value)),
            false => Err("`initialCRDPatches` does not apply; it may add, remove, replace and test".to_owned()),
        }
    }
}

/// An object is given as a mapping, or as YAML in a string.
fn written(case: &Value, key: &str) -> Result<Value, Failure> {
    let value = match &case[key] {
        Value::String(text) => Manifests::read(key, text).documents.pop().map(|document| document.value),
        value => Some(value.clone()),
    };
    value.filter(Value::is_object).ok_or_else(|| format!("`{key}` must be an object, or the YAML of one"))
}

/// What was written, or `None` for a write that was refused as it should be.
fn judge(expected: &str, written: Written, resource: &CustomResource) -> Result<Option<Written>, Failure> {
    let wanted = shortened(expected, LONGEST_ERROR);
    match (expected.is_empty(), written.violations.is_empty()) {
        (true, true) => Ok(Some(written)),
        (true, false) => Err(format!("it is refused: {}", refusal(&written, resource))),
        (false, _) if wording::says(&written, &resource.schema, expected) => Ok(None),
        (false, true) => Err(format!("it is accepted, and should be refused with: {wanted}")),
        (false, false) => {
            Err(format!("it is refused with: {}; but the expected error is: {wanted}", refusal(&written, resource)))
        }
    }
}

fn refusal(written: &Written, resource: &CustomResource) -> String {
    shortened(&wording::refusal(written, &resource.schema), LONGEST_ERROR).into_owned()
}

fn compare(mut stored: Value, mut expected: Value) -> Result<(), Failure> {
    for object in [&mut stored, &mut expected] {
        if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.retain(|key, _| CLIENT_METADATA.contains(&key.as_str()));
        }
    }
    let Some(path) = first_difference(&stored, &expected) else { return Ok(()) };
    let [is, wanted] = [&stored, &expected].map(|object| path.find(object).map_or("absent".to_owned(), shown));
    Err(format!("{path} comes out as {is}, and should be {wanted}"))
}
