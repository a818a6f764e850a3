//! Finds what is applied from a repository, and builds it: what Flux and Argo CD sync, and then the kustomizations and
//! charts that are left.

mod outputs;
mod syncs;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use crdgate_model::manifest::{Document, ReadError};

use super::collection::{Collection, Variant};
use super::kustomize::{Build, Builder, Layer};
use super::renderer::{CannotRun, HelmRun, Renderer, Values};
use super::{Files, Layout, relative};
use crate::rules::input::gap::Gap;
use syncs::Syncs;

pub struct Request<'a> {
    pub files: &'a dyn Files,
    pub layout: &'a Layout,
    /// The folder that was asked for. Builds are named from there, so that they have the same names on two sides.
    pub named: &'a Path,
    /// No source of Flux or Argo CD starts above this folder.
    pub outermost: &'a Path,
    /// Whether the kustomization or the chart in a folder was asked for.
    pub is_wanted: &'a dyn Fn(&Path) -> bool,
    /// Whether the Flux and Argo CD objects in a file are followed.
    pub is_followed: &'a dyn Fn(&Path) -> bool,
    /// Each set of values files that a chart is to be rendered with.
    pub chart_values: &'a dyn Fn(&Path) -> Vec<Vec<Values>>,
    /// Without one, nothing is run.
    pub renderer: Option<&'a dyn Renderer>,
}

pub struct Built {
    /// By the file that each is written or generated in.
    pub variants: BTreeMap<PathBuf, Vec<Variant>>,
    /// The documents of the files that no build has taken.
    pub unused: HashMap<PathBuf, Vec<Document>>,
    /// The charts that Helm was run on, and the files in them that it has stood in for.
    pub rendered: HashSet<PathBuf>,
    /// What could not be read in Helm's output.
    pub errors: Vec<ReadError>,
    pub gaps: Vec<Gap>,
}

pub struct Builds<'a> {
    request: &'a Request<'a>,
    builder: Builder<'a>,
    syncs: Syncs<'a>,
    collection: Collection,
    /// Each template of a chart has one path, as the collection goes by its address.
    templates: HashSet<Rc<Path>>,
    rendered: HashSet<PathBuf>,
    errors: Vec<ReadError>,
    gaps: Vec<Rc<Gap>>,
}

impl<'a> Builds<'a> {
    /// `documents` are those of the files that were asked for.
    pub fn run(request: &'a Request<'a>, documents: HashMap<PathBuf, Vec<Document>>) -> Result<Built, CannotRun> {
        let mut builder = Builder::new(request.files, request.layout, request.is_wanted, documents);
        let mut builds = Self {
            syncs: Syncs::find(request, &mut builder),
            request,
            builder,
            collection: Collection::default(),
            templates: HashSet::new(),
            rendered: HashSet::new(),
            errors: Vec::new(),
            gaps: Vec::new(),
        };
        let counts = |folder: &Path| request.renderer.is_none() || (request.is_wanted)(folder);
        let folders = request.layout.tops_first(counts);
        for folder in &folders {
            if !builds.syncs.will_build(folder) {
                builds.kustomization(folder)?;
            }
        }
        builds.follow_syncs()?;
        folders.iter().try_for_each(|folder| builds.kustomization(folder))?;
        request.layout.charts(request.is_wanted).try_for_each(|folder| builds.chart(folder))?;
        builds.follow_syncs()?;
        Ok(builds.finish())
    }

    fn kustomization(&mut self, folder: &Path) -> Result<(), CannotRun> {
        let found = (!self.builder.is_built(folder)).then(|| self.builder.kustomization(folder)).flatten();
        let Some(found) = found else { return Ok(()) };
        let (layer, name) = (Layer::new(folder, Some(&found), None), self.name_of(folder));
        let mut build = self.builder.build(&layer, found.is_component());
        if !found.is_component() {
            self.run_kustomize(&layer, &mut build)?;
        }
        // A kustomization above the path that was asked for only shapes the objects in that path.
        build
            .gaps
            .retain(|gap| (self.request.is_wanted)(folder) || gap.file.parent().is_some_and(self.request.is_wanted));
        self.add(&name, build, None);
        Ok(())
    }

    fn chart(&mut self, folder: &Path) -> Result<(), CannotRun> {
        let mut choices = (self.request.chart_values)(folder);
        if choices.is_empty() && !self.rendered.contains(folder) {
            choices.push(Vec::new());
        }
        for (index, values) in choices.into_iter().enumerate() {
            let name = format!("{} {index}", self.name_of(folder)).into();
            for build in self.run_helm(&HelmRun { chart: folder.to_owned(), values, ..HelmRun::default() }, &name)? {
                self.add(&name, build, None);
            }
        }
        Ok(())
    }

    fn name_of(&self, path: &Path) -> Arc<str> {
        relative(self.request.named, path).to_string_lossy().into()
    }

    /// `cluster` is set for what a GitOps tool syncs.
    fn add(&mut self, name: &Arc<str>, build: Build, cluster: Option<&Arc<str>>) {
        self.syncs.note(&build.entries, cluster.unwrap_or(name), self.request);
        self.gaps.extend(build.gaps);
        self.collection.add(name, build.entries, cluster.is_some());
    }

    fn finish(self) -> Built {
        let Self { mut builder, syncs, collection, rendered, errors, gaps, .. } = self;
        let mut unused = std::mem::take(&mut builder.unused);
        unused.retain(|file, _| !rendered.contains(file));
        // With these gone, an object that no build has edited is moved and not copied.
        drop((builder, syncs));
        let mut seen = HashSet::new();
        let gaps = gaps.iter().filter(|gap| seen.insert((gap.location.to_string(), &gap.content)));
        let gaps = gaps.map(|gap| Gap::clone(gap)).collect();
        Built { variants: collection.into_files(), unused, rendered, errors, gaps }
    }
}
