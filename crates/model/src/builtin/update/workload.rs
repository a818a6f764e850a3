//! What stays in a controller or a Job.

use super::difference::Update;
use crate::builtin::Reason;

const SELECTOR: &str = "keep the selector, and put new labels only in the template; or create the workload under a new name \
    and remove this one once that is ready";
const STATEFUL_SET: &str = "keep it as it is; or run `kubectl delete statefulset NAME --cascade=orphan`, which leaves \
                            the pods and their claims in place, and apply again. To grow a volume, edit each claim \
                            first";
const JOB: &str = "give the Job a new name, so that it runs as a new one";

/// While a Job is suspended and has never run, where its pods will go may still change.
const SCHEDULING: &[&str] = &[
    "metadata.labels",
    "metadata.annotations",
    "spec.nodeSelector",
    "spec.tolerations",
    "spec.schedulingGates",
    "spec.affinity.nodeAffinity",
];

pub fn controller(update: &Update<'_>, kind: &str) {
    let spec = update.get("spec");
    spec.keep(&["selector"], SELECTOR);
    if kind == "StatefulSet" {
        spec.keep(&["serviceName", "podManagementPolicy", "volumeClaimTemplates"], STATEFUL_SET);
        if !spec.new.since(31) {
            spec.keep(&["revisionHistoryLimit"], STATEFUL_SET);
        }
    }
}

pub fn job(spec: &Update<'_>) {
    spec.keep(
        &["selector", "completionMode", "podFailurePolicy", "backoffLimitPerIndex", "managedBy", "successPolicy"],
        JOB,
    );
    let is_suspended = spec.old["suspend"] == true;
    let resources = ["spec.containers.resources", "spec.initContainers.resources"];
    let mutable = [SCHEDULING, if spec.new.since(36) { &resources } else { &[] }].concat();
    spec.get("template").keep_all_but(if is_suspended { &mutable } else { &[] }, JOB);
    let completions = spec.get("completions");
    if spec.new.get("completionMode").text() != "Indexed" || !spec.new.since(27) {
        completions.keep_all_but(&[], JOB);
    } else if completions.differs() && completions.new.value != spec.new.get("parallelism").value {
        let help = "give `parallelism` the same value, or give the Job a new name";
        completions.new.report(Reason::Immutable, "can change only to the value of `parallelism`", help);
    }
}
