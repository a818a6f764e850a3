//! The example policy for a shared cluster, rolled out warn-only and then enforced.

use serde_json::{Value, json};

use crate::harness::{Cluster, Install, NAME, Operator, SEES_EXAMPLE, annotate_line, chart};
use crate::support::crds::*;
use crate::support::process::Output;
use crate::support::{assert_mentions, project_file, wait_until};

const PLATFORM: &str = "--as alice --as-group platform --as-group editors";
const TENANT: &str = "--as bob --as-group editors";

fn released(crd: Value, version: &str) -> Value {
    TestCrd::from(crd)
        .set("/metadata/labels", json!({"example.com/owner": "a", "app.kubernetes.io/version": version}))
        .build()
}

fn apply(cluster: &Cluster, user: &str, manifest: &Value) -> Output {
    cluster.kubectl_with(&format!("apply {user} -f -"), &manifest.to_string())
}

#[test]
#[ignore = "needs a control plane"]
fn enforces_the_example_policy() {
    let cluster = Cluster::start();
    cluster.kubectl("create clusterrolebinding editors --clusterrole cluster-admin --group editors").succeeds();
    let policy = std::fs::read_to_string(project_file("examples/shared-cluster-policy.yaml")).unwrap();
    cluster.write("policy.yaml", &policy);
    cluster.install(&in_group(widgets(), "unlabelled.org"));
    let shared = released(widgets(), "1.10.0");
    cluster.install(&shared);
    let values = cluster.write("values.yaml", &format!("policy:\n  {}", policy.replace('\n', "\n  ")));
    let mut install = Install::new(&cluster, &format!("{SEES_EXAMPLE} --values {values} --set policy.mode=warn"));

    cluster
        .kubectl(&format!("label crd widgets.example.com {TENANT} a=b"))
        .warns_with(&["[policy/not-owner]", "would be denied"]);
    assert_mentions(
        &cluster.wait_for_events("widgets.example.com", 1)[0],
        &["by bob was allowed, because the policy only warns", "policy/not-owner"],
    );
    assert_eq!(install.metric(r#"crdgate_would_deny_total{hook="validate",rule="policy/not-owner"}"#), 1.0);
    cluster.helm(&format!("upgrade {} --reuse-values --set policy.mode=enforce", chart(&cluster))).succeeds();
    install.pods.iter().for_each(|pod| pod.sync_volumes(&cluster));
    wait_until("the policy", || install.metric(r#"crdgate_reloads_total{subject="policy",outcome="success"}"#) == 2.0);

    assert_eq!(apply(&cluster, TENANT, &shared).warns_with(&[]), "");
    cluster
        .kubectl(&format!("label crd widgets.example.com {TENANT} c=d"))
        .fails_with(&["policy/not-owner", "platform"]);
    cluster
        .kubectl(&format!("label crd widgets.example.com {PLATFORM} example.com/owner-"))
        .fails_with(&["policy/owner-label"]);
    apply(&cluster, PLATFORM, &released(widgets(), "1.5.0")).fails_with(&["policy/downgrade", "from 1.10.0 to 1.5.0"]);
    apply(&cluster, PLATFORM, &released(widgets_without_size(), "1.11.0")).fails_with(&[
        "policy/pinned",
        "billing reads it",
        "witness",
    ]);
    gates_a_tenants_chart(&cluster, &shared);
    takes_an_override_as_an_approval(&cluster);

    install.crash();
    wait_until("the registration to fail closed", || {
        cluster.get(&format!("validatingwebhookconfiguration {NAME}"))["webhooks"][0]["failurePolicy"] == "Fail"
    });
    apply(&cluster, TENANT, &shared).succeeds();
    cluster.kubectl_with(&format!("apply --server-side {TENANT} -f -"), &shared.to_string()).succeeds();
    cluster.kubectl(&format!("label crd widgets.example.com {TENANT} c=d")).fails_with(&["failed calling webhook"]);
}

fn gates_a_tenants_chart(cluster: &Cluster, shared: &Value) {
    let (operator, user) =
        (Operator { cluster, name: "tenant" }, "--kube-as-user bob --kube-as-group editors --take-ownership");
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a"}, "spec": {"type": "LoadBalancer", "ports": [{"port": 80}]}});
    operator.deploy("1", user, std::slice::from_ref(shared)).fails_with(&[
        "helm.crdgate",
        "policy/not-owner",
        "the group platform",
    ]);
    operator.deploy("1", user, &[service]).fails_with(&["helm.crdgate", "policy/no-load-balancers"]);
    assert!(!cluster.kubectl("get configmap tenant").is_success());
    operator.deploy("1", user, &[]).succeeds();
}

fn takes_an_override_as_an_approval(cluster: &Cluster) {
    let own = |crd| released(in_group(crd, "tenant.org"), "1.0.0");
    apply(cluster, TENANT, &own(widgets())).succeeds();
    cluster.wait_established("widgets.tenant.org");
    let denial = apply(cluster, TENANT, &own(widgets_without_size())).fails_with(&["ask a member of platform"]);
    let annotate = |user: &str, line: &str| cluster.kubectl(&format!("{line} {user}"));
    annotate(TENANT, annotate_line(&denial)).fails_with(&["policy/override-refused"]);
    let (without_date, _) = annotate_line(&denial).rsplit_once('=').unwrap();
    annotate(PLATFORM, &format!("{without_date}=2099-01-01")).fails_with(&["14 days at most"]);
    annotate(PLATFORM, annotate_line(&denial)).succeeds();
    apply(cluster, TENANT, &own(widgets_without_size())).warns_with(&["overridden"]);

    let audit = || cluster.crdgate("audit --kubeconfig kubeconfig --policy policy.yaml");
    audit().denies_with(&["error[policy/owner-label]", "widgets.unlabelled.org", "policy/override-in-force"]);
    annotate(PLATFORM, &format!("{without_date}=2020-01-01")).succeeds();
    let report = audit().stdout;
    assert_mentions(&report, &["policy/override-expired"]);
    cluster.shell(report.split('`').find(|part| part.starts_with("kubectl annotate")).unwrap()).succeeds();
    assert!(!audit().stdout.contains("policy/override"));
}
