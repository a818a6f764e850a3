//! The flags that name a cluster, and a connection to it for commands that wait for each answer.

use std::path::PathBuf;

use tokio::runtime::Runtime;

use super::Error;
use crate::catalog::Catalog;
use crate::cluster::{self, Access, Cluster, Deadline};
use crate::crd::Crd;
use crate::engine::{self, Judgement};
use crate::kube_version::KubeVersion;
use crate::manifest::{Document, Manifests};

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Use the cluster that kubectl would, or the pod's own: its release, CRDs and stored objects
    #[arg(long, help_heading = "Cluster")]
    cluster: bool,
    /// Use the cluster of this kubeconfig
    #[arg(long, value_name = "FILE", help_heading = "Cluster")]
    kubeconfig: Option<PathBuf>,
    /// Use the cluster of this context
    #[arg(long, value_name = "NAME", help_heading = "Cluster")]
    context: Option<String>,
}

pub struct Connection {
    pub catalog: Catalog,
    pub cluster: Cluster,
    pub runtime: Runtime,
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

impl Connection {
    /// `target` takes the place of the server's own release.
    pub fn open(access: &Access, target: Option<KubeVersion>) -> Result<Self, Error> {
        let runtime = cluster::runtime()?;
        let cluster = runtime.block_on(Cluster::new(access))?;
        let catalog = runtime.block_on(cluster.catalog(target)).map_err(cannot_read_crds)?;
        Ok(Self { catalog, cluster, runtime })
    }

    pub fn target(&self) -> KubeVersion {
        self.catalog.builtins.kube_version()
    }

    /// Adds the installed CRDs that bear on `submitted`, unless `installed` has one of that name.
    pub fn add_installed(&self, submitted: &Manifests, installed: &mut Vec<Document>) -> Result<(), Error> {
        let mut names = engine::crds_at_hand(submitted, &self.catalog);
        for crd in Crd::all(installed) {
            names.remove(crd.name);
        }
        installed.extend(self.runtime.block_on(self.cluster.crds(names)).map_err(cannot_read_crds)?);
        Ok(())
    }

    pub fn inquire(&self, judgement: &mut Judgement) {
        self.runtime.block_on(self.cluster.inquire(judgement, Deadline::default()));
    }
}

pub fn cannot_read_crds(error: cluster::Error) -> Error {
    format!("cannot read the cluster's CRDs: {error}").into()
}
