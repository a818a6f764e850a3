//! `crdgate fix` on files.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::project::{MISNAMED, Project, SIZE, widgets};
use crate::support::process::run;

#[test]
fn prints_a_diff_that_applies_and_writes_nothing() {
    let from_windows = |text: String| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let project = Project::with(&[("crds/a.yaml", &from_windows(widgets(MISNAMED)))]);
    let diff = project.crdgate(&["fix", "./crds"]).exits(1).remarks("would fix 1 file").stdout;
    assert_eq!(project.read("crds/a.yaml"), from_windows(widgets(MISNAMED)));
    project.git(&["apply"], &diff);
    assert_eq!(project.read("crds/a.yaml"), from_windows(widgets(SIZE)));
    assert_eq!(project.crdgate(&["fix", "crds"]).exits(0).remarks("nothing to fix").stdout, "");
}

#[test]
fn writes_through_a_link_and_keeps_permissions() {
    let project = Project::with(&[("real/a.yaml", &widgets(MISNAMED))]);
    fs::set_permissions(project.path("real/a.yaml"), Permissions::from_mode(0o640)).unwrap();
    symlink("real/a.yaml", project.path("link.yaml")).unwrap();
    project.crdgate(&["fix", "--write", "link.yaml"]).exits(0).remarks("fixed 1 file");
    assert_eq!(project.read("real/a.yaml"), widgets(SIZE));
    assert!(project.path("link.yaml").is_symlink());
    assert_eq!(fs::metadata(project.path("real/a.yaml")).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(fs::read_dir(project.path("real")).unwrap().count(), 1);
}

#[test]
fn passes_standard_input_on_whether_or_not_it_changes() {
    for properties in [MISNAMED, SIZE] {
        assert_eq!(
            run(&mut Project::with(&[]).binary(&["fix", "--write", "-"]), &widgets(properties)).exits(0).stdout,
            widgets(SIZE)
        );
    }
}

#[test]
fn exits_1_and_names_what_is_left() {
    let project = Project::with(&[("a.yaml", &widgets("size: {type: int}, part: {type: Part}"))]);
    let run = project.crdgate(&["fix", "--write", "a.yaml"]).exits(1);
    run.remarks("not fixed: CustomResourceDefinition/widgets.example.com .spec.part").remarks("a.yaml:17:");
    assert_eq!(project.read("a.yaml"), widgets("size: {type: integer}, part: {type: Part}"));
}

#[test]
fn keeps_utf_16_and_leaves_other_encodings_alone() {
    let utf_16 =
        |text: String| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    let latin_1 = [b"# caf\xe9\n", widgets(MISNAMED).as_bytes()].concat();
    let project = Project::with(&[]);
    project.write("a.yaml", utf_16(widgets(MISNAMED)));
    project.write("b.yaml", &latin_1);
    project.crdgate(&["fix", "--write", "a.yaml"]).exits(0);
    project.crdgate(&["fix", "--write", "b.yaml"]).exits(1).remarks("neither UTF-8 nor UTF-16");
    assert_eq!(fs::read(project.path("a.yaml")).unwrap(), utf_16(widgets(SIZE)));
    assert_eq!(fs::read(project.path("b.yaml")).unwrap(), latin_1);
}
