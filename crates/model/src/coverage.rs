//! The record of what was checked, and of why the rest was not.

use crdgate_common::words::{counted, listed_up_to};
use serde::Serialize;

/// As `--output json` prints it. Each object is either checked or skipped.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Coverage {
    pub objects: usize,
    pub checked: usize,
    pub skipped: Vec<Skipped>,
    /// Files that were not read as manifests, so that their objects are not counted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped_files: Vec<Skipped>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Skipped {
    /// It reads after a colon or in brackets: "no CRD in sight".
    pub reason: &'static str,
    pub count: usize,
}

impl Coverage {
    pub fn add_checked(&mut self) {
        self.objects += 1;
        self.checked += 1;
    }

    pub fn skip_objects(&mut self, reason: &'static str, count: usize) {
        self.objects += count;
        add(&mut self.skipped, reason, count);
    }

    pub fn skip_files(&mut self, reason: &'static str, count: usize) {
        add(&mut self.skipped_files, reason, count);
    }

    pub fn extend(&mut self, other: Self) {
        self.objects += other.checked;
        self.checked += other.checked;
        other.skipped.iter().for_each(|skipped| self.skip_objects(skipped.reason, skipped.count));
        other.skipped_files.iter().for_each(|skipped| self.skip_files(skipped.reason, skipped.count));
    }

    /// "skipped 2 objects (no CRD in sight) and 1 file (no manifest)".
    pub fn describe_skipped(&self) -> Option<String> {
        let objects = self.skipped.iter().map(|skipped| (skipped, "object"));
        let all = objects.chain(self.skipped_files.iter().map(|skipped| (skipped, "file")));
        let skipped = listed_up_to(
            usize::MAX,
            all.map(|(Skipped { reason, count }, noun)| format!("{} ({reason})", counted(count, noun))),
            "and",
        );
        (!skipped.is_empty()).then(|| format!("skipped {skipped}"))
    }
}

fn add(skipped: &mut Vec<Skipped>, reason: &'static str, count: usize) {
    match skipped.iter_mut().find(|known| known.reason == reason) {
        Some(known) => known.count += count,
        None => skipped.extend((count > 0).then_some(Skipped { reason, count })),
    }
}
