//! The `--kube-version` flag.

use std::str::FromStr;

use crdgate_common::kube_version::KubeVersion;

/// Far more than a project supports at once.
const MOST_VERSIONS: usize = 40;

#[derive(clap::Args)]
#[group(skip)]
pub struct Argument {
    /// The Kubernetes version to check against [default: the cluster's if one is used, otherwise 1.34]
    #[arg(long = "kube-version", value_name = "VERSION")]
    pub kube_version: Option<KubeVersion>,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct RangeArgument {
    /// The Kubernetes version to check against, or a range such as 1.31..1.34 [default: the cluster's if one is used, otherwise 1.34]
    #[arg(long = "kube-version", value_name = "VERSION")]
    pub kube_versions: Option<Targets>,
}

/// One version or more, the oldest first.
#[derive(Clone, Debug, PartialEq)]
pub struct Targets(pub Vec<KubeVersion>);

impl FromStr for Targets {
    type Err = String;

    /// Takes `1.34`, `1.31..1.34`, `1.31-1.34`, and several of these with commas between them.
    fn from_str(text: &str) -> Result<Self, String> {
        let mut versions = Vec::new();
        for part in text.split(',') {
            // A dash also starts the suffix of a version such as `v1.31.4-gke.1`.
            let is_minor = |version: &str| version.matches('.').count() == 1 && version.parse::<KubeVersion>().is_ok();
            let dashed = || part.split_once('-').filter(|(first, last)| is_minor(first) && is_minor(last));
            let ends = part.split_once("..").or_else(dashed).unwrap_or((part, part));
            let [first, last] = [ends.0, ends.1].map(|end| end.parse::<KubeVersion>());
            let (first, last) = first
                .and_then(|first| Ok((first, last?)))
                .map_err(|it| format!("{it}, or a range such as 1.31..1.34"))?;
            if first > last {
                return Err(format!("a range starts with its oldest version, as in {last}..{first}"));
            }
            versions.extend((first.0..=last.0).map(KubeVersion));
        }
        versions.sort_unstable();
        versions.dedup();
        if versions.len() > MOST_VERSIONS {
            return Err(format!("one run checks at most {MOST_VERSIONS} versions"));
        }
        Ok(Self(versions))
    }
}
