//! A container's environment, and the references to a pod's own fields that volumes share with it.
//!
//! Upstream: `pkg/apis/core/validation/validation.go` in kubernetes/kubernetes.

use crate::builtin::field::Field;
use crate::builtin::formats::{self, DATA_KEY, DNS_SUBDOMAIN, ENV_NAME, FieldFormat, QUALIFIED_NAME, STRICT_ENV_NAME};

const FIELDS: &[&str] = &[
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
    "spec.nodeName",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.podIP",
    "status.podIPs",
    "status.hostIPs",
];
const SOURCES: &[&str] = &["fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef", "fileKeyRef"];
const RESOURCES: &[&str] = &[
    "limits.cpu",
    "limits.memory",
    "limits.ephemeral-storage",
    "requests.cpu",
    "requests.memory",
    "requests.ephemeral-storage",
];
const BYTE_DIVISORS: &[&str] = &["1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei"];

/// The server reads the name in `envFrom` as a prefix, so it may end in a hyphen.
const SOURCE_NAME: FieldFormat = FieldFormat {
    fault: |text| (DNS_SUBDOMAIN.fault)(&text.strip_suffix('-').map_or(text.into(), |start| format!("{start}a"))),
    help: DNS_SUBDOMAIN.help,
};

pub fn check(container: &Field<'_>) {
    for variable in container.each("env") {
        name(variable.get("name").required());
        variable.get("valueFrom").if_set(source).forbidden_if(variable.has("value"), "together with `value`");
    }
    for from in container.each("envFrom") {
        name(&from.get("prefix"));
        for reference in ["configMapRef", "secretRef"].map(|name| from.get(name)).iter().filter(|it| it.is_set()) {
            reference.get("name").required().is(&SOURCE_NAME);
        }
        from.exactly_one(&["configMapRef", "secretRef"]);
    }
}

fn name(name: &Field<'_>) {
    name.is(&ENV_NAME);
    if !name.since(32) {
        name.by_default(|name| {
            name.is(&STRICT_ENV_NAME);
        });
    }
}

fn source(source: &Field<'_>) {
    let sources = SOURCES.iter().copied().filter(|name| *name != "fileKeyRef" || source.since(35));
    let check = |source: &Field<'_>| _ = source.exactly_one(&sources.collect::<Vec<_>>());
    // A `fileKeyRef` is dropped, unless its feature gate is on.
    if source.count() == 0 && !source.since(35) {
        source.by_default(check)
    } else {
        check(source)
    }
    source.get("fileKeyRef").if_set(|file| {
        file.get("key").required().is(&ENV_NAME);
        file.get("volumeName").required().is(&formats::DNS_LABEL);
        file.get("path").required().is(&formats::NO_PARENT);
    });
    source.get("fieldRef").if_set(|reference| field_reference(reference, FIELDS));
    source.get("resourceFieldRef").if_set(resource_reference);
    for reference in ["configMapKeyRef", "secretKeyRef"].map(|name| source.get(name)).iter().filter(|it| it.is_set()) {
        reference.get("name").required().is(&DNS_SUBDOMAIN);
        reference.get("key").required().is(&DATA_KEY);
    }
}

pub fn field_reference(reference: &Field<'_>, fields: &[&str]) {
    reference.get("apiVersion").one_of(&["v1"]);
    let path = reference.get("fieldPath");
    let key = match path.text().strip_suffix("']").and_then(|start| start.split_once("['")) {
        Some(("metadata.labels", key)) => key.to_owned(),
        Some(("metadata.annotations", key)) => key.to_lowercase(),
        // The old name of `spec.nodeName`.
        _ if path.text() == "spec.host" && fields.contains(&"spec.nodeName") => return,
        _ => {
            path.required_one_of(fields);
            return;
        }
    };
    if let Some(fault) = (QUALIFIED_NAME.fault)(&key) {
        path.invalid(format_args!("must name a valid key, and this one {fault}"), QUALIFIED_NAME.help);
    }
}

pub fn resource_reference(reference: &Field<'_>) {
    let (resource, divisor) = (reference.get("resource"), reference.get("divisor"));
    if !["limits.hugepages-", "requests.hugepages-"].iter().any(|start| resource.text().starts_with(start)) {
        resource.required_one_of(RESOURCES);
    }
    let allowed = if resource.text().ends_with(".cpu") { &["1", "1m"] } else { BYTE_DIVISORS };
    let equals =
        |text: &&str| formats::quantity(text).zip(divisor.quantity()).is_some_and(|(a, b)| a.compare(&b).is_eq());
    if !allowed.iter().chain(&["0"]).any(equals) {
        divisor.one_of(allowed);
    }
}
