//! The parts of a repository that could not be read or built, and so were not checked.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crdgate_common::location::Location;
use crdgate_common::words::{quoted, shortened};
use crdgate_model::finding::{Finding, Rule, Severity};

pub static NOT_RENDERED: Rule = Rule::warning(
    "input/not-rendered",
    "A chart template, a remote base or a step of a build was left out",
    "Without `--render`, crdgate reads no chart template and downloads no remote base. It never downloads a chart or \
     runs a kustomize plugin. `check` notes each of these, and warns if it defines part of a CRD. `diff` reports only \
     those that have changed: as a warning, or as an error if the change could hide a breaking change to a CRD.",
);
pub static BUILD_FAILED: Rule = Rule::error(
    "input/build-failed",
    "A kustomization or a chart cannot be built",
    "A file that a kustomization lists is missing, a patch does not apply, Flux or Argo CD names a folder that does \
     not exist, or kustomize or Helm has failed under `--render`. The tool would apply nothing. crdgate goes on with \
     the objects that it can build itself, and with the other builds.",
);
pub static SKIPPED: Rule = Rule::warning(
    "input/skipped",
    "Part of the input was skipped",
    "`diff` warns when it skips something that could hide a breaking change, such as an old CRD that cannot be read. \
     Under `--strict`, everything that the summary counts as a skipped object is an error, and so is a chart template \
     that was not rendered. Pass `--exclude` for what is not meant for a cluster.",
);
pub static SET_LATER: Rule = Rule::info(
    "input/value-set-later",
    "A value is not valid as written, but may be replaced before it is applied",
    "The value holds a `${VARIABLE}` whose value is not in the repository, or a build changes the object in a way \
     that crdgate cannot follow. The rest of the object was checked. Variables are recognized only in files that are \
     found in a folder or through a kustomization. To check these values, substitute them and pipe the result to \
     `crdgate check -`.",
);
pub static NO_CRD: Rule = Rule::info(
    "bundle/api-no-crd",
    "An object's CRD is not among the inputs",
    "The object was not checked against a schema, and it can be applied only if its CRD is installed. Pass `--crds` \
     with the CRD, a dump of a cluster's CRDs or a checkout of a catalogue of JSON Schemas, or use `--cluster`. Under \
     `--cluster`, this is an error if the cluster has no such CRD.",
);

#[derive(Clone)]
pub struct Gap {
    pub cause: GapCause,
    /// The absolute path of the file at `location`.
    pub file: PathBuf,
    pub location: Location,
    /// The same on two sides where it has not changed.
    pub content: String,
}

#[derive(Clone)]
pub enum GapCause {
    CrdTemplate,
    RemoteBase(String),
    RemoteChart(String),
    /// A step of a kustomization that crdgate cannot take. `what` names it.
    Step {
        what: String,
        may_change_crd: bool,
    },
    /// `lost_build` names the build if none of its objects are known.
    Failure {
        message: String,
        lost_build: Option<Arc<str>>,
    },
    /// A link that leads nowhere, or a file that cannot be opened. Holds why.
    Unreadable(String),
    /// It is not checked out, and is at another commit now.
    MovedSubmodule,
    /// Something that only `--strict` minds. Holds its reason in the summary.
    Skipped(&'static str),
}

impl GapCause {
    pub fn failure(message: &str) -> Self {
        Self::Failure { message: message.to_owned(), lost_build: None }
    }
}

impl Gap {
    pub fn is_failure(&self) -> bool {
        matches!(self.cause, GapCause::Failure { .. })
    }

    /// Whether it shows that its path was meant to hold manifests.
    pub fn stands_for_objects(&self) -> bool {
        !matches!(self.cause, GapCause::CrdTemplate | GapCause::Skipped(_))
    }

    pub fn lost_build(&self) -> Option<&Arc<str>> {
        if let GapCause::Failure { lost_build, .. } = &self.cause { lost_build.as_ref() } else { None }
    }

    fn shapes_crd(&self) -> bool {
        matches!(self.cause, GapCause::CrdTemplate | GapCause::Step { may_change_crd: true, .. })
    }

    fn describe(&self, has_changed: bool) -> Finding {
        let (subject, help) = match &self.cause {
            GapCause::Failure { message, .. } => {
                let help = "fix the build; to leave it out, pass `--exclude`";
                return self.place(Finding::new(&BUILD_FAILED, "", message.as_str()).help(help));
            }
            GapCause::Skipped(reason) => return self.place(skipped(&format!("this was skipped ({reason})"))),
            GapCause::Unreadable(cause) => return self.place(skipped(cause).severity(Severity::Error)),
            GapCause::MovedSubmodule => {
                let finding =
                    skipped("this submodule has changed and is not checked out, so the change was not checked");
                return self.place(finding.help("run `git submodule update --init`"));
            }
            GapCause::CrdTemplate => (
                "this template of a CRD".to_owned(),
                "pass `--render`; if the chart's default values leave it out, name values files in `.crdgate.yaml`",
            ),
            GapCause::RemoteBase(url) => {
                (format!("the remote base {}", shortened(url, 200)), "pass `--render`, so that kustomize fetches it")
            }
            GapCause::RemoteChart(name) => (
                format!("the remote chart {}", quoted(name)),
                "pipe it in, as in `kustomize build --enable-helm . | crdgate check -` or `helm template \
                 --dependency-update . | crdgate check -`",
            ),
            GapCause::Step { what, .. } => {
                (what.clone(), "pass `--render`, or pipe the output of `kustomize build` to `crdgate check -`")
            }
        };
        let (severity, fact) = match (has_changed, self.shapes_crd()) {
            (true, true) => (Severity::Error, "has changed and was not rendered, so it may hide a breaking change"),
            (true, false) => (Severity::Warning, "has changed and was not rendered, so the change was not checked"),
            (false, true) => (Severity::Warning, "was not rendered, so it was not checked"),
            (false, false) => (Severity::Info, "was not rendered, so it was not checked"),
        };
        self.place(
            Finding::new(&NOT_RENDERED, "", format!("{subject} {fact}")).severity(severity).help(help).unchecked(),
        )
    }

    fn place(&self, finding: Finding) -> Finding {
        Finding { location: Some(self.location.clone()), ..finding }
    }
}

/// `guess` opens the help.
pub fn no_schema(kind: &str, guess: &str) -> Finding {
    let message = format!("the CRD for {kind} is not among the inputs, so its objects were not checked");
    let help = "pass `--crds` with the output of `kubectl get crd -o yaml` or a checkout of datreeio/CRDs-catalog, or \
                use `--cluster`";
    Finding::new(&NO_CRD, "kind", message).help(format!("{guess}{help}")).unchecked()
}

pub fn skipped(message: &str) -> Finding {
    let help = "make it something that crdgate can check, or pass `--exclude` for it";
    Finding::new(&SKIPPED, "", message).help(help).unchecked()
}

/// What is said where the old side could not be read, and may have held a CRD.
pub fn not_compared(what: &str, location: Option<Location>) -> Finding {
    let message = format!("{what}, so no CRD in it was compared with its new form");
    let help = "review this change by hand, or compare with a revision in which it is whole";
    Finding { location, ..Finding::new(&SKIPPED, "", message).help(help).unchecked() }
}

/// With an `old` side, `only_changes` leaves out the gaps that it has too.
pub fn findings(old: Option<&[Gap]>, new: &[Gap], only_changes: bool, is_strict: bool) -> Vec<Finding> {
    let mut unmatched: HashMap<&str, Vec<&Gap>> = HashMap::new();
    old.into_iter().flatten().for_each(|gap| unmatched.entry(&gap.content).or_default().push(gap));
    let mut reported: Vec<(&Gap, bool)> = Vec::new();
    for gap in new {
        let has_changed = old.is_some() && unmatched.get_mut(&*gap.content).and_then(Vec::pop).is_none();
        let is_minded = is_strict || !matches!(gap.cause, GapCause::Skipped(_));
        reported.extend((is_minded && (has_changed || !only_changes)).then_some((gap, has_changed)));
    }
    // The failure of a chart stands for its templates.
    let failed = failed_charts(reported.iter().map(|(gap, _)| *gap));
    reported.retain(|(gap, _)| gap.is_failure() || !gap.file.ancestors().any(|folder| failed.contains(folder)));
    let mut findings: Vec<Finding> = reported.iter().map(|(gap, has_changed)| gap.describe(*has_changed)).collect();
    // Where one has changed, that stands for those that are gone too.
    let has_crd_change = reported.iter().any(|(gap, has_changed)| *has_changed && gap.shapes_crd());
    let left: HashSet<*const Gap> = unmatched.into_values().flatten().map(std::ptr::from_ref).collect();
    let gone = || old.into_iter().flatten().filter(|gap| left.contains(&std::ptr::from_ref(*gap)));
    let repaired = failed_charts(gone());
    findings.extend(gone().filter_map(|gap| match &gap.cause {
        GapCause::CrdTemplate if gap.file.ancestors().any(|folder| repaired.contains(folder)) => {
            Some(not_compared("the old chart cannot be rendered", Some(gap.location.clone())))
        }
        GapCause::Unreadable(cause) => Some(not_compared(cause, Some(gap.location.clone()))),
        GapCause::MovedSubmodule => Some(gap.describe(true)),
        _ => (gap.shapes_crd() && !has_crd_change).then(|| gap.describe(true)),
    }));
    findings
}

/// The folders of the charts that Helm has failed on.
pub fn failed_charts<'a>(gaps: impl Iterator<Item = &'a Gap>) -> HashSet<&'a Path> {
    gaps.filter(|gap| gap.lost_build().is_some()).filter_map(|gap| gap.file.parent()).collect()
}
