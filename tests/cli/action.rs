//! The GitHub action's script, in a shallow checkout as a runner has it.

use crate::project::{COLOUR, Project, SIZE, widgets};
use crate::support::process::run;
use crate::support::{BINARY, assert_mentions, project_file};

#[test]
fn fetches_the_base_then_annotates_and_sums_up() {
    let (origin, checkout) =
        (Project::with(&[("my crds/a.yaml", &widgets(COLOUR))]), Project::with(&[("my crds/a.yaml", &widgets(SIZE))]));
    origin.commit();
    origin.git(&["branch", "release"], "");
    checkout.commit();
    checkout.git(&["remote", "add", "origin", origin.path("").to_str().unwrap()], "");
    let action = |base: &str, flags: &str| {
        let inputs = [("PATH", "my crds"), ("BASE", base), ("ARGS", flags), ("SARIF", "log.sarif"), ("BINARY", BINARY)];
        let definition = std::fs::read_to_string(project_file("action.yml")).unwrap();
        inputs.iter().for_each(|(name, _)| {
            assert_mentions(&definition, &[&format!("INPUT_{name}: ${{{{ inputs.{} }}}}", name.to_lowercase())])
        });
        let mut script = checkout.command(project_file("scripts/github-action").to_str().unwrap(), &[]);
        run(
            script
                .envs(inputs.map(|(name, value)| (format!("INPUT_{name}"), value)))
                .env("GITHUB_STEP_SUMMARY", "summary.md"),
            "",
        )
    };
    action("release", "").exits(1).prints("::error file=my crds/a.yaml,line=17");
    assert_mentions(&checkout.read("summary.md"), &["### crdgate denied"]);
    assert_mentions(&checkout.read("log.sarif"), &["upgrade/field-removed"]);
    action("", "--kube-version 1.30\n--strict").exits(0).prints("Kubernetes 1.30");
    action("", "--no-such-flag").exits(2);
    origin.git(&["tag", "v1.0.0"], "");
    action("@release", "").exits(1).prints("no longer has .spec.colour");
}

#[test]
fn compares_a_pull_request_with_the_commit_that_it_was_merged_into() {
    let project = Project::with(&[("crd.yaml", &widgets(COLOUR))]);
    let head = || run(&mut project.command("git", &["rev-parse", "HEAD"]), "").succeeds().trim().to_owned();
    project.commit();
    let base = head();
    project.git(&["checkout", "-b", "change"], "");
    project.write("gadget.yaml", "{apiVersion: example.com/v1, kind: Gadget, metadata: {name: a}}");
    project.git(&["add", "."], "");
    project.git(&["commit", "-m", "Add a gadget"], "");
    let change = head();
    project.git(&["checkout", "main"], "");
    project.write("crd.yaml", widgets(SIZE));
    project.git(&["commit", "-am", "Remove a field on the base branch"], "");
    project.git(&["merge", "--no-edit", "change"], "");
    project.write("vendor crds/gadgets.yaml", widgets(SIZE).replace("Widget", "Gadget").replace("widget", "gadget"));
    let action = |event_base: &str| {
        let mut script = project.command(project_file("scripts/github-action").to_str().unwrap(), &[]);
        script.envs([("INPUT_BINARY", BINARY), ("INPUT_BASE", &base), ("INPUT_CRDS", "vendor crds\n")]);
        script.envs([("PULL_REQUEST_BASE", event_base), ("PULL_REQUEST_HEAD", &change)]);
        run(script.env("GITHUB_STEP_SUMMARY", "summary.md"), "")
    };
    action(&base).exits(0).prints("no findings in 2 objects");
    action("").exits(1).prints("no longer has .spec.colour");
}
