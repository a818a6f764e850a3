//! The flags that name a cluster.

use std::path::PathBuf;

use super::Error;
use super::connection::Connection;
use crate::cluster::Access;
use crate::kube_version::KubeVersion;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Use the cluster that kubectl would: its release, CRDs and stored objects
    #[arg(long, help_heading = "Cluster")]
    cluster: bool,
    /// Use the cluster of this kubeconfig
    #[arg(long, value_name = "FILE", help_heading = "Cluster")]
    kubeconfig: Option<PathBuf>,
    /// Use the cluster of this context
    #[arg(long, value_name = "NAME", help_heading = "Cluster")]
    context: Option<String>,
}

impl Arguments {
    /// `None` unless a flag asks for a cluster.
    pub fn access(&self) -> Option<Access> {
        (self.cluster || self.kubeconfig.is_some() || self.context.is_some())
            .then(|| Access { kubeconfig: self.kubeconfig.clone(), context: self.context.clone() })
    }

    pub fn connect(&self, target: Option<KubeVersion>) -> Result<Option<Connection>, Error> {
        self.access().map(|access| Connection::open(&access, target)).transpose()
    }
}
