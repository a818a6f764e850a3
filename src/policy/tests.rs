use serde_json::{Value, json};

use super::*;
use crate::budget::Budget;
use crate::engine::Change;
use crate::kube_version::KubeVersion;
use crate::manifest::{Document, Manifests};
use crate::rules::stored::Dump;
use crate::test_crd::TestCrd;

const SCHEMA: &str = include_str!("../../docs/policy.schema.json");
const FULL: &str = include_str!("../../tests/policies/version-1.yaml");

fn crd(version: &str, spec: Value, annotations: Value) -> Value {
    let crd = TestCrd::new("Widget", spec).set("/metadata/annotations", annotations);
    crd.set("/spec/versions/0/name", json!(version)).build()
}

/// Someone in the group `team` limits `.spec.name`, on 2030-01-01.
struct Case {
    policy: &'static str,
    version: &'static str,
    name: Value,
    on_old: Value,
    on_new: Value,
    objects: Option<Manifests>,
}

fn case(policy: &'static str) -> Case {
    let name = json!({"type": "string", "maxLength": 5});
    Case { policy, version: "v1", name, on_old: json!({}), on_new: json!({}), objects: None }
}

impl Case {
    fn decide(&self) -> Decision {
        let policy = Policy::read("policy.yaml", format!("{{version: 1, {}}}", self.policy).as_bytes()).unwrap();
        let installed = [Document::new(crd(self.version, json!({"name": {"type": "string"}}), self.on_old.clone()))];
        let submitted = Manifests::from_value(crd(self.version, json!({"name": self.name}), self.on_new.clone()));
        let user = Some(User { name: "system:serviceaccount:ci:deployer", groups: &["team".to_owned()] });
        let requester = &Requester { now: "2030-01-01T12:00:00Z".parse().unwrap(), user };
        let mut evaluation = Change {
            requester,
            submitted: &submitted,
            installed: &installed,
            target: KubeVersion::CHECKED,
            applier: Default::default(),
            budget: &Budget::default(),
        }
        .evaluate(None, &policy);
        if let Some(objects) = &self.objects {
            evaluation.scans.iter_mut().for_each(|scan| Dump::of(objects).feed(scan));
        }
        evaluation.decide(&policy, requester)
    }

    fn errors(&self) -> Vec<String> {
        self.decide()
            .findings
            .iter()
            .filter(|finding| finding.is_error())
            .map(|finding| finding.rule.id.to_string())
            .collect()
    }

    fn severities(&self) -> Vec<Severity> {
        self.decide().findings.iter().map(|finding| finding.severity).collect()
    }
}

fn widget(name: &str) -> Manifests {
    Manifests::from_value(
        json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}, "spec": {"name": name}}),
    )
}

fn mistake(text: &str) -> String {
    Policy::read("policy.yaml", text.as_bytes()).unwrap_err().to_string()
}

#[test]
fn sets_severities_by_rule_before_family() {
    assert_eq!(case("").severities(), [Severity::Error]);
    assert_eq!(case("rules: {upgrade: off}").severities(), []);
    assert_eq!(case("rules: {upgrade: off, upgrade/bounds-narrowed: warning}").severities(), [Severity::Warning]);
}

#[test]
fn only_warns_in_warn_mode() {
    let decision = case("mode: warn").decide();
    assert_eq!(
        (decision.findings[0].severity, decision.waivers, decision.offers.len()),
        (Severity::Warning, vec![Waiver::WarnOnly], 0)
    );
}

#[test]
fn clears_a_harmless_break_unless_told_not_to() {
    assert_eq!(Case { objects: Some(widget("ok")), ..case("") }.severities(), [Severity::Warning]);
    assert_eq!(Case { objects: Some(widget("ok")), ..case("deny: breaking") }.severities(), [Severity::Error]);
}

#[test]
fn reports_conventions_only_when_asked() {
    let conventions =
        |policy| case(policy).decide().findings.iter().filter(|finding| finding.rule.family() == "lint").count();
    let with_float = |policy| Case { name: json!({"type": "number"}), ..case(policy) }.decide().findings;
    assert_eq!(conventions("rules: {lint: error}"), 0);
    assert!(with_float("conventions: true").len() > with_float("").len());
}

#[test]
fn excepts_what_matches_every_selector() {
    for (policy, is_excepted) in [
        ("exceptions: [{reason: r, crds: ['*.example.com']}]", true),
        ("exceptions: [{reason: r, crds: ['*.example.org']}]", false),
        ("exceptions: [{reason: r, versions: ['*alpha*']}]", false),
        ("exceptions: [{reason: r, fields: [.spec], rules: [upgrade]}]", true),
        ("exceptions: [{reason: r, fields: [.spec.na]}]", false),
        ("exceptions: [{reason: r, users: ['system:serviceaccount:ci:*']}]", true),
        ("exceptions: [{reason: r, groups: [team], rules: [versions]}]", false),
        ("exceptions: [{reason: r, groups: [team], expires: 2030-01-01}]", true),
        ("exceptions: [{reason: r, groups: [team], expires: 2029-12-31}]", false),
    ] {
        assert_eq!(case(policy).severities() == [Severity::Info], is_excepted, "{policy}");
    }
    let alpha = Case { version: "v1alpha1", ..case("exceptions: [{reason: r, versions: ['*alpha*']}]") };
    assert_eq!(alpha.decide().waivers, [Waiver::Exception { reason: "r".into() }]);
    assert_eq!(Case { name: json!({"type": "str"}), ..alpha }.severities(), [Severity::Error]);
}

/// Users have this key in their clusters and repositories, so it may never change.
const KEY: &str = "crdgate/allow-34cb3e94fa1ea5a57fbd";

#[test]
fn offers_the_same_key_whatever_is_stored() {
    let command =
        format!("kubectl annotate crd widgets.example.com --overwrite --field-manager=crdgate {KEY}=2030-01-08");
    assert_eq!(case("").decide().offers[0].command, command);
    assert_eq!(Case { objects: Some(widget("too long")), ..case("") }.decide().offers[0].command, command);
    let reworded = json!({"type": "string", "maxLength": 5, "description": "new", "exclusiveMinimum": false});
    assert_eq!(Case { name: reworded, ..case("") }.decide().offers[0].command, command);
}

#[test]
fn admits_that_change_and_no_other() {
    let grant = json!({KEY: "2030-01-01"});
    assert_eq!(Case { on_old: grant.clone(), ..case("") }.severities(), [Severity::Warning]);
    assert_eq!(
        Case { on_new: grant.clone(), objects: Some(widget("too long")), ..case("") }.severities(),
        [Severity::Warning; 2]
    );
    assert_eq!(
        Case { on_old: grant, name: json!({"type": "string", "maxLength": 3}), ..case("") }.severities(),
        [Severity::Error]
    );
    for lapsed in ["2030-01-01T11:59:00Z", "true", ""] {
        assert_eq!(Case { on_old: json!({KEY: lapsed}), ..case("") }.severities(), [Severity::Error], "{lapsed}");
    }
}

#[test]
fn limits_overrides_as_the_policy_says() {
    for (policy, want, offers) in [
        ("overrides: {allowed: false}", Severity::Error, 0),
        ("overrides: {groups: [admins]}", Severity::Warning, 0),
        ("overrides: {maxDays: 365}", Severity::Warning, 0),
        ("overrides: {maxDays: 364}", Severity::Error, 1),
    ] {
        let grant = json!({KEY: "2031-01-01"});
        let decision = Case { on_old: grant.clone(), on_new: grant, ..case(policy) }.decide();
        assert_eq!((decision.findings[0].severity, decision.offers.len()), (want, offers), "{policy}");
    }
    assert!(Case { name: json!({"type": "str"}), ..case("") }.decide().offers.is_empty());
    let offer = case("overrides: {groups: [admins], maxDays: 2}").decide().offers.remove(0);
    assert_eq!((offer.expires.as_str(), offer.approvers), ("2030-01-03", vec!["admins".to_owned()]));
}

#[test]
fn takes_a_new_override_only_from_an_approver_and_for_no_longer_than_allowed() {
    let adding = |policy| Case { on_new: json!({KEY: "2030-01-20"}), ..case(policy) }.errors();
    assert_eq!(adding("overrides: {groups: [admins, team], maxDays: 19}"), [""; 0]);
    for policy in ["overrides: {groups: [admins], lifts: [policy]}", "overrides: {maxDays: 18}"] {
        assert_eq!(adding(policy), ["policy/override-refused", "upgrade/bounds-narrowed"], "{policy}");
    }
}

#[test]
fn lifts_a_policy_finding_only_where_the_policy_says_so() {
    let pinned = case("pinned: [{reason: r, crds: ['*']}]");
    assert!(pinned.decide().offers.is_empty());
    assert!(Case { on_old: json!({KEY: "2031-01-01"}), ..pinned }.errors().contains(&"policy/pinned".to_owned()));
    let liftable = || case("pinned: [{reason: r, crds: ['*']}], overrides: {lifts: [policy/pinned]}");
    let key = liftable().decide().offers.remove(0).annotation;
    assert_eq!(Case { on_old: json!({key: "2031-01-01"}), ..liftable() }.errors(), [""; 0]);
}

#[test]
fn rejects_a_typo_with_its_line_and_a_suggestion() {
    for (text, want) in [
        ("version: 1\nmdoe: warn", "policy.yaml:2:1: \"mdoe\" is not known here; did you mean mode?"),
        ("version: 1\nmode: enforec", "policy.yaml:2:7: \"enforec\" is not known here; did you mean enforce?"),
        (
            "version: 1\nrules:\n  upgrade/unprove: off",
            "policy.yaml:3:3: \"upgrade/unprove\" is not known here; did you mean upgrade/unproven?",
        ),
        (
            "version: 1\nrules:\n  lint: warn",
            "policy.yaml:3:9: \"warn\" is not known here; write error, warning, info or off",
        ),
        ("version: 1\nexceptions:\n- crds: [a]", "policy.yaml:3:3: an exception needs a `reason`"),
        (
            "version: 1\nexceptions:\n- {reason: r, users: [a], crds: []}",
            "policy.yaml:3:27: `crds` is empty; add an entry, or leave it out",
        ),
        (
            "version: 1\nchecks:\n- name: a\n  rule: size(object)  +",
            "policy.yaml:4:23: the rule of policy/a does not compile: the expression ends where a value should follow",
        ),
        (
            "version: 1\nchecks:\n- {name: a, rule: '1 + 1'}",
            "policy.yaml:3:19: the rule of policy/a must return true or false, but returns int",
        ),
        (
            "version: 1\nchecks:\n- {name: pinned, rule: 'true'}",
            "policy.yaml:3:10: there is a rule policy/pinned already; choose another name",
        ),
        ("version: 2\nnew: 1", "policy.yaml:1:10: this crdgate reads policy version 1; upgrade it"),
        ("mode: warn", "policy.yaml:1:1: a policy needs `version: 1`"),
        ("", "policy.yaml: a policy is one document that starts with `version: 1`"),
    ] {
        assert_eq!(mistake(text), want);
    }
}

#[test]
fn reads_every_setting_of_format_version_1() {
    let policy = Policy::read("version-1.yaml", FULL.as_bytes()).unwrap();
    assert!(
        policy.warns_only
            && policy.denies_every_break
            && policy.wants_conventions
            && !policy.requirements.overrides.are_forbidden
    );
    assert_eq!((policy.severities["lint"], policy.severities["upgrade/unproven"]), (None, Some(Severity::Error)));
    assert_eq!(
        (policy.exceptions.len(), policy.requirements.overrides.groups),
        (2, vec!["platform-admins".to_owned()])
    );
}

#[test]
fn agrees_with_the_published_schema() {
    let schema = jsonschema::validator_for(&serde_json::from_str(SCHEMA).unwrap()).unwrap();
    for text in [
        FULL,
        "version: 1",
        "mode: warn",
        "{version: 1, other: 1}",
        include_str!("../../examples/shared-cluster-policy.yaml"),
        "{version: 1, owners: [{crds: [a]}]}",
        "{version: 1, owners: [{crds: [a], users: [], groups: [b]}]}",
        "{version: 1, downgrades: refuse}",
        "{version: 1, pinned: [{crds: [a]}]}",
        "{version: 1, checks: [{name: A, rule: 'true'}]}",
        "{version: 1, checks: [{name: a, rule: 'true'}], rules: {policy/a: off}, overrides: {lifts: [policy/a]}}",
        "{version: 1, overrides: {maxDays: 0}}",
        "{version: 1, deny: all}",
        "{version: 1, rules: {lint: true}}",
        "{version: 1, rules: {lnt: off}}",
        "{version: 1, exceptions: [{reason: r}]}",
        "{version: 1, exceptions: [{reason: r, crds: []}]}",
        "{version: 1, exceptions: [{reason: r, fields: [spec]}]}",
        "{version: 1, exceptions: [{reason: r, crds: [a], expires: soon}]}",
    ] {
        let value = &Manifests::read("", text.as_bytes()).documents[0].value;
        assert_eq!(schema.is_valid(value), Policy::read("", text.as_bytes()).is_ok(), "{text}");
    }
}
