//! Which of the sources that Flux and Argo CD name are this repository.
//!
//! A checkout seldom knows the URL that a cluster uses for it. So a source is this repository if git was cloned from a
//! repository of that name, or else if at least half of the paths that are asked of it exist here.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use crdgate_common::json::text;
use crdgate_model::manifest::Document;

use crate::repository::{Files, joined, relative};

/// What `flux bootstrap` calls the repository that it sets up.
const BOOTSTRAP_SOURCE: &str = "GitRepository/flux-system";
const EXAMPLE_FOLDERS: [&str; 8] = ["doc", "docs", "example", "examples", "samples", "test", "testdata", "tests"];

/// A path in a source, which is a URL or `KIND/NAME`.
pub struct Reference {
    pub source: String,
    pub path: String,
}

pub struct Sources<'a> {
    pub files: &'a dyn Files,
    /// The top of each source that is this repository.
    roots: HashMap<String, PathBuf>,
}

impl<'a> Sources<'a> {
    /// Each reference comes with its file. No source starts above `outermost`. `named` is the folder that was asked for.
    pub fn find<'d>(
        references: &[(Reference, &Path)],
        documents: impl Iterator<Item = &'d Document>,
        [outermost, named]: [&Path; 2],
        files: &'a dyn Files,
    ) -> Self {
        let mut by_source: BTreeMap<&str, (BTreeSet<&str>, BTreeSet<&Path>)> = BTreeMap::new();
        for (Reference { source, path }, file) in references {
            let (paths, tops) = by_source.entry(source).or_default();
            paths.extend(Some(path.trim_start_matches("./").trim_matches('/')).filter(|it| !matches!(*it, "" | ".")));
            tops.extend(file.ancestors().skip(1).take_while(|folder| folder.starts_with(outermost)));
        }
        let urls: HashMap<String, &str> = documents
            .filter(|document| document.kind() == "GitRepository")
            .map(|source| (format!("GitRepository/{}", source.name()), text(&source.value["spec"]["url"])))
            .collect();
        let name_of = |source: &str| {
            let url = urls.get(source).copied().or(Some(source).filter(|source| source.contains(':')));
            url.filter(|url| !url.contains('$')).map(repository_name)
        };
        let top = files.top(named).filter(|_| !by_source.is_empty());
        let cloned = top.as_ref().and_then(|top| files.origin(top)).map(|url| repository_name(&url));
        let own_name = cloned.filter(|name| by_source.keys().any(|source| name_of(source).as_ref() == Some(name)));
        let own_name = own_name.or_else(|| name_of(BOOTSTRAP_SOURCE));
        let mut roots = HashMap::new();
        for (source, (paths, tops)) in by_source {
            let found =
                |top: &Path| paths.iter().filter(|path| files.real_folder(&joined(top, path)).is_some()).count();
            let is_example = |folder: &&Path| {
                relative(outermost, folder).iter().any(|name| EXAMPLE_FOLDERS.iter().any(|known| name == *known))
            };
            let has_examples = tops.iter().any(is_example);
            let best = tops.into_iter().rev().map(|top| (found(top), top)).max_by_key(|(count, _)| *count);
            let is_own = own_name.as_ref().zip(name_of(source)).map(|(own, name)| *own == name);
            let is_git = source.starts_with("GitRepository/") || source.contains(':');
            let root = match best {
                _ if is_own == Some(false) && source != BOOTSTRAP_SOURCE => None,
                Some((count, top)) if count > 0 && count * if is_git { 2 } else { 1 } >= paths.len() => Some(top),
                // No path of it exists. Examples name the bootstrap source too, and only a whole checkout shows a slip.
                _ if (is_own == Some(true) || source == BOOTSTRAP_SOURCE) && !has_examples => {
                    Some(named).filter(|named| top.as_deref().unwrap_or(outermost) == *named)
                }
                _ => None,
            };
            roots.extend(root.map(|root| (source.to_owned(), root.to_owned())));
        }
        Self { files, roots }
    }

    pub fn root(&self, source: &str) -> Option<&Path> {
        self.roots.get(source).map(PathBuf::as_path)
    }

    /// The top of the source and the folder in it, if the source is this repository.
    pub fn resolve(&self, Reference { source, path }: &Reference) -> Option<(PathBuf, PathBuf)> {
        let root = self.root(source).filter(|_| !path.contains("${") && !path.contains("{{"))?;
        let folder = Some(joined(root, path.trim_start_matches('/'))).filter(|folder| folder.starts_with(root))?;
        Some((root.to_owned(), self.files.real_folder(&folder).unwrap_or(folder)))
    }
}

/// One spelling of a URL, as Argo CD takes several for the same repository.
pub fn url_key(url: &str) -> String {
    let url = url.to_lowercase();
    let rest = url.rsplit_once("://").map_or(&*url, |(_, rest)| rest);
    let rest = rest.rsplit_once('@').map_or(rest, |(_, rest)| rest);
    format!("git:{}", rest.trim_end_matches('/').trim_end_matches(".git").replace(':', "/"))
}

/// The last part alone, which a fork shares.
fn repository_name(url: &str) -> String {
    url_key(url).rsplit('/').next().unwrap_or_default().to_owned()
}
