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
}
