//! What a project has promised: the API of its latest release, on a range of Kubernetes versions.

use crate::project::{COLOUR, Project, SIZE, widgets};

#[test]
fn compares_with_the_latest_release() {
    let project = Project::with(&[("w.yaml", &widgets(SIZE))]);
    project.commit();
    project.crdgate(&["diff", "@release:.", "."]).exits(2).remarks("git fetch --tags");
    project.git(&["tag", "v1.0.0"], "");
    project.write("w.yaml", widgets(&format!("{SIZE}, {COLOUR}")));
    project.git(&["commit", "-am", "Add a field"], "");
    project.git(&["tag", "v1.1.0-rc.1"], "");
    project.write("w.yaml", widgets(SIZE));
    project.crdgate(&["diff", "HEAD:.", "."]).exits(1);
    project.crdgate(&["diff", "@release:.", "."]).exits(0);
    project.write("w.yaml", widgets(COLOUR));
    project.crdgate(&["diff", "@release:.", "."]).exits(1).prints("no longer has .spec.size");
}

#[test]
fn checks_a_range_of_versions_and_says_which_have_a_finding() {
    let rule = "a: {type: string, maxLength: 9, x-kubernetes-validations: [{rule: isSemver(self)}]}";
    let map = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, dta: {}}";
    let project = Project::with(&[("w.yaml", &widgets(rule)), ("map.yaml", map)]);
    project.crdgate(&["check", "w.yaml"]).exits(0);
    for range in ["1.32..1.34", "1.32-1.34", "1.34,1.32,1.33"] {
        let output = project.crdgate(&["check", ".", "--kube-version", range]).exits(1);
        let output = output.prints("(on Kubernetes 1.32 to 1.33)\n").prints("no field \"dta\" here\n");
        output.prints("denied: 2 errors in 2 objects, for Kubernetes 1.32 to 1.34");
    }
    project.write(".crdgate.yaml", "kube-version: 1.33..1.34");
    project.crdgate(&["check", "w.yaml"]).exits(1).prints("(on Kubernetes 1.33)");
    project.crdgate(&["check", ".", "--kube-version=1.34..1.32"]).exits(2).remarks("1.32..1.34");
}

#[test]
fn shows_a_witness_that_the_description_names() {
    for (old, narrowing, value) in [
        ("type: string, description: 'One of hourly, daily or never.'", "enum: [hourly, daily]", "\"never\""),
        ("type: string, description: 'A duration, such as 1h30m.'", "pattern: '^[0-9]+s$'", "\"1h30m\""),
        ("type: integer, description: 'Set it to -100 to turn it off.'", "minimum: 0", "-100"),
    ] {
        let (old, new) = (widgets(&format!("a: {{{old}}}")), widgets(&format!("a: {{{old}, {narrowing}}}")));
        let project = Project::with(&[("old.yaml", &old), ("new.yaml", &new)]);
        project.crdgate(&["diff", "old.yaml", "new.yaml"]).exits(1).prints(&format!("\"spec\":{{\"a\":{value}}}"));
    }
}

#[test]
fn denies_a_repeated_rule_where_server_side_apply_would() {
    let twice = "type: integer, x-kubernetes-validations: [{rule: self > 0}, {rule: self > 0, message: a}]";
    let project = Project::with(&[("w.yaml", &widgets(&format!("a: {{{twice}}}")))]);
    assert_eq!(project.faults(&["check", "w.yaml"], 0), ["object/refused-by-apply w.yaml"]);
    project.crdgate(&["check", "w.yaml", "--applier=flux"]).exits(1);
    project.crdgate(&["check", "w.yaml", "--applier=kubectl"]).exits(0).prints("no findings");
    project.write("w.yaml", widgets(&format!("a: {{type: array, maxItems: 3, items: {{{twice}}}}}")));
    project.crdgate(&["check", "w.yaml", "--applier=flux"]).exits(0).prints("no findings");
}
