//! Rewriting one object through the storage version, with a patch that changes no value and no owner.
//!
//! The API server converts an object to the version of each entry in its `managedFields`. Where that fails, or gives a
//! field that the version lacks, it drops every entry. Entries in the storage version need no conversion.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::rewrite::{Pass, Rewrite};
use super::served::changed_values;
use crate::cluster::{Error, FIELD_MANAGER, Patch};
use crate::json::text;
use crate::rules::stored::applies;
use crate::rules::stored::rewrite::Fault;
use crate::words::{quoted, shortened};
use crate::write::apply::managed_fields;

const MOST_ATTEMPTS: usize = 16;

/// Which entries go to the storage version.
#[derive(Clone, Copy, PartialEq)]
enum Moved {
    Retired,
    All,
}

impl Rewrite<'_> {
    /// Whether it wrote the object, which may have been deleted or have needed nothing.
    pub async fn one(&self, object: &mut Value, faults: &mut BTreeSet<Fault>) -> Result<bool, Error> {
        let (cluster, objects) = (self.session.cluster, &self.storage.objects);
        let mut is_dry_run = self.pass == Pass::DryRun || self.migration.may_drop_entries;
        let (mut moved, mut is_written) = (Moved::Retired, false);
        // The entries from before a write that changed them.
        let mut former: Option<Vec<Value>> = None;
        for attempt in 1..=MOST_ATTEMPTS {
            let entries = former.as_deref().unwrap_or(managed_fields(object));
            let Some(entries) = self.entries(object, entries, moved, is_written, faults).await else {
                return Ok(is_written);
            };
            let has_new_entries = entries != managed_fields(object);
            if !has_new_entries && (is_written || self.pass == Pass::ManagedFields) {
                return Ok(is_written);
            }
            // The resource version makes the answer comparable. The server retries an empty patch by itself.
            let is_blind = !has_new_entries && attempt > MOST_ATTEMPTS / 2;
            let patch = patch(Some(&*object).filter(|_| !is_blind), Some(&entries[..]).filter(|_| has_new_entries));
            let written = match cluster.patch(objects, object, patch.dry_run(is_dry_run)).await {
                Err(error @ (Error::Conflict(_) | Error::NotFound)) => {
                    let Some(now) = cluster.read(objects, object).await? else { return Ok(is_written) };
                    let is_same = now["metadata"]["uid"] == object["metadata"]["uid"];
                    if error == Error::NotFound && is_same {
                        faults.insert(Fault::Refused("its namespace does not exist".to_owned()));
                        return Ok(false);
                    }
                    former = former.filter(|_| is_same && managed_fields(&now).is_empty());
                    *object = now;
                    continue;
                }
                outcome => outcome?,
            };
            let changed = if is_blind { Vec::new() } else { changed_values(object, &written) };
            faults.extend(changed.iter().map(|path| Fault::Changed(self.storage.field(path))));
            let is_dropped = !entries.is_empty() && managed_fields(&written).is_empty();
            self.has_seen_drop.set(self.has_seen_drop.get() || is_dropped);
            if is_dropped && moved == Moved::All {
                faults.insert(Fault::OwnershipLost);
            }
            if is_dry_run {
                match moved {
                    Moved::Retired if is_dropped => moved = Moved::All,
                    _ if self.pass == Pass::DryRun => return Ok(true),
                    _ if faults.iter().all(|fault| self.accepts(fault)) => is_dry_run = false,
                    _ => return Ok(false),
                }
                continue;
            }
            // The server gives the storage version's defaults to whoever writes first.
            if !(managed_fields(&written).iter().any(is_own) || (is_dropped && moved == Moved::Retired)) {
                return Ok(true);
            }
            // A conversion may have failed only once.
            if is_dropped && is_written {
                moved = Moved::All;
            }
            (*object, former, is_written) = (written, Some(entries).filter(|_| is_dropped || !is_blind), true);
        }
        Err(Error::Conflict(Vec::new()))
    }

    /// The `managedFields` to leave the object with. `None` where it must not be written.
    async fn entries(
        &self,
        object: &Value,
        all: &[Value],
        moved: Moved,
        is_repair: bool,
        faults: &mut BTreeSet<Fault>,
    ) -> Option<Vec<Value>> {
        let prefix = format!("{}/", self.storage.objects.group);
        let is_in = |entry: &Value, version: &str| text(&entry["apiVersion"]).strip_prefix(&prefix) == Some(version);
        let is_retired = |entry: &Value| self.migration.plan.retire.iter().any(|retired| is_in(entry, retired));
        let moves = |entry: &Value| match moved {
            Moved::Retired => is_retired(entry),
            Moved::All => text(&entry["apiVersion"]).starts_with(&prefix) && !is_in(entry, self.storage.name()),
        };
        let (old, mut entries): (Vec<Value>, Vec<Value>) =
            all.iter().filter(|entry| !is_own(entry)).cloned().partition(moves);
        if old.is_empty() {
            return Some(entries);
        }
        // Where the plan has named such managers, only a policy lets the migration get this far.
        let is_in_the_way = |entry: &&Value| {
            self.ownership.has_version_of(entry)
                && applies(entry, object, all)
                && !(is_repair || (self.migration.has_appliers && is_retired(entry)))
        };
        if let Some(entry) = old.iter().find(is_in_the_way) {
            faults.insert(Fault::Applied(
                quoted(text(&entry["manager"])),
                shortened(text(&entry["apiVersion"]), 320).into(),
            ));
            return None;
        }
        let is_complete = self.ownership.move_entries(object, old, &mut entries).await;
        faults.extend((!is_complete).then_some(Fault::OwnershipLost));
        Some(entries).filter(|_| is_complete || is_repair || self.accepts(&Fault::OwnershipLost))
    }
}

/// It fails if `unchanged` has been written since.
fn patch(unchanged: Option<&Value>, entries: Option<&[Value]>) -> Patch {
    let version = unchanged.map(|object| ("resourceVersion", object["metadata"]["resourceVersion"].clone()));
    // An empty list would leave the entries as they are.
    let entries =
        entries.map(|entries| ("managedFields", if entries.is_empty() { json!([{}]) } else { json!(entries) }));
    Patch::merge(json!({"metadata": Value::from_iter(version.into_iter().chain(entries))}))
}

fn is_own(entry: &Value) -> bool {
    entry["manager"] == FIELD_MANAGER
}
