//! A user who follows the docs.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::harness::{Cluster, Install, Manual, NAME};
use crate::support::{assert_mentions, crds, project_file, wait_until};

const BREAK: &str = "upgrade/field-removed";
const HARM: &str = "stored/stripped";
const DEPLOYED: &str = "STATUS: deployed";

/// A repository whose working tree removes a field, and other folders that the commands name.
const PROJECT: &str = "
    mkdir -p config/crd crds app old new chart/templates
    echo '{apiVersion: v2, name: widgets, version: 1.0.0}' > chart/Chart.yaml
    echo '{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization, resources: [w.yaml]}' \
      > config/crd/kustomization.yaml
    tee {config/crd,old,chart/templates}/w.yaml old.yaml < examples/widgets.yaml
    git init --quiet --initial-branch main
    git add config
    git -c user.name=test -c user.email=test@example.com commit --quiet --message widgets
    git remote add origin .
    git fetch --quiet origin
    tee {config/crd,new,crds}/w.yaml new.yaml < examples/widgets-field-removed.yaml
    cp examples/widgets-unknown-type.yaml in.yaml
    kubectl create configmap settings --dry-run=client -o yaml > app/settings.yaml";

#[test]
#[ignore = "needs a control plane"]
fn runs_every_command_in_the_docs() {
    let (cluster, mut manual) = (Cluster::start(), Manual::read());
    for folder in ["certs", "charts", "examples"] {
        symlink(project_file(folder), cluster.folder().join(folder)).unwrap();
    }
    cluster.shell(&format!("set -e{PROJECT}")).succeeds();
    shows_what_the_readme_shows(&cluster);
    works_in_ci(&cluster, &mut manual);
    let _install = installs_in_each_way(&cluster, &mut manual);
    judges_against_the_cluster(&cluster, &mut manual);
    operates(&cluster, &mut manual);
    repairs(&cluster, &mut manual);
    // `walk_through` runs these.
    manual.take_page("migrating");
    manual.assert_all_taken();
}

fn shows_what_the_readme_shows(cluster: &Cluster) {
    let readme = fs::read_to_string(project_file("README.md")).unwrap();
    let example = readme.split("```console\n$ ").nth(1).unwrap().split("```").next().unwrap();
    let (command, output) = example.split_once('\n').unwrap();
    cluster.shell(command).denies_with(&[output]);
}

fn works_in_ci(cluster: &Cluster, manual: &mut Manual) {
    cluster.follow(&manual.take("ci", "origin/main"), &[(1, BREAK)]);
    cluster.follow(&manual.take("ci", "FETCH_HEAD"), &[(0, ""), (0, ""), (1, "::error file=config/crd/w.yaml")]);
    assert_mentions(&cluster.shell("cat summary.md").succeeds(), &["### crdgate denied", BREAK]);
    cluster.follow(&manual.take("ci", "kustomize"), &[(0, "in 1 object"); 2]);
    cluster.follow(&manual.take("repositories", "--render"), &[(0, "in 1 object"), (1, BREAK)]);
    cluster.follow(&manual.take("releases", "--accept"), &[(0, "added 1 break"), (0, "1 excepted finding")]);
    cluster.follow(&manual.take("releases", "changelog"), &[(0, "**major**")]);
    cluster.follow(&manual.take("testing", "crdgate test"), &[(0, "3 of 3 cases passed")]);
    let completions = manual.take("ci", "completions").concat();
    assert_mentions(&cluster.shell(&format!("{completions}\ncomplete -p crdgate")).succeeds(), &["_crdgate"]);
}

fn installs_in_each_way(cluster: &Cluster, manual: &mut Manual) -> Install {
    let install = |commands: Vec<String>, expected: &[(i32, &str)]| {
        std::thread::scope(|scope| {
            let user = scope.spawn(|| cluster.follow(&commands, expected));
            let has_deployment = || cluster.kubectl(&format!("-n {NAME} get deployment {NAME}")).is_success();
            wait_until("the Deployment", || user.is_finished() || has_deployment());
            let install = Install::start(cluster);
            install.report_ready(cluster);
            install
        })
    };
    let uninstall = |_: Install| cluster.helm(&format!("uninstall {NAME} -n {NAME}")).succeeds();
    uninstall(install(manual.take("operating", "certs/issue"), &[(0, ""), (0, ""), (0, ""), (0, DEPLOYED)]));
    uninstall(install(manual.take("README", "helm install"), &[(0, DEPLOYED)]));
    install(manual.take("operating", "--create-namespace"), &[(0, DEPLOYED)])
}

fn judges_against_the_cluster(cluster: &Cluster, manual: &mut Manual) {
    cluster.helm("install widgets ./chart").succeeds();
    cluster.wait_established("widgets.example.com");
    cluster.create_all([crds::object("Widget", "a", json!({"size": 1}))]);
    let expected = [(1, HARM), (0, "allowed"), (0, "Kubernetes 1.35"), (1, HARM), (0, "Widget"), (0, "no findings")];
    cluster.follow(&manual.take("cluster", "crdgate discovery"), &expected);
    cluster.follow(&manual.take("cluster-upgrade", "crdgate audit"), &[(0, "Kubernetes 1.36"); 2]);
    cluster.follow(&manual.take("ci", "--against crds.yaml"), &[(1, BREAK), (1, HARM)]);
    cluster.follow(&manual.take("upgrades", "--objects"), &[(0, ""), (1, HARM)]);
}

fn operates(cluster: &Cluster, manual: &mut Manual) {
    cluster.follow(&manual.take("operating", "--dry-run"), &[(1, "definition/unknown-type")]);
    cluster.follow(&manual.take("cluster", "--chart-values"), &[(0, ""), (0, DEPLOYED)]);
    let breaking = "kubectl apply --server-side --force-conflicts --dry-run=server -f new.yaml";
    wait_until("the new grant", || cluster.shell(breaking).stderr.contains(HARM));

    cluster.helm("uninstall widgets").fails_with(&[]);
    cluster.wait_for_events("widgets.example.com", 1);
    cluster.follow(&manual.take("cluster", "get events"), &[(0, "stored/deleted")]);
    let keep = "sed -i 's|^metadata:|&\\n  annotations: {helm.sh/resource-policy: keep}|' chart/templates/w.yaml";
    cluster.shell(keep).succeeds();
    let filled =
        |line: &String| line.replace("RELEASE", "widgets").replace("REVISION", "1").replace("CHART", "./chart");
    let way_out: Vec<String> = manual.take("cluster", "helm rollback").iter().map(filled).collect();
    cluster.follow(&way_out, &[(0, ""), (0, DEPLOYED), (0, "uninstalled")]);
    assert_eq!(cluster.get("widget a")["spec"]["size"], 1);

    let annotate = manual.take("policy", "kubectl annotate");
    cluster.shell(breaking).fails_with(&[annotate[0].rsplit_once('=').unwrap().0]);
    cluster.follow(&annotate, &[(0, "annotated")]);
    cluster.follow(&manual.take("operating", "kubectl delete"), &[(0, "deleted")]);
}

fn repairs(cluster: &Cluster, manual: &mut Manual) {
    cluster.shell("cp in.yaml config/crd/w.yaml").succeeds();
    cluster.follow(&manual.take("fix", "crdgate fix"), &[(1, "+++ b/config/crd/w.yaml"), (0, "fixed"), (0, "fixed")]);
    cluster.shell("cmp out.yaml config/crd/w.yaml && crdgate check out.yaml").succeeds();
}
