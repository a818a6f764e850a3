//! `crdgate test`: finding the suites and their CRDs.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::slice;

use crdgate_common::kube_version::KubeVersion;
use crdgate_common::words::quoted;
use crdgate_model::crd::{self, Crd};
use crdgate_model::finding::Family;
use crdgate_model::manifest::{Document, Manifests};
use crdgate_rules::policy::Policy;
use crdgate_rules::repository::{crossplane, joined};
use crdgate_rules::suite::{Results, Suite, gates};

use super::evidence::{place, require_readable, unsound};
use super::input::{self, ManifestFile};
use super::render::Capabilities;
use super::selection::{self, Selection};
use super::settings::Settings;
use super::tree::working_folder;
use super::{Error, evaluate, files, output, target};

#[derive(clap::Args)]
pub struct Arguments {
    /// Files or folders that hold test suites and their CRDs
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also fail if some CEL rule is not violated by any test case, or if a case was skipped
    #[arg(long)]
    strict: bool,
    /// Render each kustomization and Helm chart first, using the kustomize, kubectl or helm on your PATH
    #[arg(long)]
    render: bool,
    #[command(flatten)]
    selection: selection::Arguments,
    #[command(flatten)]
    target: target::Argument,
    /// How to print the results
    #[arg(long, short, value_enum, default_value_t, value_name = "FORMAT")]
    output: SuiteFormat,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum SuiteFormat {
    #[default]
    Text,
    Json,
    Junit,
}

type ByName = std::collections::BTreeMap<String, Vec<Document>>;

fn by_name(documents: Vec<Document>) -> ByName {
    let mut by_name = ByName::new();
    documents.into_iter().for_each(|document| by_name.entry(document.name().to_owned()).or_default().push(document));
    by_name
}

struct Runner<'a> {
    selection: &'a Selection,
    target: KubeVersion,
    /// The documents of each path that a suite leads to.
    read: HashMap<PathBuf, ByName>,
    /// By the place of a CRD, what is wrong with it.
    refusals: HashMap<String, Option<String>>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode, Error> {
    files::require_one_stdin(&arguments.paths)?;
    let settings = Settings::read()?;
    let target = arguments.target.kube_version.or(settings.target).unwrap_or(KubeVersion::CHECKED);
    let mut selection = arguments.selection.selection(&settings)?;
    selection.render = arguments.render.then(|| Capabilities::of_version(target));
    let (mut suites, mut named, mut results) = (Vec::new(), Vec::new(), Results::default());
    let omissions = input::each_file(&arguments.paths, Some(&selection), &is_suite_or_crd, |file| {
        require_readable(&file.manifests)?;
        let (own, others): (Vec<_>, Vec<_>) = file.manifests.documents.into_iter().partition(Suite::is_one);
        suites.extend(own.into_iter().map(|document| (joined(&file.path, ".."), Suite(document))));
        named.extend(others);
        Ok(())
    })?;
    if suites.is_empty() {
        return Err(format!("no test suite in {}", files::names_of(&arguments.paths)).into());
    }
    results.coverage = omissions.coverage;
    let named = by_name(named);
    let (mut runner, mut faults) =
        (Runner { selection: &selection, target, read: HashMap::new(), refusals: HashMap::new() }, Vec::new());
    for (folder, suite) in &suites {
        if let Err(fault) = runner.run(suite, folder, &named, &mut results) {
            results.cases.push(suite.unrunnable(fault.to_string()));
            faults.push(unsound(&suite.0, &fault.to_string()));
        }
    }
    if faults.len() == suites.len() {
        return faults.into_iter().next().map_or(Ok(ExitCode::FAILURE), Err);
    }
    output::print(&match arguments.output {
        SuiteFormat::Text => results.text(arguments.strict),
        SuiteFormat::Json => format!("{:#}\n", results.json(arguments.strict)),
        SuiteFormat::Junit => results.junit()?,
    })?;
    Ok(output::exit_code(results.have_passed(arguments.strict)))
}

impl Runner<'_> {
    /// `folder` is the suite's own, and `named` are the CRDs in the command's paths.
    fn run(&mut self, suite: &Suite, folder: &Path, named: &ByName, results: &mut Results) -> Result<(), Error> {
        let generated = Some(joined(folder, gates::CRD_FOLDER)).filter(|folder| folder.is_dir());
        let own_path = suite.crd_path().map(|path| folder.join(path)).or(generated);
        let absolute = joined(&working_folder(), folder);
        let gate_path = absolute.ancestors().map(|top| top.join(gates::GATE_FOLDER)).find(|path| path.is_dir());
        for path in own_path.iter().chain(&gate_path) {
            if let Entry::Vacant(entry) = self.read.entry(path.clone()) {
                let check = |file: &ManifestFile| require_readable(&file.manifests);
                let input = input::read(slice::from_ref(path), Some(self.selection), &input::holds_manifest, check)?;
                entry.insert(by_name(input.manifests.documents));
            }
        }
        let [own, feature_gates] = [own_path, gate_path].map(|path| self.read.get(&path?));
        let feature_gates: Vec<&Document> = feature_gates.into_iter().flat_map(ByName::values).flatten().collect();
        let (cases, before) = (suite.cases()?.len(), results.cases.len());
        for crd in &definitions(suite, own.unwrap_or(named))? {
            if gates::fit(&suite.feature_gates(), crd, &feature_gates)? {
                let refusal =
                    self.refusals.entry(place(crd.document) + crd.name).or_insert_with(|| refusal(crd, self.target));
                refusal.clone().map_or(Ok(()), Err)?;
                suite.run(crd, self.target, results)?;
            }
        }
        if results.cases.len() == before {
            results.coverage.skip_objects("no CRD has its feature gates", cases);
        }
        Ok(())
    }
}

/// A file that cannot be read goes by its text, so that a broken suite is never passed over.
fn is_suite_or_crd(file: &ManifestFile) -> bool {
    let (manifests, text) = (&file.manifests, &file.text.source.text);
    manifests.documents.iter().any(|it| Suite::is_one(it) || it.kind() == crd::KIND || crossplane::is_definition(it))
        || (!manifests.errors.is_empty() && ["crdName", "onCreate", "onUpdate"].iter().any(|key| text.contains(key)))
}

/// The definitions of the suite's CRD. Where a kustomization or a chart has some, only those.
fn definitions<'a>(suite: &Suite, documents: &'a ByName) -> Result<Vec<Crd<'a>>, String> {
    let mut crds = documents.get(suite.crd_name()).map(|namesakes| Crd::all(namesakes)).unwrap_or_default();
    let best = crds.iter().map(|crd| crd.document.listing()).max();
    crds.retain(|crd| Some(crd.document.listing()) == best);
    let help = "set `crdName`, and name the CRD's file or folder on the command line or under `crd`";
    Some(crds)
        .filter(|crds| !crds.is_empty())
        .ok_or_else(|| format!("the CRD {} was not found; {help}", quoted(suite.crd_name())))
}

/// Why no server would take the CRD. A rule that does not compile would otherwise pass every case.
fn refusal(crd: &Crd<'_>, target: KubeVersion) -> Option<String> {
    let verdict = evaluate::errors(Manifests::of(crd.document.clone()), crd.spec_bytes(), &Policy::default(), target);
    let error = verdict.findings.into_iter().find(|error| error.rule.family() == Family::Definition)?;
    Some(format!("{}; `crdgate check` shows every error in this CRD", error.placed_message()))
}
