//! The one line that sums a verdict up.

use super::Item;
use crate::finding::Severity;
use crate::kube_version::KubeVersion;
use crate::words::{counted, listed};

/// What was judged.
pub struct Summary {
    pub objects: usize,
    pub skipped_files: usize,
    pub target: KubeVersion,
}

impl Summary {
    pub(super) fn line(&self, allowed: bool, items: &[Item<'_>]) -> String {
        let count = |(severity, noun): (Severity, &str)| {
            let count = items.iter().filter(|item| item.finding.severity == severity).count();
            (count > 0).then(|| counted(count, noun))
        };
        let nouns = [(Severity::Error, "error"), (Severity::Warning, "warning"), (Severity::Info, "note")];
        let counts: Vec<String> = nouns.into_iter().filter_map(count).collect();
        let skipped = match self.skipped_files {
            0 => String::new(),
            files => format!("; skipped {} with no manifest", counted(files, "file")),
        };
        format!(
            "{}: {} in {}, for Kubernetes {}{skipped}\n",
            super::decision(allowed),
            if counts.is_empty() { "no findings".to_owned() } else { listed(counts, "and") },
            counted(self.objects, "object"),
            self.target,
        )
    }
}
