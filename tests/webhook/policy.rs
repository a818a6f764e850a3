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
fn honours_an_override_only_for_the_groups_in_the_policy() {
    let folder = TempDir::new().unwrap();
    let server = Server::start(&[&set_policy(&folder, "version: 1\noverrides: {groups: [admins]}")]);
    let denial = server.answer("/validate", &breaking_update(widgets(), "admins"));
    let annotation = denial["status"]["message"].as_str().unwrap().rsplit(' ').next().unwrap();
    let (key, expiry) = annotation.split_once('=').unwrap();
    let mut annotated = widgets();
    annotated["metadata"]["annotations"] = json!({key: expiry});

    assert_eq!(server.answer("/validate", &breaking_update(annotated.clone(), "developers"))["allowed"], false);
    assert_eq!(server.answer("/validate", &breaking_update(annotated, "admins"))["allowed"], true);
    assert_mentions(server.process.logged("reviewed")[2]["waivers"].as_str().unwrap(), &[r#""by":"override""#, key]);
}
