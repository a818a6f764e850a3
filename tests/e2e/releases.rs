//! Other people's Helm releases.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::harness::{Cluster, Install, NAME, SEES_EXAMPLE, Tools, annotate_line, chart};
use crate::support::crds::*;
use crate::support::process::Output;
use crate::support::{assert_mentions, wait_until};

const PASSWORD: &str = "a-rendered-password";

/// An operator's chart, whose ConfigMap shows which revision was applied.
struct Operator<'a> {
    cluster: &'a Cluster,
    name: &'a str,
}

impl Operator<'_> {
    fn deploy(&self, revision: &str, flags: &str, templates: &[Value]) -> Output {
        let name = self.name;
        let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"revision": revision}});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": {"password": BASE64_STANDARD.encode(PASSWORD)}});
        let rendered: Vec<String> = [settings, secret].iter().chain(templates).map(Value::to_string).collect();
        self.cluster.write(&format!("{name}/templates/all.yaml"), &rendered.join("\n---\n"));
        self.cluster.write(&format!("{name}/Chart.yaml"), &format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n"));
        self.cluster.helm(&format!("upgrade --install {name} ./{name} {flags}"))
    }

    fn revision(&self) -> Value {
        self.cluster.get(&format!("configmap {}", self.name))["data"]["revision"].take()
    }
}

#[test]
#[ignore = "needs a control plane"]
fn gates_releases_of_helm_3_and_4() {
    let mut cluster = Cluster::start();
    let mut install = Install::new(&cluster, SEES_EXAMPLE);
    for (helm, kind, rolls_back) in
        [(Tools::HELM_3, "Three", "--atomic"), (Tools::CURRENT, "Four", "--rollback-on-failure")]
    {
        cluster.helm = helm;
        denies_an_upgrade_before_any_template_is_applied(&cluster, kind);
        lets_a_failed_upgrade_roll_back(&cluster, kind, rolls_back);
        admits_a_conversion_webhook_whose_service_comes_with_it(&cluster, kind);
    }
    guards_a_templated_crd_on_uninstall(&cluster);
    only_warns_of_what_the_crd_hook_would_not_deny(&cluster, &install);
    fails_open(&cluster, &mut install);
}

fn denies_an_upgrade_before_any_template_is_applied(cluster: &Cluster, kind: &str) {
    let name = kind.to_lowercase();
    let operator = Operator { cluster, name: &name };
    let (sized, bare) = (crd(kind, json!({"size": {"type": "integer"}})), crd(kind, json!({})));
    operator.deploy("1", "", std::slice::from_ref(&sized)).warns_with(&["bundle/crd-not-kept", "resource-policy"]);
    cluster.wait_established(&format!("{name}s.example.com"));
    cluster.create_all([object(kind, "a", json!({"size": 1}))]);

    operator.deploy("2", "", &[]).fails_with(&["helm.crdgate", "stored/deleted", "1 stored object"]);
    let denial =
        operator.deploy("2", "", std::slice::from_ref(&bare)).fails_with(&["helm.crdgate", ".spec.size", "default/a"]);
    assert_eq!(operator.revision(), "1");
    assert_mentions(&cluster.wait_for_events(&format!("{name}s.example.com"), 2).concat(), &["Helm release by admin"]);

    // Helm 3 has the override on the installed CRD, and Helm 4 in the chart.
    let mut overridden = bare;
    if kind == "Three" {
        cluster.kubectl(annotate_line(&denial)).succeeds();
    } else {
        let (key, expiry) = annotate_line(&denial).rsplit_once(' ').unwrap().1.split_once('=').unwrap();
        overridden["metadata"]["annotations"] = json!({key: expiry});
    }
    operator.deploy("2", "", &[overridden]).succeeds();
    assert_eq!(operator.revision(), "2");
}

/// In a group that crdgate may not list, nothing but knowing the rollback lets the field go again.
fn lets_a_failed_upgrade_roll_back(cluster: &Cluster, kind: &str, flag: &str) {
    let operator = Operator { cluster, name: &format!("blind-{}", kind.to_lowercase()) };
    let blind = |properties| in_group(crd(kind, properties), "unlisted.org");
    let refused = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "refused"}, "spec": {"ports": [{"port": 0}]}});
    operator.deploy("1", "", &[blind(json!({}))]).succeeds();
    operator
        .deploy("2", flag, &[blind(json!({"added": {"type": "string"}})), refused])
        .fails_with(&["has been rolled back", "upgrade/rollback"]);
    let stored = cluster.get(&format!("crd {}s.unlisted.org", kind.to_lowercase()));
    assert_eq!((&stored["metadata"]["generation"], operator.revision()), (&json!(3), json!("1")));
    assert!(!stored["spec"].to_string().contains("added"));

    // An upgrade to the chart before is a rollback too, though the server does not store a CRD as it is written.
    let mut before = blind(json!({}));
    before["spec"]["versions"][0]["deprecated"] = json!(false);
    operator.deploy("3", "", &[blind(json!({"other": {"type": "string"}}))]).succeeds();
    operator.deploy("4", "", &[before]).warns_with(&["upgrade/rollback"]);
}

fn admits_a_conversion_webhook_whose_service_comes_with_it(cluster: &Cluster, kind: &str) {
    let (name, kind) = (format!("converter-{}", kind.to_lowercase()), format!("{kind}Converted"));
    let operator = Operator { cluster, name: &name };
    let plain = crd(&kind, json!({}));
    operator.deploy("1", "", std::slice::from_ref(&plain)).succeeds();
    cluster.wait_established(plain["metadata"]["name"].as_str().unwrap());
    cluster.create_all([object(&kind, "a", json!({}))]);

    let converted =
        with_converter(with_version(plain, "v1beta1"), json!({"service": {"namespace": "default", "name": name}}));
    let service =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": {"ports": [{"port": 443}]}});
    operator
        .deploy("2", "", std::slice::from_ref(&converted))
        .fails_with(&["helm.crdgate", "conversion-service-absent"]);
    operator.deploy("2", "", &[converted, service]).succeeds();
}

fn guards_a_templated_crd_on_uninstall(cluster: &Cluster) {
    let operator = Operator { cluster, name: "doomed" };
    operator.deploy("1", "", &[widgets()]).succeeds();
    cluster.wait_established("widgets.example.com");
    cluster.create_all([object("Widget", "a", json!({"size": 1}))]);
    cluster.helm("uninstall doomed").fails_with(&[]);
    assert_eq!(cluster.get("widget a")["spec"]["size"], 1);
    assert_mentions(&cluster.wait_for_events("widgets.example.com", 1)[0], &["stored/deleted", "kubectl annotate"]);

    // The documented way out: go back, have Helm keep the CRD, and uninstall again.
    cluster.helm("rollback doomed 1").succeeds();
    let mut kept = widgets();
    kept["metadata"]["annotations"] = json!({"helm.sh/resource-policy": "keep"});
    let outcome = operator.deploy("2", "", &[kept]);
    assert!(outcome.is_success() && !outcome.stderr.contains("crd-not-kept"), "{outcome:?}");
    cluster.helm("uninstall doomed").succeeds();
    assert_eq!(cluster.get("widget a")["spec"]["size"], 1);
}

fn release_secret(name: &str, status: &str, manifest: &str) -> Value {
    let mut zipped = GzEncoder::new(Vec::new(), Compression::fast());
    zipped
        .write_all(json!({"name": name, "namespace": "default", "manifest": manifest}).to_string().as_bytes())
        .unwrap();
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "helm.sh/release.v1",
        "metadata": {"name": "release", "labels": {"owner": "helm", "name": name, "status": status}},
        "data": {"release": BASE64_STANDARD.encode(BASE64_STANDARD.encode(zipped.finish().unwrap()))},
    })
}

fn only_warns_of_what_the_crd_hook_would_not_deny(cluster: &Cluster, install: &Install) {
    let submit_as = |user: &str, name: &str, status: &str, manifest: &str| {
        let secret = release_secret(name, status, manifest).to_string();
        cluster.kubectl_with(&format!("create --dry-run=server {user} -f -"), &secret)
    };
    let submit = |name: &str, status: &str, manifest: &str| submit_as("", name, status, manifest);
    let breaking = widgets_without_size().to_string();
    submit("other", "pending-upgrade", &breaking).fails_with(&["upgrade/field-removed"]);
    submit("other", "pending-rollback", &breaking).succeeds();
    submit(NAME, "pending-upgrade", &breaking).succeeds();

    cluster.grant("tenant", "create", "secrets");
    let outcome = submit_as("--as tenant", "other", "pending-upgrade", &breaking);
    assert!(outcome.is_success() && !outcome.stderr.contains("stored object"), "{outcome:?}");

    submit("other", "pending-install", &outdated_list().to_string()).warns_with(&["[bundle/api-removed]"]);
    let mistyped = submit("other", "pending-install", &object("Widget", "b", json!({"size": PASSWORD})).to_string());
    assert!(!mistyped.warns_with(&["[object/invalid-value] Widget/b"]).contains(PASSWORD));
    submit("other", "pending-install", &"#".repeat(33 << 20)).warns_with(&["release-not-judged", "32 MiB"]);

    for log in install.pods.iter().map(|pod| pod.process.output()) {
        assert!(!log.contains(PASSWORD) && !log.contains(&BASE64_STANDARD.encode(PASSWORD)) && !log.contains("SDRzSU"));
    }
}

fn fails_open(cluster: &Cluster, install: &mut Install) {
    install.crash();
    Operator { cluster, name: "plain" }.deploy("1", "", &[]).succeeds();
    cluster.helm(&format!("upgrade {} --reuse-values --set helmGate.enabled=false", chart(cluster))).succeeds();
    wait_until("the gate to go", || {
        !cluster.get(&format!("validatingwebhookconfiguration {NAME}")).to_string().contains("secrets")
    });
}
