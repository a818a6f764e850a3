//! One container of a pod.
//!
//! Upstream: `pkg/apis/core/validation/validation.go` in kubernetes/kubernetes.

use std::collections::HashSet;

use super::common::{PORTS, PROTOCOLS, refers};
use super::pod::Pod;
use super::{env, probe, resources, security};
use crate::builtin::field::{Field, unique};
use crate::builtin::formats::{DNS_LABEL, NO_PARENT, PORT_NAME, RELATIVE_PATH};

pub fn regular(container: &Field<'_>, pod: &Pod<'_>) {
    check(container, pod);
    probe::check(container, &pod.spec);
    container.get("restartPolicy").by_default(|policy| {
        policy.forbidden_if(policy.since(29) && !policy.since(34), "outside an init container");
    });
    if pod.spec.has("hostNetwork") {
        for port in container.each("ports") {
            let (host, own) = (port.get("hostPort"), port.get("containerPort"));
            let demand = "must equal `containerPort` with `hostNetwork: true`";
            host.invalid_if(host.is_set() && host.value != own.value, demand, "remove it, or write the same port");
        }
    }
}

pub fn init(container: &Field<'_>, pod: &Pod<'_>) {
    check(container, pod);
    let policy = container.get("restartPolicy");
    if policy.since(29) && !policy.since(34) {
        policy.by_default(|policy| {
            policy.one_of(&["Always"]);
        });
    }
    if policy.text() == "Always" {
        return probe::check(container, &pod.spec);
    }
    for name in ["lifecycle", "livenessProbe", "readinessProbe", "startupProbe"] {
        container.get(name).forbidden_if(true, "in an init container without `restartPolicy: Always`");
    }
}

fn restart_rules(container: &Field<'_>) {
    let rules = container.get("restartPolicyRules");
    if container.since(35) {
        let policy = container.get("restartPolicy");
        policy.required_if(rules.count() > 0, "with `restartPolicyRules`").one_of(&["Always", "Never", "OnFailure"]);
    }
    for rule in rules.at_most_items(20).items() {
        rule.get("action").required_one_of(if rule.since(36) {
            &["Restart", "RestartAllContainers"]
        } else {
            &["Restart"]
        });
        rule.get("exitCodes").required().if_set(|codes| {
            codes.get("operator").required_one_of(&["In", "NotIn"]);
            codes.get("values").at_most_items(255);
        });
    }
}

fn check(container: &Field<'_>, pod: &Pod<'_>) {
    container.get("name").required().is(&DNS_LABEL);
    container.get("image").required();
    restart_rules(container);
    for file in container.each("env").map(|variable| variable.get("valueFrom.fileKeyRef.volumeName")) {
        let is_it = |volume: Field<'_>| volume.get("name").value == file.value && volume.has("emptyDir");
        let demand = "must name an `emptyDir` entry of `volumes`";
        file.invalid_if(file.is_set() && !pod.spec.each("volumes").any(is_it), demand, "add such a volume");
    }
    container.get("imagePullPolicy").one_of(&["Always", "IfNotPresent", "Never"]);
    container.get("terminationMessagePolicy").one_of(&["File", "FallbackToLogsOnError"]);
    for port in container.each("ports") {
        port.get("name").is(&PORT_NAME);
        port.get("containerPort").required().within(PORTS);
        port.get("hostPort").within(PORTS);
        port.get("protocol").one_of(PROTOCOLS);
    }
    unique(container.each("ports").map(|port| port.get("name")), "name");
    env::check(container);
    mounts(container, pod);
    devices(container, pod);
    resources::of_container(&container.get("resources"), pod);
    container.get("securityContext").if_set(|context| security::container(context, &pod.spec));
    resize_policy(container, pod);
}

fn mounts(container: &Field<'_>, pod: &Pod<'_>) {
    let is_privileged = container.get("securityContext.privileged").value == true;
    for mount in container.each("volumeMounts") {
        refers(mount.get("name").required(), &pod.volumes, "volumes");
        mount.require(&["mountPath"]).at_most_one(&["subPath", "subPathExpr"]);
        mount.get("subPath").is(&RELATIVE_PATH);
        mount.get("subPathExpr").is(&RELATIVE_PATH);
        let propagation = mount.get("mountPropagation");
        propagation.one_of(&["None", "HostToContainer", "Bidirectional"]).invalid_if(
            propagation.text() == "Bidirectional" && !is_privileged,
            "is not allowed in a container that is not privileged",
            "write `HostToContainer`, or set `securityContext.privileged`",
        );
        let recursive = mount.get("recursiveReadOnly");
        if recursive.is_set() && recursive.text() != "Disabled" {
            recursive.one_of(&["Disabled", "IfPossible", "Enabled"]);
            recursive.forbidden_if(!mount.has("readOnly"), "without `readOnly: true`");
            recursive.forbidden_if(!matches!(propagation.text(), "" | "None"), "with mount propagation");
        }
    }
    unique(container.each("volumeMounts").map(|mount| mount.get("mountPath")), "path");
}

fn devices(container: &Field<'_>, pod: &Pod<'_>) {
    if !container.has("volumeDevices") {
        return;
    }
    let has_own_users = pod.spec.get("hostUsers").value == false && container.since(34);
    container.get("volumeDevices").forbidden_if(has_own_users, "with `hostUsers: false`");
    let mounted = |key| container.each("volumeMounts").map(|mount| mount.get(key).text()).collect::<HashSet<_>>();
    let (names, paths) = (mounted("name"), mounted("mountPath"));
    for device in container.each("volumeDevices") {
        let (name, path) = (device.get("name"), device.get("devicePath"));
        refers(name.required(), &pod.volumes, "volumes");
        let is_claimed = pod.claimed_volumes.contains(name.text());
        name.invalid_if(!is_claimed, "must name a claim or an ephemeral volume", "mount it under `volumeMounts`");
        name.invalid_if(
            names.contains(name.text()),
            "must not also be listed under `volumeMounts`",
            "keep the mount or the device",
        );
        path.required().is(&NO_PARENT);
        path.invalid_if(paths.contains(path.text()), "must not be the path of a mount", "choose another path");
    }
    unique(container.each("volumeDevices").map(|device| device.get("name")), "name");
    unique(container.each("volumeDevices").map(|device| device.get("devicePath")), "path");
}

fn resize_policy(container: &Field<'_>, pod: &Pod<'_>) {
    let never_restarts = pod.spec.get("restartPolicy").text() == "Never";
    for policy in container.each("resizePolicy") {
        policy.get("resourceName").required_one_of(&["cpu", "memory"]);
        let allowed: &[&str] = if never_restarts { &["NotRequired"] } else { &["NotRequired", "RestartContainer"] };
        policy.get("restartPolicy").required_one_of(allowed);
    }
    unique(container.each("resizePolicy").map(|policy| policy.get("resourceName")), "resource");
}
