//! Old CRDs from a git revision.

use std::os::unix::fs::symlink;

use crate::project::{COLOUR, Project, SIZE, widgets};
use crate::support::process::run;

/// A field of `config/crd/a.yaml` has been removed since the only commit.
fn repository() -> Project {
    let project = Project::with(&[
        ("config/crd/a.yaml", &widgets(COLOUR)),
        ("config/crd/values.yaml", "[not, a, manifest]"),
        ("config/crd/.old/a.yaml", "apiVersion: [\nkind"),
    ]);
    symlink("config/crd", project.path("link")).unwrap();
    for arguments in [&["init", "-b", "main"][..], &["add", "."], &["commit", "-m", "Add widgets"]] {
        project.git(arguments, "");
    }
    project.write("config/crd/a.yaml", widgets(SIZE));
    project
}

#[test]
fn compares_with_a_file_or_a_folder_at_a_revision() {
    let project = repository();
    for old in [
        "main:config/crd/a.yaml",
        "HEAD:config/crd",
        "main:config/crd/",
        "main:",
        "main:link",
        "HEAD:.",
        "HEAD:./link/../crd//",
    ] {
        project.crdgate(&["diff", old, "config"]).exits(1).prints("no longer has .spec.colour");
    }
    project.crdgate(&["check", "config", "--against", "main:config"]).exits(1).prints("no longer has .spec.colour");
    run(project.binary(&["diff", "main:./crd", "crd"]).current_dir(project.path("config")), "").exits(1);
}

#[test]
fn places_a_removed_crd_in_the_revision() {
    let project = repository();
    project.write("config/crd/a.yaml", widgets(SIZE).replace("idget", "adget"));
    project.crdgate(&["diff", "main:config", "config"]).exits(1).prints("main:config/crd/a.yaml:3");
}

#[test]
fn takes_an_absent_path_for_no_old_crds_only_when_told_to() {
    let project = repository();
    project.crdgate(&["diff", "main:new", "config"]).exits(2).remarks("no manifest in main:new");
    project.crdgate(&["diff", "main:new", "config", "--allow-empty"]).exits(0);
    project.crdgate(&["diff", "other:new", "config", "--allow-empty"]).exits(2);
    project.crdgate(&["diff", "main:../config", "config", "--allow-empty"]).exits(2).remarks("cannot follow");
}

#[test]
fn compares_the_working_folder_or_two_revisions() {
    let project = repository();
    project.crdgate(&["diff", "HEAD:.", "."]).exits(1).prints("no longer has .spec.colour");
    run(project.binary(&["diff", "HEAD:.", "."]).current_dir(project.path("config/crd")), "").exits(1);
    project.git(&["commit", "-am", "Remove a field"], "");
    project.crdgate(&["diff", "HEAD:.", "."]).exits(0);
    project.crdgate(&["diff", "HEAD~:config", "HEAD:config"]).exits(1).prints("HEAD:config/crd/a.yaml:17");
}

#[test]
fn follows_linked_folders_in_a_revision_and_names_a_dangling_link() {
    let project = repository();
    project.write("config/crd/a.yaml", widgets(COLOUR));
    let commit_link = |target: &str, link: &str| {
        project.write("chart/README.md", "");
        symlink(target, project.path(link)).unwrap();
        project.git(&["add", "chart"], "");
        project.git(&["commit", "-m", "Add a link"], "");
    };
    commit_link("../link", "chart/crds");
    commit_link(".", "chart/loop");
    project.write("config/crd/a.yaml", widgets(SIZE));
    project.crdgate(&["diff", "HEAD:chart", "config"]).exits(1).prints("no longer has .spec.colour");
    for (target, link) in [("c.yaml", "chart/c.yaml"), ("../../out", "chart/b"), ("gone", "chart/a.yaml")] {
        commit_link(target, link);
        project.crdgate(&["diff", "HEAD:chart", "config"]).exits(1).prints(&format!("cannot read HEAD:{link}"));
    }
}

#[test]
fn reads_a_path_in_or_above_a_submodule_at_its_recorded_commit() {
    let (inner, outer) = (repository(), Project::with(&[]));
    outer.git(&["init", "-b", "main"], "");
    let source = inner.path("").display().to_string();
    outer.git(&["-c", "protocol.file.allow=always", "submodule", "add", &source, "vendor/widgets"], "");
    outer.git(&["commit", "-m", "Add a submodule"], "");
    outer.write("vendor/widgets/config/crd/a.yaml", widgets(SIZE));
    outer.git(&["-C", "vendor/widgets", "commit", "-am", "Remove a field"], "");
    let paths = ["vendor/widgets/config/crd/a.yaml", "vendor/widgets/link", "vendor/widgets", "vendor", "."];
    for path in paths {
        let mut in_hook = outer.binary(&["diff", &format!("HEAD:{path}"), path]);
        run(in_hook.env("GIT_DIR", outer.path(".git")), "").exits(1).prints("no longer has .spec.colour");
    }
    outer.git(&["submodule", "deinit", "--force", "--all"], "");
    outer.write("new.yaml", widgets(SIZE));
    for path in paths {
        let output = outer.crdgate(&["diff", &format!("HEAD:{path}"), "new.yaml", "--allow-empty"]);
        output.exits(2).remarks("git submodule update --init");
    }
    // Both sides of a pull request lack it alike, which matters only once it has moved.
    outer.git(&["checkout", "-q", "HEAD", "--", "."], "");
    assert_eq!(outer.faults(&["diff", "HEAD:.", "."], 0), [""; 0]);
    outer.git(&["update-index", "--cacheinfo", &format!("160000,{},vendor/widgets", "1".repeat(40))], "");
    assert_eq!(outer.faults(&["diff", "HEAD:.", "."], 0), ["input/skipped HEAD:./vendor/widgets"]);
}

#[test]
fn prefers_a_file_that_exists() {
    let project = repository();
    project.write("main:config", widgets(SIZE));
    project.crdgate(&["diff", "main:config", "config"]).exits(0);
}

#[test]
fn rejects_what_is_no_revision() {
    let project = repository();
    for old in ["other:config", ":config", "--output=written:config", "--all:config", "a tree:config"] {
        project.crdgate(&["diff", "--", old, "config"]).exits(2).remarks("git cannot find the revision");
    }
    assert!(!project.path("written").exists());
    project.crdgate(&["diff", "main:a\nmain:config", "config"]).exits(2).remarks("line break");
}

#[test]
fn rejects_a_revision_outside_a_repository() {
    Project::with(&[("a.yaml", &widgets(SIZE))])
        .crdgate(&["diff", "main:a.yaml", "a.yaml"])
        .exits(2)
        .remarks("git says");
}
