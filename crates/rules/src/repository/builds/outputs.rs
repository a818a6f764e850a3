//! Under `--render`, the output of kustomize and Helm, tied to the files that it came from.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use crdgate_common::location::Location;
use crdgate_model::crd;
use crdgate_model::manifest::{Document, Manifests, Origin};

use super::Builds;
use crate::repository::kustomize::object::Entry;
use crate::repository::kustomize::{Build, Layer};
use crate::repository::renderer::{CannotRun, HelmRun, KustomizeRun};
use crate::rules::input::gap::{Gap, GapCause};

impl Builds<'_> {
    /// Puts kustomize's objects in the place of crdgate's own. Where kustomize fails, those stay.
    pub(super) fn run_kustomize(&mut self, layer: &Layer<'_>, build: &mut Build) -> Result<(), CannotRun> {
        let renderer =
            self.request.renderer.filter(|_| !build.must_not_run && (build.is_partial || !build.entries.is_empty()));
        let (Some(renderer), Some((file, location))) = (renderer, layer.start()) else { return Ok(()) };
        let needs: Vec<PathBuf> = build.needs.iter().map(|path| path.to_path_buf()).collect();
        let edited = layer.is_edited().then_some(&*layer.value);
        match renderer.kustomize(&KustomizeRun {
            folder: &layer.folder,
            edited,
            needs: &needs,
            uses_helm: build.uses_helm,
        })? {
            Ok(output) => {
                let own: HashMap<_, _> = build.entries.iter().map(|entry| (identity(entry), entry)).collect();
                let (file, generated) = (self.shared_path(file), Arc::new(Origin::Generated(location)));
                let entry = |(position, document): (usize, Document)| {
                    let mut entry = Entry::new(document, (Rc::clone(&file), position));
                    let twin = own.get(&identity(&entry)).copied();
                    let object = Rc::make_mut(&mut entry.object);
                    object.document.origin = Some(twin.map_or_else(|| Arc::clone(&generated), origin));
                    object.earlier_names = twin.map(|twin| twin.object.earlier_names.clone()).unwrap_or_default();
                    twin.inspect(|twin| object.place.clone_from(&twin.object.place));
                    (entry.is_wanted, entry.renamed_by) = (true, twin.and_then(|twin| twin.renamed_by.clone()));
                    entry
                };
                let entries = output.documents.into_iter().enumerate().map(entry).collect();
                *build = Build { entries, ..Build::default() };
            }
            Err(_) if build.failure().is_some() => {}
            Err(complaint) => {
                let message = format!("kustomize cannot build this: {complaint}");
                build.gaps = vec![Rc::new(Gap {
                    cause: GapCause::failure(&message),
                    file: file.to_owned(),
                    location,
                    content: without_numbers(&message),
                })];
            }
        }
        Ok(())
    }

    /// What is in the chart's `crds`, and then the rest, as Helm installs them in two steps.
    pub(super) fn run_helm(&mut self, run: &HelmRun, name: &Arc<str>) -> Result<Vec<Build>, CannotRun> {
        let file = run.chart.join("Chart.yaml");
        let (Some(renderer), Some(chart)) = (self.request.renderer, self.request.files.read(&file)) else {
            return Ok(Vec::new());
        };
        self.rendered.insert(run.chart.clone());
        if Manifests::values(&chart).iter().any(|chart| chart["type"] == "library") {
            return Ok(Vec::new());
        }
        let (rendered, mut steps) = (renderer.helm(run)?, [Build::default(), Build::default()]);
        let gap =
            |cause, content| Rc::new(Gap { cause, file: file.clone(), location: Location::new(&chart, 0..0), content });
        let dependencies = Manifests::values(&chart).pop().unwrap_or_default()["dependencies"].to_string();
        let remote = |chart: &String| gap(GapCause::RemoteChart(chart.clone()), format!("{chart} {dependencies}"));
        self.gaps.extend(rendered.remote_charts.iter().map(remote));
        let files = rendered.files.unwrap_or_else(|complaint| {
            let message = format!("helm cannot render this chart: {complaint}");
            let cause = GapCause::Failure { message: message.clone(), lost_build: Some(Arc::clone(name)) };
            // A chart that needs the templates or the values of a remote dependency is only not checked.
            let lacks_template = complaint.contains("no template") || complaint.contains("nil pointer");
            match rendered.remote_charts.is_empty() || !lacks_template {
                true => self.gaps.push(gap(cause, without_numbers(&message))),
                false => _ = self.rendered.remove(&run.chart),
            }
            Vec::new()
        });
        let mut positions: HashMap<Rc<Path>, usize> = HashMap::new();
        for (template, manifests) in files {
            let within = template.strip_prefix(&run.chart).unwrap_or(&template);
            let is_in_crds = within.iter().any(|step| step == "crds") && within.iter().all(|step| step != "templates");
            let path = self.shared_path(&template);
            self.rendered.extend((!manifests.is_empty()).then(|| template.clone()));
            self.errors.extend(manifests.errors);
            for document in manifests.documents {
                let position = positions.entry(Rc::clone(&path)).and_modify(|count| *count += 1).or_default();
                let step = usize::from(!(is_in_crds && document.kind() == crd::KIND));
                let mut entry = Entry::new(document, (Rc::clone(&path), *position));
                entry.is_wanted = true;
                steps.get_mut(step).into_iter().for_each(|step| step.entries.push(entry.clone()));
            }
        }
        Ok(steps.into())
    }

    fn shared_path(&mut self, file: &Path) -> Rc<Path> {
        if !self.templates.contains(file) {
            self.templates.insert(file.into());
        }
        self.templates.get(file).map_or_else(|| file.into(), Rc::clone)
    }
}

fn identity(entry: &Entry) -> [String; 4] {
    let id = entry.id();
    [&*id.group, &id.kind, if id.is_namespaced { entry.namespace() } else { "" }, &id.name].map(str::to_owned)
}

fn origin(twin: &Entry) -> Arc<Origin> {
    let document = &twin.object.document;
    document.origin.clone().unwrap_or_else(|| Arc::new(Origin::Documents(vec![document.clone()])))
}

/// A complaint is the same although its lines, ports and temporary folders differ.
fn without_numbers(message: &str) -> String {
    message.replace(|character: char| character.is_ascii_digit(), "")
}
