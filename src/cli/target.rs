//! The `--kube-version` flag.

use crate::kube_version::KubeVersion;

#[derive(clap::Args)]
#[group(skip)]
pub struct Argument {
    /// The Kubernetes release to judge for [default: the cluster's if one is used, else 1.34]
    #[arg(long = "kube-version", value_name = "RELEASE")]
    pub kube_version: Option<KubeVersion>,
}
