//! HorizontalPodAutoscalers.
//!
//! Upstream: `pkg/apis/autoscaling/validation/validation.go` in kubernetes/kubernetes.

use super::common;
use super::resources::CONTAINER_RESOURCE;
use crate::builtin::field::Field;
use crate::builtin::formats::{DNS_LABEL, PATH_SEGMENT};

/// Each type of metric, and the field that describes it.
const SOURCES: [(&str, &str); 5] = [
    ("Resource", "resource"),
    ("ContainerResource", "containerResource"),
    ("Pods", "pods"),
    ("Object", "object"),
    ("External", "external"),
];

pub fn autoscaler(spec: &Field<'_>, version: &str) {
    let (least, most) = (spec.get("minReplicas"), spec.get("maxReplicas"));
    least.at_least(0).by_default(|least| {
        least.at_least(if least.since(37) { 0 } else { 1 });
    });
    let can_wake = spec.each("metrics").any(|metric| matches!(metric.get("type").text(), "Object" | "External"));
    let help = "add such a metric, or write `minReplicas: 1`";
    least.invalid_if(least.int() == Some(0) && !can_wake, "needs an `Object` or `External` metric", help);
    let is_below = most.required().at_least(1).is_set() && most.int() < least.int();
    most.invalid_if(is_below, "must be at least `minReplicas`", "raise it, or lower `minReplicas`");
    let target = spec.get("scaleTargetRef");
    reference(&target);
    let api_version = target.get("apiVersion");
    let lacks_group = !api_version.text().contains('/') && target.get("kind").text() != "ReplicationController";
    api_version.invalid_if(
        lacks_group && spec.since(34),
        "must name a group and a version",
        "write one such as `apps/v1`",
    );
    spec.get("targetCPUUtilizationPercentage").at_least(1);
    for metric in spec.each("metrics") {
        let chosen = metric.get("type").required_one_of(&SOURCES.map(|(name, _)| name)).text();
        for (name, field) in SOURCES.iter().filter(|_| SOURCES.iter().any(|(name, _)| *name == chosen)) {
            metric.get(field).set_only_if(*name == chosen, &format!("the type is `{name}`"));
            if version != "v2beta1" {
                metric.get(field).if_set(|each| source(name, each));
            }
        }
    }
    ["behavior.scaleUp", "behavior.scaleDown"].into_iter().for_each(|name| scaling_rules(&spec.get(name)));
}

fn reference(reference: &Field<'_>) {
    reference.get("kind").required().is(&PATH_SEGMENT);
    reference.get("name").required().is(&PATH_SEGMENT);
    let api_version = reference.get("apiVersion");
    let is_wrong = api_version.text().matches('/').count() > 1 && reference.since(34);
    api_version.invalid_if(is_wrong, "must have at most one slash", "write one such as `apps/v1`");
}

fn source(metric_type: &str, source: &Field<'_>) {
    let target = source.get("target");
    target.get("type").required_one_of(&["Utilization", "Value", "AverageValue"]);
    common::positive(&target.get("value"));
    common::positive(&target.get("averageValue"));
    target.get("averageUtilization").at_least(1);
    if metric_type.ends_with("Resource") {
        source.get("name").required();
        target.exactly_one(&["averageUtilization", "averageValue"]);
    } else {
        source.get("metric.name").required().is(&PATH_SEGMENT);
    }
    match metric_type {
        "ContainerResource" => {
            source.get("name").is(&CONTAINER_RESOURCE);
            source.get("container").required().is(&DNS_LABEL);
        }
        "Pods" => {
            target.require(&["averageValue"]);
        }
        "Object" => {
            reference(&source.get("describedObject"));
            target.get("value").required_if(!target.has("averageValue"), "when there is no `averageValue`");
        }
        "External" => {
            target.exactly_one(&["value", "averageValue"]);
        }
        _ => {}
    }
}

fn scaling_rules(rules: &Field<'_>) {
    rules.get("stabilizationWindowSeconds").within(0..=3600);
    rules.get("selectPolicy").one_of(&["Max", "Min", "Disabled"]);
    common::not_negative(&rules.get("tolerance"));
    let policies = rules.get("policies");
    policies.invalid_if(
        policies.is_set() && policies.count() == 0,
        "must not be empty",
        "remove it to get the defaults",
    );
    for policy in policies.items() {
        policy.get("type").required_one_of(&["Pods", "Percent"]);
        policy.get("value").required().at_least(1);
        policy.get("periodSeconds").required().within(1..=1800);
    }
}
