//! Output for CI systems.

use serde_json::json;

use crate::project::{MISNAMED, Project, SIZE, widgets};

const UNRULY: &str = r#"size: {type: "50%\n::error::<b> @all [a](b)"}"#;

#[test]
fn annotates_for_github_on_one_escaped_line() {
    let project = Project::with(&[("a,b:c.yaml", &widgets(UNRULY))]);
    let run = project.crdgate(&["check", "./a,b:c.yaml", "-o", "github"]).exits(1);
    let [annotation, summary] = run.stdout.lines().collect::<Vec<_>>()[..] else { panic!("{}", run.stdout) };
    let start = r#"::error file=a%2Cb%3Ac.yaml,line=17,col=39,title=definition/unknown-type::"50%25\n::error::"#;
    assert!(annotation.starts_with(start) && annotation.contains("%0Ahelp: "), "{annotation}");
    assert!(summary.starts_with("denied: 1 error"));
}

#[test]
fn logs_sarif_with_rules_and_regions() {
    let project = Project::with(&[("my crds/a#.yaml", &widgets(MISNAMED)), ("good.yaml", &widgets(SIZE))]);
    let log = project.crdgate(&["check", "my crds", "-o", "sarif"]).exits(1).json();
    let (driver, result) = (&log["runs"][0]["tool"]["driver"], &log["runs"][0]["results"][0]);
    assert_eq!([&log["version"], &result["level"]], ["2.1.0", "error"]);
    assert_eq!([&driver["rules"][0]["id"], &result["ruleId"]], ["definition/unknown-type"; 2]);
    let place = json!({
        "artifactLocation": {"uri": "my%20crds/a%23.yaml"},
        "region": {"startLine": 17, "startColumn": 39, "endColumn": 42},
    });
    assert_eq!(result["locations"][0]["physicalLocation"], place);
    assert_eq!(
        project.crdgate(&["check", "good.yaml", "-o", "sarif"]).exits(0).json()["runs"][0]["results"],
        json!([])
    );
}

#[test]
fn keeps_users_text_inert_in_markdown() {
    let project = Project::with(&[("a.yaml", &widgets(UNRULY))]);
    let page =
        project.crdgate(&["check", "a.yaml", "-o", "markdown"]).exits(1).prints("<b>").prints("`a.yaml:17`").stdout;
    let outside_code: String = page.split('`').step_by(2).collect();
    assert!(!outside_code.contains(['<', '@', '[']), "{page}");
}

#[test]
fn fits_markdown_into_one_comment() {
    let project = Project::with(&[("a.yaml", &"a: [\n---\n".repeat(1000))]);
    let page = project.crdgate(&["check", "a.yaml", "-o", "markdown"]).exits(1).prints("That is all that fits").stdout;
    assert!(page.len() < 65_536);
}
