//! Running `helm template` on a copy of a chart that has its local dependencies in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crdgate_common::json::{items, text};
use crdgate_common::words::quoted;
use crdgate_model::manifest::{Allowance, Manifests, Origin, Text};
use crdgate_rules::repository::{Files, HelmRun, Rendered, Values, joined, relative};
use serde_json::Value;

use super::complaint::Secrets;
use super::{Programs, execute};
use crate::cli::Error;
use crate::cli::tree::Tree;

/// Charts that depend on each other in a circle end here.
const MOST_LOCAL_DEPENDENCIES: usize = 200;
/// Linux takes no longer argument than 128 KiB.
const API_VERSIONS_IN_A_FLAG: usize = 200;

#[derive(Default)]
struct Dependencies {
    /// The path that Helm's output has for each one in the repository, and its folder.
    local: Vec<(PathBuf, PathBuf)>,
    remote: Vec<String>,
}

pub fn render(programs: &Programs<'_>, run: &HelmRun) -> Result<Rendered, Error> {
    let (tree, scratch) = (programs.tree, tempfile::tempdir_in(programs.scratch.path())?);
    let (copy, mut dependencies) = (scratch.path().join("chart"), Dependencies::default());
    dependencies.copy_chart(tree, &run.chart, &copy, Path::new(""))?;
    let capabilities = programs.capabilities;
    let mut flags = vec![
        format!("--namespace={}", run.namespace.as_deref().unwrap_or("default")),
        format!("--kube-version={}.0", capabilities.kube_version),
    ];
    let api_versions = capabilities.api_versions.chunks(API_VERSIONS_IN_A_FLAG);
    flags.extend(api_versions.map(|some| format!("--api-versions={}", some.join(","))));
    flags.extend((!run.skips_crds).then(|| "--include-crds".to_owned()));
    let mut secrets = Secrets::default();
    for (index, values) in run.values.iter().enumerate() {
        let written = match values {
            Values::Setting(setting, is_string) => {
                secrets.add_words(setting.split_once('=').map_or("", |(_, value)| value));
                flags.push(format!("--set{}={setting}", if *is_string { "-string" } else { "" }));
                continue;
            }
            Values::Text(text) => text.clone(),
            Values::File(file) => match read_inside(tree, &run.chart, file) {
                Some(source) => source.text.clone(),
                None => {
                    let name = quoted(&relative(&run.chart, file).to_string_lossy());
                    let files = Err(format!("the values file {name} is not in this repository"));
                    return Ok(Rendered { files, remote_charts: Vec::new() });
                }
            },
        };
        let file = scratch.path().join(format!("values-{index}.yaml"));
        fs::write(&file, &written)?;
        secrets.add_values(&written);
        flags.push(format!("--values={}", file.display()));
    }
    // After `--`, a release's name cannot be taken for a flag.
    flags.extend(["--", run.release.as_deref().unwrap_or("release-name"), &copy.to_string_lossy()].map(str::to_owned));
    let output = execute(&[&["helm", "template"]], &[], &flags)?;
    let files = if output.status.success() {
        Ok(dependencies.split(tree, &run.chart, &String::from_utf8_lossy(&output.stdout)))
    } else {
        let charts = dependencies.local.iter().map(|(_, folder)| folder).chain([&run.chart]);
        charts.filter_map(|chart| tree.read(&chart.join("values.yaml"))).for_each(|it| secrets.add_values(&it.text));
        Err(secrets.complaint(&output.stderr, &copy))
    };
    Ok(Rendered { files, remote_charts: dependencies.remote })
}

fn is_inside(tree: &Tree, chart: &Path, path: &Path) -> bool {
    tree.top(chart).is_none_or(|top| path.starts_with(top))
}

fn read_inside(tree: &Tree, chart: &Path, file: &Path) -> Option<Arc<crdgate_common::location::Source>> {
    is_inside(tree, chart, file).then(|| tree.read(file))?
}

impl Dependencies {
    /// Does what `helm dependency build` does for local dependencies, and takes the others off the chart's list.
    fn copy_chart(&mut self, tree: &Tree, chart: &Path, copy: &Path, shown: &Path) -> Result<(), Error> {
        tree.copy(chart, copy)?;
        let vendored = tree.names(&chart.join("charts"));
        for list in ["Chart.yaml", "requirements.yaml"] {
            let Some(mut file) = tree.read(&chart.join(list)).and_then(|it| Manifests::values(&it).pop()) else {
                continue;
            };
            let mut kept: Vec<Value> = Vec::new();
            for dependency in items(&file["dependencies"]) {
                let name = text(&dependency["name"]);
                let is_packed = |file: &str| {
                    let version = file.strip_prefix(name).and_then(|rest| rest.strip_prefix('-')?.strip_suffix(".tgz"));
                    version
                        .is_some_and(|it| it.trim_start_matches('v').starts_with(|first: char| first.is_ascii_digit()))
                };
                let is_vendored = vendored.iter().any(|file| file == name || is_packed(&file.to_string_lossy()));
                let local = text(&dependency["repository"]).strip_prefix("file://").map(|path| joined(chart, path));
                let is_usable =
                    |folder: &PathBuf| is_inside(tree, chart, folder) && self.local.len() < MOST_LOCAL_DEPENDENCIES;
                match local.and_then(|folder| tree.real_folder(&folder)).filter(is_usable) {
                    Some(folder) if !is_vendored && !folder.starts_with(chart.join("charts")) => {
                        let shown = shown.join("charts").join(dependency["alias"].as_str().unwrap_or(name));
                        self.local.push((shown.clone(), folder.clone()));
                        // A chart that is listed under several aliases is there once.
                        if !kept.iter().any(|other| other["name"] == name) {
                            let target = copy.join("charts").join(format!("local-{}", self.local.len()));
                            self.copy_chart(tree, &folder, &target, &shown)?;
                        }
                    }
                    None if !is_vendored
                        && !text(&dependency["repository"]).is_empty()
                        && !dependency["repository"].as_str().is_some_and(|it| it.starts_with("file://")) =>
                    {
                        self.remote.push(name.to_owned());
                        continue;
                    }
                    _ => {}
                }
                kept.push(dependency.clone());
            }
            if let Some(listed) = file.get_mut("dependencies").filter(|listed| items(listed).len() > kept.len()) {
                *listed = kept.into();
                fs::write(copy.join(list), file.to_string())?;
            }
        }
        Ok(())
    }

    /// Helm heads what each file came to with `# Source: CHART/PATH`.
    fn split(&self, tree: &Tree, chart: &Path, output: &str) -> Vec<(PathBuf, Manifests)> {
        let file = |piece: &str| {
            let (name, rendered) = piece.split_once('\n').unwrap_or((piece, ""));
            let within: PathBuf = Path::new(name.trim()).iter().skip(1).collect();
            let in_dependency =
                |(shown, folder): &(PathBuf, PathBuf)| Some(joined(folder, within.strip_prefix(shown).ok()?));
            let path = self.local.iter().rev().find_map(in_dependency).unwrap_or_else(|| joined(chart, &within));
            // A packed dependency has no file of its own.
            let template = read_inside(tree, chart, &path).or_else(|| tree.read(&chart.join("Chart.yaml")))?;
            let source = Text::decode(&template.name, format!("{rendered}\n")).source;
            let (mut manifests, origin) =
                (Manifests::parse(&source, &mut Allowance::default()), Arc::new(Origin::template(&template)));
            manifests.documents.iter_mut().for_each(|document| document.origin = Some(Arc::clone(&origin)));
            for error in &mut manifests.errors {
                error.location = origin.locate(&error.path, &Default::default(), None, || error.location.clone());
            }
            Some((path, manifests))
        };
        format!("\n{output}").split("\n# Source: ").skip(1).filter_map(file).collect()
    }
}
