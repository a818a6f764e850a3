//! The chart's life under Helm, and its options.

use serde_json::{Value, json};

use crate::harness::{Cluster, Install, NAME, Tools, chart};
use crate::support::crds::*;
use crate::support::pki::Authority;
use crate::support::process::run;
use crate::support::{assert_mentions, project_file, wait_until};

fn assert_lives_a_whole_life(helm: Tools, version: &str) {
    let mut cluster = Cluster::start();
    cluster.helm = helm;
    assert!(cluster.helm("version --short").succeeds().starts_with(version));
    let mut install = Install::new(&cluster, "--set shutdownDelaySeconds=0");
    let certificate = || cluster.get(&format!("-n {NAME} secret {NAME}-serving-certificate"))["data"].take();
    let first = certificate();
    let denial = || cluster.apply(&invalid_widgets()).fails_with(&[]);

    cluster.helm(&format!("upgrade {} --reuse-values --set precheck.enabled=false", chart(&cluster))).succeeds();
    assert_eq!(certificate(), first);
    install.roll_out(&cluster);
    install.wait_until_called(&cluster);
    wait_until("the API server's own words", || denial().contains("is invalid"));

    cluster.helm(&format!("rollback {NAME} --namespace {NAME}")).succeeds();
    assert_eq!(certificate(), first);
    wait_until("crdgate's words", || denial().contains("definition/unknown-type"));

    cluster.helm(&format!("uninstall {NAME} --namespace {NAME}")).succeeds();
    install.crash();
    let kinds = "validatingwebhookconfigurations,mutatingwebhookconfigurations,deployments,secrets,serviceaccounts,pdb";
    cluster.kubectl(&format!("get clusterrole {NAME}")).fails_with(&["NotFound"]);
    assert_eq!(cluster.kubectl(&format!("-n {NAME} get {kinds} -o name")).succeeds(), "");
    wait_until("CRDs to pass unjudged", || cluster.apply(&widgets()).is_success());
}

#[test]
#[ignore = "needs a control plane"]
fn installs_upgrades_rolls_back_and_uninstalls_with_helm_3() {
    assert_lives_a_whole_life(Tools::HELM_3, "v3.");
}

#[test]
#[ignore = "needs a control plane"]
fn installs_upgrades_rolls_back_and_uninstalls_with_helm_4() {
    assert_lives_a_whole_life(Tools::CURRENT, "v4.");
}

#[test]
#[ignore = "needs a control plane"]
fn may_get_what_charts_ship_but_never_a_secret() {
    let cluster = Cluster::start();
    cluster.helm(&format!("install {} --create-namespace", chart(&cluster))).succeeds();
    let may = |what: &str| {
        cluster.kubectl(&format!("auth can-i {what} --as system:serviceaccount:{NAME}:{NAME}")).is_success()
    };
    wait_until("the grant", || may("list mutatingwebhookconfigurations"));
    for kind in ["deployments", "cronjobs", "configmaps", "clusterroles", "ingresses", "hpa", "pdb", "apiservices"] {
        assert!(may(&format!("get {kind}")) && !may(&format!("watch {kind}")), "{kind}");
    }
    assert!(may("list resourcequotas") && may("list deployments") && !may("list clusterroles"));
    assert!(!may("get secrets") && !may("list secrets") && !may("patch validatingwebhookconfigurations/crdgate"));
    let registration = cluster.get(&format!("validatingwebhookconfiguration {NAME}"));
    assert_mentions(&registration["webhooks"][2]["objectSelector"].to_string(), &["pending-rollback"]);

    cluster.helm(&format!("upgrade {} --set helmGate.enabled=false", chart(&cluster))).succeeds();
    wait_until("the grant to end", || !may("get configmaps"));
    assert!(may("get validatingwebhookconfigurations/crdgate") && !may("get validatingwebhookconfigurations/other"));
}

#[test]
#[ignore = "needs helm"]
fn renders_for_openshift_and_with_a_numeric_tag() {
    let folder = tempfile::TempDir::new().unwrap();
    let values = json!({"image": {"tag": 20261229}, "podSecurityContext": {"runAsUser": 65532, "runAsGroup": 65532}});
    std::fs::write(folder.path().join("values.json"), values.to_string()).unwrap();
    let render = |flags: &[&str]| {
        let mut helm = Tools::CURRENT.command("helm");
        helm.current_dir(&folder).env("HOME", folder.path()).arg("template").arg(project_file("charts/crdgate"));
        run(helm.args(flags), "").succeeds()
    };
    assert_mentions(&render(&["--values=values.json"]), &["crdgate:20261229\"", "runAsUser: 65532"]);
    for flags in [&[][..], &["--values=values.json", "--api-versions=security.openshift.io/v1"]] {
        assert!(!render(flags).contains("runAsUser") && !render(flags).contains("runAsGroup"));
    }
}

/// Enough of another project's CRD for its objects to be stored.
fn stand_in(cluster: &Cluster, group: &str, kind: &str) {
    let mut crd = crd(kind, json!({}));
    let name = format!("{}s.{group}", kind.to_lowercase());
    (crd["metadata"]["name"], crd["spec"]["group"]) = (json!(name), json!(group));
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    cluster.apply(&crd).succeeds();
    cluster.wait_established(&name);
}

#[test]
#[ignore = "needs a control plane"]
fn installs_with_every_option_as_a_restricted_pod() {
    let cluster = Cluster::start();
    stand_in(&cluster, "cert-manager.io", "Issuer");
    stand_in(&cluster, "cert-manager.io", "Certificate");
    stand_in(&cluster, "monitoring.coreos.com", "ServiceMonitor");
    stand_in(&cluster, "monitoring.coreos.com", "PrometheusRule");
    cluster.kubectl(&format!("create namespace {NAME}")).succeeds();
    cluster.kubectl(&format!("label namespace {NAME} pod-security.kubernetes.io/enforce=restricted")).succeeds();
    let values = json!({
        "tls": {"certManager": {"enabled": true}, "clientCA": Authority::new("clients").pem()},
        "webhook": {
            "failurePolicy": "Ignore",
            "objectSelector": {"matchLabels": {"judged": "true"}},
            "matchConditions": [{"name": "not-bootstrap", "expression": "request.userInfo.username != 'bootstrap'"}],
        },
        "networkPolicy": {"enabled": true, "webhookFrom": [{"ipBlock": {"cidr": "10.0.0.0/24"}}]},
        "serviceMonitor": {"enabled": true, "labels": {"release": "prometheus"}},
        "prometheusRule": {"enabled": true},
        "grafanaDashboard": {"enabled": true},
        "priorityClassName": "system-cluster-critical",
        "tolerations": [{"operator": "Exists"}],
        "podLabels": {"team": "platform"},
    });
    std::fs::write(cluster.folder().join("values.json"), values.to_string()).unwrap();
    cluster.helm(&format!("install {} --values values.json", chart(&cluster))).succeeds();

    let get = |kind: &str| cluster.get(&format!("-n {NAME} {kind} {NAME}"));
    let pod_spec = || get("deployment")["spec"]["template"]["spec"].take();
    let create_pod = |spec: Value| {
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": NAME}, "spec": spec});
        cluster.kubectl_with(&format!("-n {NAME} create --dry-run=server -f -"), &pod.to_string())
    };
    let spec = pod_spec();
    assert_mentions(&spec.to_string(), &["--listen=[::]:8443", "--helm-warn-only", "--tls-client-ca", "Exists"]);
    assert!(!spec.to_string().contains("--kube-version"));
    assert_eq!(spec["volumes"][0]["secret"]["secretName"], get("certificate")["spec"]["secretName"]);
    create_pod(spec).succeeds();
    create_pod(cluster.get(&format!("-n {NAME} deployment {NAME}-controller"))["spec"]["template"]["spec"].take())
        .succeeds();
    let dashboard = cluster.get(&format!("-n {NAME} configmap {NAME}-dashboard"))["data"]["crdgate.json"].take();
    assert_eq!(serde_json::from_str::<Value>(dashboard.as_str().unwrap()).unwrap()["title"], "crdgate");
    let registration = get("validatingwebhookconfiguration");
    assert_eq!(registration["metadata"]["annotations"]["cert-manager.io/inject-ca-from"], format!("{NAME}/{NAME}"));
    assert_eq!(registration["webhooks"][0]["failurePolicy"], "Ignore");
    assert_eq!(get("servicemonitor")["metadata"]["labels"]["release"], "prometheus");
    assert_mentions(&get("prometheusrule")["spec"].to_string(), &["CrdgateReloadFailed", r#"service=\"crdgate\""#]);
    assert_eq!(get("networkpolicy")["spec"]["ingress"][0]["from"], values["networkPolicy"]["webhookFrom"]);

    let upgrade = |setting: &str| cluster.helm(&format!("upgrade {} --reuse-values --set {setting}", chart(&cluster)));
    upgrade("replicas=3").fails_with(&["replicas"]);
    upgrade("tls.existingSecret=own").fails_with(&["not both"]);
    upgrade("tls.existingSecret=absent,tls.certManager.enabled=false").fails_with(&["set tls.caBundle"]);
    upgrade("cluster.enabled=false").succeeds();
    assert_mentions(&pod_spec().to_string(), &["--kube-version=v1.", r#""automountServiceAccountToken":false"#]);
    cluster.kubectl(&format!("get clusterrole {NAME}")).fails_with(&["NotFound"]);
    upgrade("hostNetwork=true").succeeds();
    create_pod(pod_spec()).fails_with(&["hostNetwork"]);
}
