//! `--render`: building kustomizations and charts with the user's own programs.

mod chart;
mod complaint;

use std::cell::RefCell;
use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Output, Stdio};

use crdgate_common::kube_version::KubeVersion;
use crdgate_model::catalog::{Builtins, Catalog, api_version};
use crdgate_model::manifest::Manifests;
use crdgate_rules::repository::{HelmRun, KUSTOMIZATION_NAMES, KustomizeRun, Rendered, Renderer};
use tempfile::TempDir;

use super::Error;
use super::tree::Tree;
use complaint::Secrets;

/// What a chart may ask about the cluster.
#[derive(Clone)]
pub struct Capabilities {
    kube_version: KubeVersion,
    /// As `policy/v1`, and as `policy/v1/PodDisruptionBudget`.
    api_versions: Vec<String>,
}

impl Capabilities {
    pub fn of_version(kube_version: KubeVersion) -> Self {
        Self::of(&Catalog {
            builtins: Builtins::of_version(kube_version),
            crds: Vec::new(),
            api_types: Default::default(),
        })
    }

    pub fn of(catalog: &Catalog) -> Self {
        let builtin = catalog.builtins.resources().iter().map(|served| (served.api_version(), &served.kind));
        let custom = catalog
            .crds
            .iter()
            .flat_map(|crd| crd.served.iter().map(|version| (api_version(&crd.group, &version.name), &crd.names.kind)));
        let all = builtin.chain(custom).flat_map(|(version, kind)| [format!("{version}/{kind}"), version]);
        let api_versions = all.collect::<std::collections::BTreeSet<_>>().into_iter().collect();
        Self { kube_version: catalog.builtins.kube_version(), api_versions }
    }
}

pub struct Programs<'a> {
    tree: &'a Tree,
    capabilities: &'a Capabilities,
    /// Builds that cannot run in the user's own folders run in a copy here.
    scratch: TempDir,
    copied: RefCell<HashSet<PathBuf>>,
}

impl<'a> Programs<'a> {
    pub fn new(tree: &'a Tree, capabilities: &'a Capabilities) -> Result<Self, Error> {
        Ok(Self { tree, capabilities, scratch: tempfile::tempdir()?, copied: RefCell::default() })
    }

    fn in_scratch(&self, path: &Path) -> PathBuf {
        let steps = path.components().filter(|step| matches!(step, Component::Normal(_)));
        self.scratch.path().join("tree").join(steps.collect::<PathBuf>())
    }

    fn copy_needs(&self, run: &KustomizeRun<'_>) -> Result<PathBuf, Error> {
        for path in run.needs {
            if !path.ancestors().any(|folder| self.copied.borrow().contains(folder)) {
                self.tree.copy(path, &self.in_scratch(path))?;
                self.copied.borrow_mut().insert(path.clone());
            }
        }
        let folder = self.in_scratch(run.folder);
        fs::create_dir_all(&folder)?;
        Ok(folder)
    }
}

impl Renderer for Programs<'_> {
    fn kustomize(&self, run: &KustomizeRun<'_>) -> Result<Result<Manifests, String>, Error> {
        let is_in_place = self.tree.is_disk() && run.edited.is_none() && !run.uses_helm;
        let folder = if is_in_place { run.folder.to_owned() } else { self.copy_needs(run)? };
        // Flux turns the restriction off. crdgate has seen that the build stays inside the repository.
        let mut flags = vec!["--load-restrictor=LoadRestrictionsNone".to_owned()];
        flags.extend(run.uses_helm.then(|| "--enable-helm".to_owned()));
        let build = || execute(&[&["kustomize", "build"], &["kubectl", "kustomize"]], &[folder.as_os_str()], &flags);
        let output = match run.edited {
            Some(edited) => {
                let mut files = KUSTOMIZATION_NAMES.iter().map(|name| folder.join(name));
                let file = files.find(|file| file.exists()).unwrap_or_else(|| folder.join("kustomization.yaml"));
                let before = fs::read(&file).ok();
                fs::write(&file, edited.to_string())?;
                let output = build();
                before.map_or_else(|| fs::remove_file(&file), |bytes| fs::write(&file, bytes))?;
                output?
            }
            None => build()?,
        };
        Ok(match output.status.success() {
            true => Ok(Manifests::read("", output.stdout)),
            false => Err(Secrets::of_kustomization(self.tree, run).complaint(&output.stderr, &folder)),
        })
    }

    fn helm(&self, run: &HelmRun) -> Result<Rendered, Error> {
        chart::render(self, run)
    }
}

/// Runs the first of `commands` that is installed, where it can reach no cluster.
fn execute(commands: &[&[&str]], arguments: &[&std::ffi::OsStr], flags: &[String]) -> Result<Output, Error> {
    let mut programs = Vec::new();
    for (program, subcommand) in commands.iter().filter_map(|command| command.split_first()) {
        let mut command = Command::new(program);
        command.args(subcommand).args(arguments).args(flags).env("KUBECONFIG", "/dev/null").stdin(Stdio::null());
        match command.output() {
            Err(error) if error.kind() == ErrorKind::NotFound => programs.push(*program),
            outcome => return Ok(outcome.map_err(|error| format!("cannot run {program}: {error}"))?),
        }
    }
    Err(format!("cannot render; install {}", programs.join(" or ")).into())
}
