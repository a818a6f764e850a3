//! A container's probes and lifecycle hooks.
//!
//! Upstream: `pkg/apis/core/validation/validation.go` in kubernetes/kubernetes.

use super::common::{self, PORTS};
use crate::builtin::field::Field;
use crate::builtin::formats::HEADER_NAME;

pub fn check(container: &Field<'_>, pod: &Field<'_>) {
    for name in ["livenessProbe", "readinessProbe", "startupProbe"] {
        container.get(name).if_set(|each| probe(each, name == "readinessProbe"));
    }
    for name in ["lifecycle.postStart", "lifecycle.preStop"] {
        container.get(name).if_set(|each| hook(each, pod));
    }
}

fn probe(probe: &Field<'_>, is_for_readiness: bool) {
    action(probe.exactly_one(&["httpGet", "exec", "tcpSocket", "grpc"]));
    probe.get("grpc").if_set(|grpc| {
        grpc.get("port").required().within(PORTS);
    });
    probe.none_negative(&[
        "initialDelaySeconds",
        "timeoutSeconds",
        "periodSeconds",
        "successThreshold",
        "failureThreshold",
    ]);
    let successes = probe.get("successThreshold");
    let demand = "must be 1 in a liveness or startup probe";
    successes.invalid_if(!is_for_readiness && successes.int() > Some(1), demand, "remove it");
    probe.get("terminationGracePeriodSeconds").forbidden_if(is_for_readiness, "in a readiness probe").at_least(1);
}

fn hook(hook: &Field<'_>, pod: &Field<'_>) {
    let check = |hook: &Field<'_>| action(hook.exactly_one(&["exec", "httpGet", "tcpSocket", "sleep"]));
    // A `sleep` is dropped, unless its feature gate is on.
    if hook.count() == 0 && !hook.since(30) {
        hook.by_default(check)
    } else {
        check(hook)
    }
    let (seconds, grace) = (hook.get("sleep.seconds"), pod.get("terminationGracePeriodSeconds").int());
    let demand = "must not exceed the pod's grace period";
    let is_longer = seconds.at_least(0).int() > grace.map(|grace| grace.max(1));
    seconds.invalid_if(is_longer, demand, "shorten it, or raise `terminationGracePeriodSeconds`");
}

fn action(handler: &Field<'_>) {
    handler.get("exec").if_set(|exec| {
        exec.get("command").required();
    });
    for name in ["httpGet", "tcpSocket"] {
        handler.get(name).if_set(|action| common::port(action.get("port").required()));
    }
    handler.get("httpGet.scheme").one_of(&["HTTP", "HTTPS"]);
    for header in handler.each("httpGet.httpHeaders") {
        header.get("name").required().is(&HEADER_NAME);
    }
}
