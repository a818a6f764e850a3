//! The node ports and addresses that only one Service can hold.

use crdgate_common::json::{items, text};
use crdgate_common::path::Path;
use crdgate_common::words::shortened;
use crdgate_model::finding::{Finding, Rule};
use crdgate_model::plan::{Listed, Tool};
use serde_json::Value;

use super::admission::Review;
use super::state::{Held, Kind, Source, name_of};

pub const SERVICE: Kind<'static> = ("", "Service");

pub static RULES: &[&Rule] = &[&TAKEN];

static TAKEN: Rule = Rule::error(
    "apply/already-allocated",
    "A Service asks for a node port or a cluster IP that another Service holds",
    "Each is given to one Service in the whole cluster. Helm and Flux create objects before they delete any, so a \
     Service that is renamed cannot keep its node port in the same upgrade.",
);

/// Each with its place, and what it is.
fn allocations(service: &Value) -> Vec<(Path, &'static str, String)> {
    let spec = &service["spec"];
    let ports = items(&spec["ports"]).iter().enumerate();
    let ports = ports.map(|(index, port)| (Path::from("spec.ports").index(index).key("nodePort"), &port["nodePort"]));
    let ports = ports.chain([("spec.healthCheckNodePort".into(), &spec["healthCheckNodePort"])]);
    let has_node_ports = matches!(text(&spec["type"]), "NodePort" | "LoadBalancer");
    let ports = ports.filter(|(_, port)| has_node_ports && port.as_u64() > Some(0));
    let address = spec["clusterIP"].as_str().filter(|address| address.parse::<std::net::IpAddr>().is_ok());
    let address = address.map(|address| ("spec.clusterIP".into(), "cluster IP", address.to_owned()));
    ports.map(|(path, port)| (path, "node port", port.to_string())).chain(address).collect()
}

pub fn check(review: &Review<'_, '_>) -> Option<Finding> {
    let Review { state, planned, request, at } = *review;
    let holds = |service: &Value, wanted: &str| allocations(service).iter().any(|(.., held)| held == wanted);
    let wanted = request.is(SERVICE.1).then(|| allocations(request.object))?;
    let mut taken = wanted
        .into_iter()
        .filter(|(.., wanted)| !request.old.is_some_and(|old| holds(old, wanted)))
        .filter_map(|(path, what, wanted)| {
            let is_itself = |other: &Value| {
                let (namespace, name) = name_of(other);
                name == planned.document.name()
                    && (namespace == request.namespace || namespace.is_empty() || request.namespace.is_empty())
            };
            let is_holder = |other: &Held<'_>| {
                other.source != Source::Later && !is_itself(other.value) && holds(other.value, &wanted)
            };
            let holder =
                state.list(SERVICE, "", Listed::Mentioning(wanted.clone()), at).0.into_iter().find(is_holder)?;
            let is_installed = holder.source == Source::Installed;
            let by = match name_of(holder.value) {
                _ if is_installed && state.is_review() => "another Service".to_owned(),
                ("", name) => format!("the Service {}", shortened(name, 63)),
                (namespace, name) => format!("the Service {}/{}", shortened(namespace, 63), shortened(name, 63)),
            };
            let finding = Finding::new(&TAKEN, path, format!("the {what} {wanted} is held by {by}"));
            let help =
                format!("choose another {what}, leave it out to have one assigned, or delete that Service first");
            let may_go_first = state.applier().tool == Some(Tool::ArgoCd) || state.context.steps.may_delete_first;
            Some(finding.help(help).advisory_if(is_installed && may_go_first))
        });
    taken.next()
}
