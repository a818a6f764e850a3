//! Output for CI systems.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::project::{MISNAMED, Project, SIZE, widgets};
use crate::support::process::run;
use crate::support::project_file;
use crate::support::test_crd::yaml_with_schema;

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

/// The schema comes with the crate serde-sarif.
fn sarif_schema() -> jsonschema::Validator {
    let cargo = |arguments: &[&str]| {
        run(Command::new(env!("CARGO")).args(arguments).current_dir(project_file("")), "").exits(0)
    };
    let version = cargo(&["-vV"]).stdout;
    let host = version.lines().find_map(|line| line.strip_prefix("host: ")).unwrap();
    let metadata =
        cargo(&["metadata", "--format-version=1", "--locked", "--offline", "--filter-platform", host]).json();
    let package =
        metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == "serde-sarif").unwrap();
    let file = Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("src/schema.json");
    // Its pattern for a language has a stray bracket, which is no regular expression.
    let schema = serde_json::from_str(&std::fs::read_to_string(file).unwrap().replace("{2}]?$", "{2}$")).unwrap();
    jsonschema::options().should_validate_formats(true).build(&schema).unwrap()
}

#[test]
fn puts_every_result_on_a_file_of_the_checkout_in_valid_sarif() {
    let gadgets = widgets(SIZE).replace("idget", "adget");
    let project = Project::with(&[
        ("config/crd/kustomization.yaml", "resources: [a.yaml, b.yaml]"),
        ("config/crd/a.yaml", &widgets(SIZE)),
        ("config/crd/b.yaml", &gadgets),
    ]);
    project.commit();
    std::fs::remove_file(project.path("config/crd/b.yaml")).unwrap();
    project.write("config/crd/kustomization.yaml", "resources: [a.yaml]");
    project.write("config/crd/a.yaml", widgets(UNRULY));
    let diff = |format| {
        run(project.binary(&["diff", "HEAD:./crd", "crd", "-o", format]).current_dir(project.path("config")), "")
            .exits(1)
    };
    let (mut log, schema) = (diff("sarif").json(), sarif_schema());
    let results = log["runs"][0]["results"].as_array().unwrap();
    let files: Vec<_> =
        results.iter().map(|result| &result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]).collect();
    assert_eq!(files, ["config/crd/a.yaml", "config/crd/kustomization.yaml"]);
    schema.validate(&log).unwrap();
    log["runs"][0]["results"][0]["level"] = json!("info");
    assert!(!schema.is_valid(&log));

    diff("github").prints("::error file=config/crd/kustomization.yaml,line=1,col=1,title=upgrade/crd-removed");
    let issues = diff("gitlab").json();
    assert_eq!(issues[0]["location"], json!({"path": "config/crd/a.yaml", "lines": {"begin": 17}}));
    assert_eq!([&issues[1]["check_name"], &issues[1]["severity"]], ["upgrade/crd-removed", "critical"]);
    assert_ne!(issues[0]["fingerprint"], issues[1]["fingerprint"]);
    assert!(!diff("junit").prints("tests=\"3\"").prints("failures=\"2\"").prints("&lt;b&gt;").stdout.contains("<b>"));
}

#[test]
fn groups_one_rule_on_many_fields_and_leaves_none_out() {
    let crd = |limit: &str| {
        widgets(&(0..100).map(|index| format!("f{index}: {{type: string{limit}}}, ")).collect::<String>())
    };
    let project = Project::with(&[("old.yaml", &crd("")), ("new.yaml", &crd(", minLength: 1"))]);
    let diff = |format| project.crdgate(&["diff", "old.yaml", "new.yaml", "-o", format]).exits(1);
    let (text, markdown) = (diff("text").prints("100 errors").stdout, diff("markdown").stdout);
    assert!(text.lines().count() < 40 && text.matches("error[").count() == 1, "{text}");
    assert!((1..100).all(|index| [&text, &markdown].iter().all(|page| page.contains(&format!(".spec.f{index}:17")))));
    assert_eq!(diff("json").json()["findings"].as_array().unwrap().len(), 100);
}

#[test]
fn joins_the_places_of_an_embedded_type_and_puts_status_and_alpha_last() {
    let crd = |fields: &str| {
        let part = format!("{{type: object, properties: {{{fields}}}}}");
        yaml_with_schema("Widget", &format!("properties: {{status: {part}, template: {part}}}\n"))
    };
    let project = Project::with(&[("old.yaml", &crd(SIZE)), ("new.yaml", &crd(""))]);
    let text = project
        .crdgate(&["diff", "old.yaml", "new.yaml"])
        .prints("and in 1 more place:")
        .prints("; only in status")
        .stdout;
    assert!(text.starts_with("error[upgrade/field-removed]: v1 no longer has .template.size"), "{text}");
    for name in ["old.yaml", "new.yaml"] {
        project.write(name, project.read(name).replace("name: v1", "name: v1alpha1"));
    }
    project
        .crdgate(&["diff", "old.yaml", "new.yaml"])
        .prints("this breaking change is only in status, of an alpha version")
        .prints("; only in an alpha version");
}

#[test]
fn doubles_the_braces_in_a_sarif_message() {
    let project = Project::with(&[("old.yaml", &widgets(SIZE)), ("new.yaml", &widgets("a: {type: string}"))]);
    let log = project.crdgate(&["diff", "old.yaml", "new.yaml", "-o", "sarif"]).exits(1).json();
    assert!(log["runs"][0]["results"][0]["message"]["text"].as_str().unwrap().contains(r#""spec":{{"size":1}}}}"#));
}
