//! Old CRDs from a git revision.

use std::os::unix::fs::symlink;

use crate::project::{COLOUR, Project, SIZE, run, widgets};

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
    for old in ["main:config/crd/a.yaml", "HEAD:config/crd", "main:config/crd/", "main:", "main:link"] {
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
fn takes_an_absent_path_for_no_old_crds() {
    repository().crdgate(&["diff", "main:new", "config"]).exits(0).remarks("git has no main:new");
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
        project.crdgate(&["diff", "--", old, "config"]).exits(2).remarks("git knows no revision");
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
