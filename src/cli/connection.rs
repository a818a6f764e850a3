//! A connection to a cluster, for commands that wait for each answer.

use tokio::runtime::Runtime;

use super::Error;
use crate::catalog::Catalog;
use crate::cluster::{self, Access, Cluster, Deadline};
use crate::crd::Crd;
use crate::engine::{self, Judgement};
use crate::kube_version::KubeVersion;
use crate::manifest::{Document, Manifests};

pub struct Connection {
    pub catalog: Catalog,
    pub cluster: Cluster,
    pub runtime: Runtime,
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
