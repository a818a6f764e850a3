//! The limits on an input hold over all its documents and files.

use crate::project::Project;

/// Its aliases make ten to the power of `levels` mappings.
fn aliases(name: usize, levels: usize) -> String {
    let level = |index| format!("x{0}: &a{0} [{1}]\n", index + 1, vec![format!("*a{index}"); 10].join(","));
    let levels: String = (0..levels).map(level).collect();
    format!("apiVersion: example.com/v1\nkind: Widget\nmetadata: {{name: w{name}}}\nx0: &a0 {{a: 1}}\n{levels}")
}

fn folder_of(count: usize, text: impl Fn(usize) -> String) -> Project {
    let project = Project::with(&[]);
    (0..count).for_each(|index| project.write(&format!("{index:04}.yaml"), text(index)));
    project
}

#[test]
fn bounds_aliases_across_files_and_blames_the_same_ones_each_time() {
    let project = folder_of(10, |index| aliases(index, 4));
    project.crdgate(&["check", "0009.yaml"]).exits(0);
    let findings = project.crdgate(&["check", ".", "-o", "json"]).exits(1).json()["findings"].take();
    let refused = findings.as_array().unwrap().iter().filter(|finding| finding["rule"] == "input/past-limit");
    assert_eq!(refused.map(|finding| &finding["file"]).collect::<Vec<_>>(), ["./0008.yaml", "./0009.yaml"]);
}

#[test]
fn lets_any_number_of_files_use_aliases_in_proportion_to_their_size() {
    folder_of(900, |index| format!("# {}\n{}", "-".repeat(3000), aliases(index, 2))).crdgate(&["check", "."]).exits(0);
}

#[test]
fn stops_reading_at_the_file_that_passes_a_limit() {
    let project = folder_of(4, |_| "apiVersion: v1\n---\n".repeat(8000));
    project.write("0003.yaml", "apiVersion: v1\nkind: [");
    let verdict = project.crdgate(&["check", ".", "-o", "json"]).exits(1).prints("more than 20000 faults");
    assert!(!verdict.stdout.contains("0003.yaml"));
}
