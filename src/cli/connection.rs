//! A connection to a cluster, for commands that wait for each answer.

use std::collections::{BTreeSet, HashSet};

use tokio::runtime::Runtime;

use super::Error;
use crate::catalog::{Catalog, table};
use crate::cluster::{self, Access, Cluster, Deadline};
use crate::crd::{Crd, is_crd};
use crate::engine::{self, Evaluation};
use crate::finding::Finding;
use crate::kube_version::KubeVersion;
use crate::manifest::{Document, Manifests};

pub struct Connection {
    pub catalog: Catalog,
    pub cluster: Cluster,
    pub runtime: Runtime,
}

impl Connection {
    /// `target` takes the place of the server's own version.
    pub fn open(access: &Access, target: Option<KubeVersion>) -> Result<Self, Error> {
        let runtime = cluster::runtime()?;
        let cluster = runtime.block_on(Cluster::new(access))?;
        let catalog = runtime.block_on(cluster.catalog(target)).map_err(cannot_read_crds)?;
        Ok(Self { catalog, cluster, runtime })
    }

    pub fn target(&self) -> KubeVersion {
        self.catalog.builtins.kube_version()
    }

    /// Adds the live form of what is submitted, and the CRDs of its objects, where `installed` lacks them. Returns a
    /// finding for the objects that could not be read.
    pub fn add_installed(&self, submitted: &Manifests, installed: &mut Vec<Document>) -> Result<Vec<Finding>, Error> {
        let mut names = engine::crds_at_hand(submitted, &self.catalog);
        for crd in Crd::all(installed) {
            names.remove(crd.name);
        }
        let given: HashSet<_> = installed.iter().map(|old| (old.kind(), old.name())).collect();
        let wanted = submitted.documents.iter().filter(|new| !given.contains(&(new.kind(), new.name()))).collect();
        let (objects, unread) = self.runtime.block_on(self.cluster.live_forms(wanted, &self.catalog, None));
        installed.extend(self.runtime.block_on(self.cluster.crds(names)).map_err(cannot_read_crds)?);
        installed.extend(objects);
        Ok(unread)
    }

    /// Reads the fields of the submitted kinds that have no CRD. Where the target was chosen by a flag, it need not be the
    /// cluster's version, so only aggregated APIs are asked for.
    pub fn read_api_types(&mut self, submitted: &Manifests, is_chosen: bool) {
        let served = submitted.documents.iter().filter(|document| !is_crd(document)).filter_map(|document| {
            let (group, version) = document.group_version();
            self.catalog.builtins.find(group, version, document.kind()).map(|_| (group, version))
        });
        let versions: BTreeSet<_> = served.filter(|(group, _)| !(is_chosen && table::has_group(group))).collect();
        self.catalog.api_types = self.runtime.block_on(self.cluster.api_types(versions)).into();
    }

    pub fn feed(&self, evaluation: &mut Evaluation) {
        self.runtime.block_on(self.cluster.feed(&mut evaluation.scans, None, Deadline::default()));
    }
}

pub fn cannot_read_crds(error: cluster::Error) -> Error {
    format!("cannot read the cluster's CRDs: {error}").into()
}
