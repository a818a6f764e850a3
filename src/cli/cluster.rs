//! The flags that name a cluster.

use std::path::PathBuf;

use crdgate_common::kube_version::KubeVersion;

use super::Error;
use super::connection::Connection;
use crate::cluster::Access;

#[derive(clap::Args)]
#[group(id = "connection", multiple = true)]
pub struct Arguments {
    /// Connect to the cluster of the current kubeconfig context, and read its version, CRDs and stored objects
    #[arg(long, help_heading = "Cluster")]
    cluster: bool,
    /// Connect to the cluster in this kubeconfig file
    #[arg(long, value_name = "FILE", help_heading = "Cluster")]
    kubeconfig: Option<PathBuf>,
    /// Connect to the cluster of this kubeconfig context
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
        self.access().map(|access| Connection::open_as_any_user(&access, target)).transpose()
    }
}
