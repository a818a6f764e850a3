//! Objects other than CRDs, judged against their live form: in a Helm release, and from the command line.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::harness::{Cluster, Install, Operator, SEES_EXAMPLE, Tools};
use crate::support::crds::*;
use crate::support::helm::release_secret;
use crate::support::pki::Authority;
use crate::support::{assert_mentions, wait_until};

fn deployment(name: &str, label: &str, mounted: &str) -> Value {
    let container =
        json!({"name": "app", "image": "example.com/app", "volumeMounts": [{"name": mounted, "mountPath": "/data"}]});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": {
        "selector": {"matchLabels": {"app": label}},
        "template": {
            "metadata": {"labels": {"app": label}},
            "spec": {"containers": [container], "volumes": [{"name": "data", "emptyDir": {}}]},
        },
    }})
}

fn limited(maximum: u8) -> Value {
    let zone = json!({"type": "string", "maxLength": 9, "x-kubernetes-validations": [{"rule": "self == oldSelf"}]});
    crd("Widget", json!({"size": {"type": "integer", "maximum": maximum}, "zone": zone}))
}

#[test]
#[ignore = "needs a control plane"]
fn stops_a_release_that_the_server_would_half_apply() {
    let mut cluster = Cluster::start();
    cluster.install(&limited(5));
    let _install = Install::new(&cluster, SEES_EXAMPLE);
    for (helm, name) in [(Tools::HELM_3, "three"), (Tools::CURRENT, "four")] {
        cluster.helm = helm;
        let operator = Operator { cluster: &cluster, name };
        operator
            .deploy("1", "", &[deployment(name, "a", "absent")])
            .fails_with(&["helm.crdgate", "volumeMounts[0].name"]);
        assert!(!cluster.kubectl(&format!("get configmap {name}")).is_success(), "nothing is applied");
        let widget = |spec| object("Widget", name, spec);
        let first = [deployment(name, "a", "data"), widget(json!({"zone": "a"}))];
        assert_eq!(operator.deploy("1", "", &first).warns_with(&[]), "");

        let mut hook = deployment("hook", "a", "absent");
        hook["metadata"]["annotations"] = json!({"helm.sh/hook": "post-upgrade"});
        for (template, cause) in [
            (deployment(name, "b", "data"), "spec.selector"),
            (widget(json!({"zone": "a", "size": 9})), "object/invalid-value"),
            (widget(json!({"zone": "b"})), "object/failed-rule"),
            (hook, "Deployment/hook"),
        ] {
            operator.deploy("2", "", &[template]).fails_with(&["helm.crdgate", cause]);
        }
        assert_eq!(operator.revision(), "1");
    }
    judges_a_release_as_it_is_applied(&cluster);
    stops_dropping_a_conversion_that_another_manager_shares(&cluster);
    tells_nothing_of_an_object_that_the_requester_may_not_get(&cluster);
    only_warns_where_a_mutating_webhook_is_called(&cluster);
}

fn judges_a_release_as_it_is_applied(cluster: &Cluster) {
    for (name, spec, rule) in
        [("null", json!({"size": null}), "refused-by-apply"), ("unknown", json!({"colour": 1}), "unknown-field")]
    {
        let (operator, widget) = (Operator { cluster, name: &format!("with-{name}") }, [object("Widget", name, spec)]);
        cluster
            .kubectl_with("apply --server-side --dry-run=server -f -", &widget[0].to_string())
            .fails_with(&["spec."]);
        operator.deploy("1", "--server-side=true", &widget).fails_with(&["helm.crdgate", rule]);
        operator.deploy("1", "--server-side=false", &widget).succeeds();
    }
}

fn stops_dropping_a_conversion_that_another_manager_shares(cluster: &Cluster) {
    let (operator, plain) = (Operator { cluster, name: "shared" }, crd("Shared", json!({})));
    operator.deploy("1", "", &[with_converter(plain.clone(), json!({"url": "https://converter.invalid"}))]).succeeds();
    let bundle = BASE64_STANDARD.encode(Authority::new("injected").pem());
    let patch = json!({"spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": bundle}}}}});
    cluster
        .kubectl(&format!("patch crd shareds.example.com --field-manager injector --type merge -p {patch}"))
        .succeeds();
    let apply = "apply --server-side --field-manager helm --dry-run=server -f -";
    cluster.kubectl_with(apply, &plain.to_string()).fails_with(&["conversion"]);
    operator.deploy("2", "", std::slice::from_ref(&plain)).fails_with(&[
        "helm.crdgate",
        "spec.conversion",
        r#"written by "injector""#,
    ]);
    assert_eq!(operator.revision(), "1");
    operator.deploy("2", "--server-side=false", &[plain]).succeeds();
}

fn tells_nothing_of_an_object_that_the_requester_may_not_get(cluster: &Cluster) {
    cluster.grant("tenant", "create", "secrets");
    let secret = release_secret("guess", "pending-upgrade", &deployment("four", "b", "data").to_string()).to_string();
    let guess = || cluster.kubectl_with("create --dry-run=server --as tenant -f -", &secret);
    assert!(!guess().fails_with(&["object/not-checked", "apply/forbidden"]).contains("selector"));
    cluster.grant("tenant", "get", "deployments");
    wait_until("the verdict", || guess().stderr.contains("spec.selector"));
}

fn only_warns_where_a_mutating_webhook_is_called(cluster: &Cluster) {
    let registration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": "injector"},
        "webhooks": [{
            "name": "volumes.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": format!("https://{}:1/", cluster.new_host())},
            "rules": [{"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"], "operations": ["CREATE"]}],
        }],
    });
    cluster.apply(&registration).succeeds();
    let secret = release_secret("injected", "pending-install", &deployment("injected", "a", "absent").to_string());
    cluster.kubectl_with("create --dry-run=server -f -", &secret.to_string()).warns_with(&["Deployment/injected"]);
}

#[test]
#[ignore = "needs a control plane"]
fn checks_an_object_as_an_update_of_the_live_one() {
    let cluster = Cluster::start();
    cluster.install(&limited(9));
    let widget = |spec| object("Widget", "a", spec);
    wait_until("the kind", || cluster.apply(&widget(json!({"size": 9, "zone": "a"}))).is_success());
    cluster.apply(&deployment("web", "a", "data")).succeeds();
    cluster.apply(&limited(5)).succeeds();
    wait_until("the new schema", || {
        !cluster
            .kubectl_with("create --dry-run=server -f -", &object("Widget", "b", json!({"size": 9})).to_string())
            .is_success()
    });
    for (manifest, is_valid) in [
        (widget(json!({"size": 9, "zone": "a"})), true),
        (widget(json!({"size": 8, "zone": "a"})), false),
        (widget(json!({"size": 1, "zone": "b"})), false),
        (deployment("web", "a", "data"), true),
        (deployment("web", "b", "data"), false),
    ] {
        let file = cluster.write("input.json", &manifest.to_string());
        let outcome = cluster.crdgate(&format!("check {file} --strict --kubeconfig kubeconfig"));
        assert_eq!(cluster.kubectl(&format!("apply --dry-run=server -f {file}")).is_success(), is_valid, "{manifest}");
        assert_eq!(outcome.code, Some(i32::from(!is_valid)), "{outcome:?}");
        assert_mentions(&outcome.stdout, &["in the cluster"]);
    }
}
