//! The controllers that keep pods running, and the budget for disrupting those pods.
//!
//! Upstream: `pkg/apis/apps/validation/validation.go` and `pkg/apis/policy/validation/validation.go` in
//! kubernetes/kubernetes.

use super::common::{self, count_or_percent};
use super::{pod, storage};
use crate::builtin::field::Field;
use crate::builtin::formats::DNS_LABEL;

fn counts(spec: &Field<'_>) {
    spec.none_negative(&["replicas", "minReadySeconds"]);
}

fn selector(spec: &Field<'_>) {
    let selector = spec.get("selector");
    let help = "add `matchLabels` with the labels of the pod template";
    selector.invalid_if(selector.count() == 0, "must select some labels", help);
    common::selector(&selector);
    common::selected(
        &spec.get("template.metadata.labels"),
        &selector.get("matchLabels"),
        &selector.get("matchExpressions"),
    );
}

/// The pods of these controllers never finish.
fn never_finishes(pod: &Field<'_>) {
    pod.get("restartPolicy").one_of(&["Always"]);
    pod.get("activeDeadlineSeconds").forbidden_if(true, "outside a Job or a bare pod");
}

pub fn replica_set(spec: &Field<'_>) {
    counts(spec);
    selector(spec);
    never_finishes(&spec.get("template.spec"));
    pod::template(&spec.get("template"));
}

pub fn replication_controller(spec: &Field<'_>) {
    counts(spec);
    spec.get("selector").required_if(true, "when the template has no labels");
    spec.get("template").required().if_set(|template| {
        common::selected(
            &template.get("metadata.labels"),
            &spec.get("selector"),
            &spec.get("selector.matchExpressions"),
        );
        never_finishes(&template.get("spec"));
        pod::template(template);
    });
}

pub fn deployment(spec: &Field<'_>) {
    replica_set(spec);
    spec.get("revisionHistoryLimit").at_least(0);
    let (deadline, ready) = (spec.get("progressDeadlineSeconds"), spec.get("minReadySeconds").int().unwrap_or(0));
    let is_short = deadline.int().is_some_and(|seconds| seconds <= ready);
    deadline.invalid_if(is_short, "must be more than `minReadySeconds`", format_args!("write more than {ready}"));
    let is_recreated = spec.get("strategy.type").one_of(&["RollingUpdate", "Recreate"]).text() == "Recreate";
    let rolling = spec.get("strategy.rollingUpdate");
    rolling.forbidden_if(is_recreated, "with `type: Recreate`");
    let (unavailable, surge) = (rolling.get("maxUnavailable"), rolling.get("maxSurge"));
    let amounts = (count_or_percent(&unavailable, false), count_or_percent(&surge, true));
    unavailable.invalid_if(amounts == (Some(0), Some(0)), "is not allowed while `maxSurge` is 0", "raise one of them");
}

pub fn daemon_set(spec: &Field<'_>) {
    replica_set(spec);
    spec.get("revisionHistoryLimit").at_least(0);
    if spec.get("updateStrategy.type").one_of(&["RollingUpdate", "OnDelete"]).text() == "OnDelete" {
        return;
    }
    let rolling = spec.get("updateStrategy.rollingUpdate");
    let (unavailable, surge) = (rolling.get("maxUnavailable"), rolling.get("maxSurge"));
    let stops_first = count_or_percent(&unavailable, false) != Some(0);
    let starts_first = count_or_percent(&surge, false).is_some_and(|amount| amount != 0);
    unavailable.invalid_if(!stops_first && !starts_first, "is not allowed while `maxSurge` is 0", "raise one of them");
    surge.invalid_if(
        stops_first && starts_first,
        "must be 0 unless `maxUnavailable` is 0",
        "write `maxUnavailable: 0`",
    );
}

pub fn stateful_set(spec: &Field<'_>) {
    counts(spec);
    selector(spec);
    never_finishes(&spec.get("template.spec"));
    let unavailable = spec.get("updateStrategy.rollingUpdate.maxUnavailable");
    unavailable.invalid_if(count_or_percent(&unavailable, false) == Some(0), "must not be 0", "write 1 or more");
    spec.get("podManagementPolicy").one_of(&["OrderedReady", "Parallel"]);
    let strategy = spec.get("updateStrategy");
    let is_on_delete = strategy.get("type").one_of(&["RollingUpdate", "OnDelete"]).text() == "OnDelete";
    strategy.get("rollingUpdate").forbidden_if(is_on_delete, "with `type: OnDelete`").get("partition").at_least(0);
    spec.get("ordinals.start").at_least(0);
    for event in ["whenDeleted", "whenScaled"] {
        spec.get("persistentVolumeClaimRetentionPolicy").get(event).one_of(&["Retain", "Delete"]);
    }
    if spec.since(33) {
        spec.get("serviceName").is(&DNS_LABEL);
    }
    // Earlier versions leave these to be refused when the controller makes a pod or a claim.
    if spec.since(34) {
        spec.each("volumeClaimTemplates").for_each(|claim| storage::claim(&claim.get("spec")));
        let claims = spec.each("volumeClaimTemplates").map(|claim| claim.get("metadata.name").text()).collect();
        pod::template_with_claims(&spec.get("template"), Some(&claims));
    }
}

pub fn disruption_budget(spec: &Field<'_>) {
    spec.at_most_one(&["minAvailable", "maxUnavailable"]);
    count_or_percent(&spec.get("minAvailable"), false);
    count_or_percent(&spec.get("maxUnavailable"), false);
    common::selector(&spec.get("selector"));
    spec.get("unhealthyPodEvictionPolicy").one_of(&["IfHealthyBudget", "AlwaysAllow"]);
}
