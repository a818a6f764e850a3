//! The policy file, and overrides.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::server::{self, Server};
use crate::support::crds::*;
use crate::support::process::run;
use crate::support::{assert_mentions, volume, wait_until};

fn set_policy(folder: &TempDir, policy: &str) -> String {
    volume::project(folder.path(), &[("policy.yaml", policy)]);
    format!("--policy={}/policy.yaml", folder.path().display())
}

/// The folder holds the policy, which has these keys beside its version.
pub fn serving(keys: &str) -> (Server, TempDir) {
    let folder = TempDir::new().unwrap();
    (Server::start(&[&set_policy(&folder, &format!("version: 1\n{keys}"))]), folder)
}

fn breaking_update(old: Value, group: &str) -> Value {
    let mut review = update(old, widgets_without_size());
    review["request"]["userInfo"]["groups"] = json!([group]);
    review
}

#[test]
fn reloads_the_policy_and_keeps_the_last_good_one() {
    let folder = TempDir::new().unwrap();
    let server = Server::start(&[&set_policy(&folder, "version: 1")]);
    let answer = || server.answer("/validate", &breaking_update(widgets(), "developers"));
    let reloads = |outcome| server.metric(&format!(r#"crdgate_reloads_total{{subject="policy",outcome="{outcome}"}}"#));
    assert_eq!(answer()["allowed"], false);

    set_policy(&folder, "version: 1\nmode: warn");
    wait_until("the new policy", || reloads("success") == 1.0);
    assert_mentions(answer()["warnings"][0].as_str().unwrap(), &["upgrade/field-removed"]);
    assert_eq!(answer()["auditAnnotations"]["waivers"], r#"[{"by":"warnOnly"}]"#);

    set_policy(&folder, "version: 1\nmode: enforec");
    wait_until("the typo's line", || server.process.output().contains("policy.yaml:2:7"));
    assert!(reloads("failure") >= 1.0);
    assert_eq!(answer()["allowed"], true);
}

#[test]
fn does_not_start_on_a_bad_policy() {
    let folder = TempDir::new().unwrap();
    let outcome = run(server::command().arg(set_policy(&folder, "version: 1\nmdoe: warn")), "");
    assert_eq!(outcome.code, Some(2));
    outcome.fails_with(&["policy.yaml:2:1", "mode"]);
}

#[test]
fn takes_an_override_from_the_groups_in_the_policy_as_an_approval() {
    let (server, _folder) = serving("overrides: {groups: [admins]}");
    let denial = server.answer("/validate", &breaking_update(widgets(), "developers"));
    let message = denial["status"]["message"].as_str().unwrap();
    assert_mentions(message, &["ask a member of admins"]);
    let (key, expiry) = message.rsplit(' ').next().unwrap().split_once('=').unwrap();
    let annotated = |crd: Value| TestCrd::from(crd).set("/metadata/annotations", json!({key: expiry})).build();
    let is_allowed = |group: &str, mut review: Value| {
        review["request"]["userInfo"]["groups"] = json!([group]);
        server.answer("/validate", &review)["allowed"] == true
    };
    for adding in [
        create(annotated(widgets())),
        update(widgets(), annotated(widgets())),
        update(widgets(), annotated(widgets_without_size())),
    ] {
        assert!(!is_allowed("developers", adding.clone()) && is_allowed("admins", adding));
    }
    assert!(is_allowed("developers", update(annotated(widgets()), annotated(widgets_without_size()))));
    assert_mentions(
        server.process.logged("reviewed").pop().unwrap()["waivers"].as_str().unwrap(),
        &[r#""by":"override""#, key],
    );
    assert!(is_allowed("developers", update(annotated(widgets()), widgets())));
}
