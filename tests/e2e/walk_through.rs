//! A user who follows docs/migrating.md, with the webhook installed.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::harness::{Cluster, Install, Manual, SEES_EXAMPLE};
use crate::support::project_file;

const CRD: &str = "widgets.example.com";

#[test]
#[ignore = "needs a control plane"]
fn goes_from_adding_a_version_to_removing_the_old_one() {
    let (cluster, mut manual) = (Cluster::start(), Manual::read().take_page("migrating"));
    symlink(project_file("examples"), cluster.folder().join("examples")).unwrap();
    let _install = Install::new(&cluster, &format!("{SEES_EXAMPLE} --set replicaCount=1"));
    let mut follow = |words, expected: &[(i32, &str)]| cluster.follow(&manual.take("migrating", words), expected);
    follow("examples/widgets.yaml", &[(0, "created"), (0, "condition met"), (0, "applied")]);
    follow("widgets-v2.yaml", &[(0, "configured"), (0, "took 1 stored object and 3 generated objects")]);
    follow("/storage", &[(0, "versions/storage-changed")]);
    cluster.age(CRD);
    assert_eq!(cluster.stored_in("widgets"), "v1: 1");
    follow("# the plan", &[(0, "1 object to rewrite from v1 to v2"), (0, "status.storedVersions is [v2]")]);
    assert_eq!(cluster.stored_in("widgets"), "v2: 1");
    follow("crdgate audit", &[(0, "have kubectl apply through another version"), (0, "applied")]);
    let removal =
        r#"'[{"op":"test","path":"/spec/versions/0/name","value":"v1"},{"op":"remove","path":"/spec/versions/0"}]'"#;
    follow("--retire", &[(0, removal), (0, "patched")]);
    assert_eq!(cluster.get("widget small")["apiVersion"], "example.com/v2");

    follow("job.yaml", &[(0, "job.batch/migrate-widgets created")]);
    manual.assert_all_taken();
    runs_the_job(&cluster);
}

/// There is no kubelet, so this runs the Job's arguments with its ServiceAccount's token.
fn runs_the_job(cluster: &Cluster) {
    let mut crd = cluster.get(&format!("crd {CRD}"));
    let mut v3 = crd["spec"]["versions"][0].clone();
    (v3["name"], crd["spec"]["versions"][0]["storage"]) = (json!("v3"), json!(false));
    crd["spec"]["versions"].as_array_mut().unwrap().push(v3);
    cluster.kubectl_with("replace -f -", &crd.to_string()).succeeds();
    cluster.age(CRD);
    let pod = cluster.get("job migrate-widgets")["spec"]["template"]["spec"].take();
    let token = cluster.kubectl(&format!("create token {}", pod["serviceAccountName"].as_str().unwrap())).succeeds();
    cluster.write_kubeconfig(&cluster.folder().join("job"), token.trim());
    let arguments =
        Vec::from_iter(pod["containers"][0]["args"].as_array().unwrap().iter().flat_map(|word| word.as_str()));
    cluster.crdgate(&format!("{} --kubeconfig job --strict", arguments.join(" "))).succeeds();
    assert_eq!((&*cluster.stored_in("widgets"), cluster.stored_versions("widgets")), ("v3: 1", json!(["v3"])));
}
