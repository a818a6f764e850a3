//! An organisation's own rules: owners, downgrades, pins and checks.

use serde_json::{Value, json};

use crate::policy::serving;
use crate::server::Server;
use crate::support::assert_mentions;
use crate::support::crds::*;
use crate::support::helm::release_secret;

fn by(group: &str, mut review: Value) -> Value {
    review["request"]["userInfo"]["groups"] = json!([group]);
    review
}

fn labelled(crd: Value, labels: Value) -> Value {
    TestCrd::from(crd).set("/metadata/labels", labels).build()
}

/// Empty where the review is allowed.
fn denial(server: &Server, review: &Value) -> String {
    server.answer("/validate", review)["status"]["message"].as_str().unwrap_or_default().to_owned()
}

fn release(manifest: &Value) -> Value {
    create(release_secret("tenant", "pending-install", &manifest.to_string()))
}

#[test]
fn lets_only_owners_write_a_crd() {
    let (server, _folder) = serving("owners: [{crds: ['*.example.com'], users: [admin], groups: [platform]}]");
    let relabelled = update(widgets(), labelled(widgets(), json!({"a": "b"})));
    for write in [
        create(widgets()),
        update(widgets_without_size(), widgets()),
        relabelled,
        create(list(vec![widgets()])),
        release(&widgets()),
    ] {
        assert_mentions(
            &denial(&server, &by("tenants", write.clone())),
            &["policy/not-owner", "the user admin and the group platform"],
        );
        assert_eq!(denial(&server, &by("platform", write)), "");
    }
    assert_mentions(&denial(&server, &review("DELETE", Value::Null, widgets())), &["may not delete"]);
    let applied = json!({"kubectl.kubernetes.io/last-applied-configuration": "{}"});
    let reapplied = TestCrd::from(widgets()).set("/metadata/annotations", applied).build();
    let defaulted = TestCrd::from(widgets()).set("/spec/names/listKind", json!("WidgetList")).build();
    for harmless in
        [update(widgets(), reapplied), update(defaulted, widgets()), create(in_group(widgets(), "example.org"))]
    {
        assert_eq!(denial(&server, &harmless), "");
    }
}

#[test]
fn names_a_downgrade_and_denies_it_where_asked() {
    let at = |crd, version: &str| labelled(crd, json!({"app.kubernetes.io/version": version}));
    let (server, _folder) = serving("downgrades: deny");
    let refusal = denial(&server, &update(at(widgets(), "1.10.0"), at(widgets(), "1.5.0")));
    assert_mentions(&refusal, &["policy/downgrade", "from 1.10.0 to 1.5.0", "on purpose"]);
    assert_eq!(denial(&server, &update(at(widgets(), "1.5.0"), at(widgets(), "1.10.0"))), "");

    let exception = refusal.split('`').find(|part| part.starts_with('{')).unwrap();
    let (server, _folder) = serving(&format!("downgrades: deny\nexceptions: [{exception}]"));
    assert_eq!(denial(&server, &update(at(widgets(), "1.10.0"), at(widgets(), "1.5.0"))), "");

    let breaking = update(at(widgets(), "1.10.0"), at(widgets_without_size(), "1.5.0"));
    assert_mentions(
        &denial(&Server::start(&[]), &breaking),
        &["upgrade/field-removed", "a downgrade from 1.10.0 to 1.5.0"],
    );
}

#[test]
fn keeps_what_is_pinned_and_nothing_else() {
    let pins = "[{reason: billing reads it, crds: [widgets.example.com], fields: [.spec.size]}, {reason: old clients, crds: ['*'], versions: [v2]}]";
    let (server, _folder) = serving(&format!("rules: {{upgrade: off, versions: off, stored: off}}\npinned: {pins}"));
    let spec = |keyword: &str, value: Value| {
        TestCrd::from(widgets())
            .set(&format!("/spec/versions/0/schema/openAPIV3Schema/properties/spec/{keyword}"), value)
            .build()
    };
    let rule = |rule: &str| spec("x-kubernetes-validations", json!([{"rule": rule}]));
    let without_spec = TestCrd::from(widgets()).schema(json!({"type": "object"})).build();
    for broken in [
        widgets_without_size(),
        without_spec,
        spec("properties/size/maximum", json!(5)),
        rule("!has(self.size) || self.size < 5"),
    ] {
        assert_mentions(
            &denial(&server, &update(widgets(), broken)),
            &["policy/pinned", ".spec.size (billing reads it)", "witness"],
        );
    }
    for beside in [spec("properties/color/maxLength", json!(5)), rule("!has(self.color) || self.color != 'red'")] {
        assert_eq!(denial(&server, &update(widgets(), beside)), "");
    }
    assert_mentions(&denial(&server, &update(with_version(widgets(), "v2"), widgets())), &["v2 (old clients)"]);
    assert_eq!(denial(&server, &update(with_version(widgets(), "v3"), widgets())), "");
    assert_mentions(&denial(&server, &review("DELETE", Value::Null, widgets())), &["policy/pinned", "deleted"]);
}

#[test]
fn runs_checks_on_crds_lists_and_releases() {
    let (server, _folder) = serving(
        "checks:
- {name: owner, kinds: [CustomResourceDefinition], rule: \"object.metadata.labels.owner != ''\"}
- {name: kept, rule: 'oldObject == null || object.metadata.labels == oldObject.metadata.labels', message: keep the labels}
- {name: team, kinds: ['Config*'], rule: \"request.operation == 'CREATE' && request.resource.resource == 'configmaps' && 'team' in request.userInfo.groups\"}
- {name: mild, kinds: [Secret], rule: 'false', severity: warning}",
    );
    let owned = |owner: &str| labelled(widgets(), json!({"owner": owner}));
    assert_eq!(denial(&server, &create(owned("a"))), "");
    assert_mentions(&denial(&server, &create(widgets())), &["policy/owner", "`labels` is not set"]);
    assert_mentions(&denial(&server, &update(owned("a"), owned("b"))), &["error[policy/kept]: keep the labels"]);
    assert_eq!(denial(&server, &update(widgets(), widgets())), "");
    let object = |kind: &str| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}});
    for write in [create(list(vec![object("ConfigMap")])), release(&object("ConfigMap"))] {
        assert_mentions(&denial(&server, &write), &["policy/team", "ConfigMap/a"]);
        assert_eq!(denial(&server, &by("team", write)), "");
    }
    assert_mentions(&server.answer("/validate", &release(&object("Secret")))["warnings"].to_string(), &["policy/mild"]);
}

#[test]
fn runs_checks_under_the_budget() {
    let slow = "[0,1,2,3,4,5,6,7,8,9].all(x, ".repeat(5) + "true" + &")".repeat(5);
    let (server, _folder) = serving(&format!("checks: [{{name: slow, rule: '{slow}'}}]"));
    let items = (0..200)
        .map(|index| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("a{index}")}}));
    assert_mentions(&denial(&server, &create(list(items.collect()))), &["input/past-limit"]);
}

#[test]
fn says_what_it_would_deny_while_it_only_warns() {
    let (server, _folder) =
        serving("mode: warn\nchecks: [{name: never, rule: 'false'}, {name: mild, rule: 'false', severity: warning}]");
    let response = server.answer("/validate", &create(widgets()));
    assert_eq!(
        (&response["allowed"], &response["auditAnnotations"]["would-deny"]),
        (&json!(true), &json!("policy/never"))
    );
    assert_mentions(response["warnings"][0].as_str().unwrap(), &["[policy/never]", "would be denied"]);
    assert_eq!(server.metric(r#"crdgate_would_deny_total{hook="validate",rule="policy/never"}"#), 1.0);
    let logged = server.process.logged("reviewed").remove(0);
    assert_eq!((&logged["would_deny"], &logged["crds"]), (&json!("policy/never"), &json!("widgets.example.com")));
}
