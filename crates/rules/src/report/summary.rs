//! The one line that sums a verdict up.

use crdgate_common::kube_version::KubeVersion;
use crdgate_common::words::{counted, listed, printable};
use crdgate_model::finding::Severity;

use super::{Item, Verdict};

/// What the objects were judged for.
pub struct Summary {
    pub target: KubeVersion,
    /// The name of the cluster, if one was asked.
    pub cluster: Option<String>,
}

impl Summary {
    pub(super) fn line(&self, verdict: &Verdict, items: &[Item<'_>]) -> String {
        let Verdict { allowed, coverage, .. } = verdict;
        let count = |(severity, noun): (Severity, &str)| {
            let count = items.iter().filter(|item| item.finding.severity == severity).count();
            (count > 0).then(|| counted(count, noun))
        };
        let nouns = [(Severity::Error, "error"), (Severity::Warning, "warning"), (Severity::Info, "note")];
        let excepted = verdict.items().iter().filter(|item| item.finding.evidence.is_excepted).count();
        let excepted = (excepted > 0).then(|| counted(excepted, "excepted finding"));
        let counts: Vec<String> = nouns.into_iter().filter_map(count).chain(excepted).collect();
        let cluster = self.cluster.as_ref().map(|name| format!(" in the cluster {}", printable(name)));
        let skipped = coverage.describe_skipped().map(|skipped| format!("; {skipped}"));
        let counts = if counts.is_empty() { "no findings".to_owned() } else { listed(counts, "and") };
        let objects = counted(coverage.objects, "object");
        format!(
            "{}: {}, for Kubernetes {}{}{}\n",
            super::decision(*allowed),
            // Where some were skipped, how many were checked matters most.
            match coverage.checked < coverage.objects {
                true => format!("checked {} of {objects}, with {counts}", coverage.checked),
                false => format!("{counts} in {objects}"),
            },
            if verdict.targets.is_empty() { self.target.to_string() } else { versions_in_words(&verdict.targets) },
            cluster.unwrap_or_default(),
            skipped.unwrap_or_default(),
        )
    }
}

/// "1.29 to 1.31 and 1.34", for versions in order.
pub fn versions_in_words(versions: &[KubeVersion]) -> String {
    let run = |run: &[KubeVersion]| match run {
        [first, .., last] => format!("{first} to {last}"),
        one => listed(one, "and"),
    };
    listed(versions.chunk_by(|one, next| one.0.checked_add(1) == Some(next.0)).map(run), "and")
}
