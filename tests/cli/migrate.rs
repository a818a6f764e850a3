//! `migrate --write` on a mock API server, for what a real one cannot be made to do at the right moment.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::BINARY;
use crate::support::api_server::{ApiServer, answer, kubeconfig, page};
use crate::support::crds::{TestCrd, object};
use crate::support::process::{Output, run};

const LIST: &str = "/apis/example.com/v2/widgets";
const CRD: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com";
/// Of example.com/v2/Widget.
const STORAGE_VERSION_HASH: &str = "zRcoV5EeA3s=";

fn widget(name: &str) -> Value {
    let mut widget = object("Widget", name, json!({}));
    widget["apiVersion"] = json!("example.com/v2");
    (widget["metadata"]["namespace"], widget["metadata"]["resourceVersion"]) = (json!("a"), json!("5"));
    widget
}

fn crd(generation: u8) -> String {
    let crd = TestCrd::new("Widget", json!({})).version("v2").storage().set("/metadata/generation", json!(generation));
    answer(200, "", &crd.set("/status", json!({"storedVersions": ["v1", "v2"]})).build())
}

fn discovery(hash: &str) -> String {
    answer(200, "", &json!({"resources": [{"name": "widgets", "storageVersionHash": hash}]}))
}

fn migrate(respond: impl FnMut(&str) -> Option<String> + Send + 'static) -> (Output, Vec<String>) {
    migrate_as(json!({}), respond)
}

/// Gives the outcome, and the objects that were patched, in order. A patch of the CRD is `status`.
fn migrate_as(user: Value, mut respond: impl FnMut(&str) -> Option<String> + Send + 'static) -> (Output, Vec<String>) {
    let server = ApiServer::start(move |path| {
        respond(path).or_else(|| match path.split('?').next()? {
            "/apis/example.com/v2" => Some(discovery(STORAGE_VERSION_HASH)),
            LIST if path.ends_with("continue=") => Some(page(&[widget("one")], "next")),
            LIST => Some(page(&[widget("two")], "")),
            own if own.starts_with(CRD) => Some(crd(2)),
            other => Some(answer(200, "", &widget(other.strip_prefix("/apis/example.com/v2/namespaces/a/widgets/")?))),
        })
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, kubeconfig(json!({"server": format!("http://{}", server.address)}), user)).unwrap();
    let arguments = ["migrate", "widgets.example.com", "--write", "--wait=0", "--kubeconfig"];
    let outcome = run(Command::new(BINARY).env_clear().args(arguments).arg(file.path()), "");
    let patched = |head: &String| Some(head.strip_prefix("PATCH ")?.split('?').next()?.rsplit('/').next()?.to_owned());
    (outcome, server.requests().iter().filter_map(patched).collect())
}

#[test]
fn rides_out_throttling_a_conflict_and_an_expired_token() {
    let mut obstacles = vec![
        ("widgets/one?", answer(429, "retry-after: 0\r\n", &json!({}))),
        ("widgets/one?", answer(409, "", &json!({}))),
        ("limit=250&continue=next", answer(410, "", &json!({"metadata": {"continue": "rest"}}))),
    ];
    let (outcome, mut patched) = migrate(move |path| {
        obstacles.iter().position(|(part, _)| path.contains(part)).map(|at| obstacles.remove(at).1)
    });
    outcome.exits(0).prints("rewrote 2 objects");
    assert_eq!(patched.pop().unwrap(), "status");
    patched.sort();
    assert_eq!(patched, ["one", "one", "one", "two"]);
}

#[test]
fn writes_nothing_while_some_server_stores_in_the_old_version() {
    let mut asks = 0;
    let (outcome, patched) = migrate(move |path| {
        asks += usize::from(path == "/apis/example.com/v2");
        match path {
            "/apis/example.com/v2" if asks < 60 && asks % 8 == 0 => Some(discovery("old")),
            _ if path.contains("fieldManager") && asks < 60 => Some(answer(400, "", &json!({}))),
            _ => None,
        }
    });
    outcome.exits(0);
    assert_eq!(patched.len(), 3);
}

#[test]
fn puts_back_the_managed_fields_that_a_write_has_dropped() {
    let mut owned = widget("one");
    let entry = json!({"manager": "a", "apiVersion": "example.com/v2", "fieldsV1": {"f:spec": {}}});
    owned["metadata"]["managedFields"] = json!([entry]);
    let mut patches = 0;
    let (outcome, patched) = migrate(move |path| {
        patches += usize::from(path.contains("widgets/one?"));
        match path {
            _ if path.starts_with(LIST) => Some(page(std::slice::from_ref(&owned), "")),
            _ if path.contains("widgets/one?") && patches == 2 => Some(answer(200, "", &owned)),
            _ => None,
        }
    });
    outcome.exits(0);
    assert_eq!(patched, ["one", "one", "status"]);
}

/// Each request waits for its turn at the plugin, and so does the one that looks at the CRD halfway.
#[test]
fn finishes_while_requests_wait_for_a_new_credential() {
    let version = "client.authentication.k8s.io/v1";
    let status = json!({"token": "short-lived", "expirationTimestamp": "2020-01-01T00:00:00Z"});
    let credential = json!({"apiVersion": version, "kind": "ExecCredential", "status": status}).to_string();
    let exec = json!({"apiVersion": version, "command": "/bin/echo", "args": [credential], "interactiveMode": "Never"});
    let widgets: Vec<_> = (0..600).map(|index| widget(&format!("widget-{index}"))).collect();
    let (outcome, patched) =
        migrate_as(json!({"exec": exec}), move |path| path.starts_with(LIST).then(|| page(&widgets, "")));
    outcome.exits(0).prints("rewrote 600 objects");
    assert_eq!(patched.len(), 601);
}

#[test]
fn trims_nothing_once_the_crd_has_changed() {
    let mut has_written = false;
    let (outcome, patched) = migrate(move |path| {
        has_written |= path.contains("fieldManager");
        (path == CRD && has_written).then(|| crd(3))
    });
    outcome.denies_with(&["the CRD has changed since the plan was made"]);
    assert!(!patched.contains(&"status".to_owned()));
}

#[test]
fn tells_a_deleted_object_from_one_whose_namespace_is_gone() {
    let not_found = |part: &'static str| move |path: &str| path.contains(part).then(|| answer(404, "", &json!({})));
    migrate(not_found("widgets/one")).0.exits(0).prints("rewrote 1 object");
    let (outcome, patched) = migrate(not_found("widgets/one?"));
    outcome.denies_with(&["its namespace does not exist", "a/one"]);
    assert!(!patched.contains(&"status".to_owned()));
}

#[test]
fn trims_nothing_after_a_list_that_fails_halfway() {
    let (outcome, patched) =
        migrate(|path| path.contains("limit=250&continue=next").then(|| answer(400, "", &json!({}))));
    outcome.denies_with(&["status.storedVersions is unchanged"]);
    assert!(!patched.contains(&"status".to_owned()));
}
