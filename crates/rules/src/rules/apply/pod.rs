//! What admission gives a pod, and asks of it.

use crdgate_common::json::text;
use crdgate_common::words::{listed_up_to, quoted};
use crdgate_model::finding::{Finding, Rule};
use crdgate_model::plan::Listed;
use crdgate_model::plan::admission::limit_range::{self, Breach};
use crdgate_model::plan::admission::pod_security::{ENFORCE, Level};
use crdgate_model::plan::admission::{filled, pods};
use serde_json::Value;

use super::admission::Review;
use super::dependency::Dependency;
use super::planned::Planned;
use super::state::{Found, Kind, Source, name_of};

pub const LIMIT_RANGE: Kind<'static> = ("", "LimitRange");
const PRIORITY_CLASS: Kind<'static> = ("scheduling.k8s.io", "PriorityClass");
const SERVICE_ACCOUNT: Kind<'static> = ("", "ServiceAccount");
/// The controller adds a dash and a hash of up to ten characters, and makes a label's value of that.
const LONGEST_STATEFUL_SET_NAME: usize = 52;

pub static RULES: &[&Rule] = &[&POD_SECURITY, &OUT_OF_RANGE, &CLASS_MISSING, &ACCOUNT_MISSING, &NAME_TOO_LONG];

static POD_SECURITY: Rule = Rule::error(
    "apply/pod-security",
    "A pod does not meet the Pod Security level of its namespace",
    "The label `pod-security.kubernetes.io/enforce` on a Namespace sets the level. The API server refuses a Pod that \
     does not meet it. It accepts a workload and then refuses its pods, which is a warning unless the workload is a \
     hook. crdgate cannot see a default level or exemptions in the API server's own configuration.",
);
static OUT_OF_RANGE: Rule = Rule::error(
    "apply/limit-range",
    "A pod or a claim is outside a LimitRange of its namespace",
    "The API server fills in the range's defaults, and then refuses what is below its minimum, above its maximum, or \
     requests more than its default limit. For the pods of a workload that is no hook, this is a warning.",
);
static CLASS_MISSING: Rule = Rule::error(
    "apply/class-missing",
    "A pod names a PriorityClass or a RuntimeClass that does not exist",
    "The API server refuses the pod, and likewise one whose `priority` is not that of its class. For the pods of a \
     workload that is no hook, this is a warning.",
);
static ACCOUNT_MISSING: Rule = Rule::error(
    "apply/service-account-missing",
    "A pod's ServiceAccount does not exist",
    "The API server refuses the pod. Helm waits for a `pre-install` hook before it applies any template, so a hook \
     that uses the chart's own ServiceAccount fails the install. For the pods of another workload, this is a warning.",
);
static NAME_TOO_LONG: Rule = Rule::warning(
    "apply/pod-label-too-long",
    "A StatefulSet's name is too long for its pods",
    "The controller labels each pod with the name and a hash, and a label's value holds 63 characters. The API server \
     accepts the StatefulSet and refuses its pods.",
);

fn ranges<'s>(review: &Review<'s, '_>) -> impl Iterator<Item = &'s Value> + use<'s> {
    let Review { state, request, at, .. } = *review;
    let all = state.list(LIMIT_RANGE, request.namespace, Listed::Objects, at).0.into_iter();
    let is_in_force = move |value: &&Value| name_of(value).0 == request.namespace;
    all.filter(|range| range.source != Source::Later).map(|range| range.value).filter(is_in_force)
}

/// A new pod with what the plugins add. These come before any webhook, and refuse a pod that needs what is not there.
pub fn complete(review: &Review<'_, '_>, found: &mut Vec<Finding>) -> Option<Value> {
    let Review { state, planned, request, at } = *review;
    if !request.is("Pod") || request.old.is_some() {
        return None;
    }
    let (mut pod, spec) = (request.object.clone(), &request.object["spec"]);
    let missing = |rule, kind, namespace, field: &'static str| {
        let name = spec[field].as_str().filter(|name| !name.is_empty())?;
        let path = crdgate_common::path::Path::from("spec").key(field);
        Dependency { kind, namespace, name, path }.missing(rule, state, planned, at)
    };
    if spec["serviceAccountName"] != "default" {
        let finding = missing(&ACCOUNT_MISSING, SERVICE_ACCOUNT, request.namespace, "serviceAccountName");
        // A control plane without controllers, as in tests, has no such account and does not ask for any.
        let is_bare = || matches!(state.get(SERVICE_ACCOUNT, "default", "default", at), Found::Absent);
        found.extend(finding.filter(|_| planned.is_hook || !is_bare()));
    }
    found.extend(missing(&CLASS_MISSING, ("node.k8s.io", "RuntimeClass"), "", "runtimeClassName"));
    let class = match text(&spec["priorityClassName"]) {
        "" => {
            let classes =
                state.list(PRIORITY_CLASS, "", Listed::Mentioning("globalDefault".to_owned()), at).0.into_iter();
            classes.filter(|it| it.source != Source::Later).map(|it| it.value).find(|it| it["globalDefault"] == true)
        }
        name => state.get(PRIORITY_CLASS, "", name, at).value(),
    };
    found.extend(missing(&CLASS_MISSING, PRIORITY_CLASS, "", "priorityClassName"));
    let is_known =
        class.is_some() || (spec["priorityClassName"].is_null() && state.has_cluster() && state.is_all_read());
    found.extend(other_priority(spec, class).filter(|_| is_known));
    ranges(review).for_each(|range| limit_range::fill_pod(range, &mut pod));
    filled::new_pod(&mut pod, class);
    Some(pod)
}

fn other_priority(spec: &Value, class: Option<&Value>) -> Option<Finding> {
    let (own, given) = (spec["priority"].as_i64()?, class.and_then(|class| class["value"].as_i64()).unwrap_or(0));
    let message = format!("it sets its priority to {own}, and admission gives it {given}");
    (own != given).then(|| Finding::new(&CLASS_MISSING, "spec.priority", message).help("set only `priorityClassName`"))
}

pub fn check(review: &Review<'_, '_>) -> Vec<Finding> {
    let request = review.request;
    if !request.is("Pod") {
        return Vec::new();
    }
    let images = |pod| Vec::from_iter(pods::containers(pod).map(|(_, container)| &container["image"]));
    // Pod Security passes over an update that cannot make a pod worse.
    let is_significant = request.old.is_none_or(|old| images(old) != images(request.object));
    let out_of_range = request.old.is_none().then(|| out_of_range(review, limit_range::check_pod)).flatten();
    out_of_range.into_iter().chain(is_significant.then(|| pod_security(review)).flatten()).collect()
}

pub fn out_of_range(review: &Review<'_, '_>, check: fn(&Value, &Value) -> Option<Breach>) -> Option<Finding> {
    ranges(review).find_map(|range| {
        let (path, breach) = check(range, review.request.object)?;
        let message = format!("under the LimitRange {}, {breach}", quoted(name_of(range).1));
        Some(
            Finding::new(&OUT_OF_RANGE, path, message)
                .help("change the resources, or ask for the LimitRange to be changed"),
        )
    })
}

fn pod_security(review: &Review<'_, '_>) -> Option<Finding> {
    let level = Level::of(review.request.namespace_object?, review.state.context.target)?;
    let remedies = level.remedies(review.request.object);
    let all = listed_up_to(usize::MAX, remedies.iter().map(|(_, remedy)| remedy), "and");
    let message = format!("to meet the Pod Security level {}, {all}", level.name);
    let help = format!("change the pod, or the label {ENFORCE} of the namespace");
    Some(Finding::new(&POD_SECURITY, remedies.into_iter().next()?.0, message).help(help))
}

pub fn name_too_long(planned: &Planned<'_>) -> Option<Finding> {
    let length = planned.document.name().len();
    let is_new = planned.kind() == ("apps", "StatefulSet") && planned.exists != Some(true);
    (is_new && (LONGEST_STATEFUL_SET_NAME + 1..=63).contains(&length)).then(|| {
        let message = format!(
            "its pods would be refused: the name has {length} characters, and their label has room for {LONGEST_STATEFUL_SET_NAME}"
        );
        Finding::new(&NAME_TOO_LONG, "metadata.name", message).help("shorten the name")
    })
}
