//! A connection to a cluster, for commands that wait for each answer.

use crdgate_common::budget::Budget;
use crdgate_common::json::size::json_bytes;
use crdgate_common::kube_version::KubeVersion;
use crdgate_model::catalog::Catalog;
use crdgate_model::crd::is_crd;
use crdgate_model::plan::{Plan, Snapshot};
use crdgate_rules::engine::{Change, Evaluation};
use crdgate_rules::helm;
use tokio::runtime::Runtime;

use super::{Error, policy};
use crate::cluster::{self, Access, Cluster, Deadline, MOST_ROUNDS, Reader};

pub struct Connection {
    pub catalog: Catalog,
    pub cluster: Cluster,
    pub runtime: Runtime,
    /// The user may not list CRDs, so the catalog has only what discovery shows of their kinds.
    lacks_crds: bool,
}

impl Connection {
    /// `target` takes the place of the server's own version.
    pub fn open(access: &Access, target: Option<KubeVersion>) -> Result<Self, Error> {
        let connection = Self::open_as_any_user(access, target)?;
        if connection.lacks_crds { Err(cannot_read_crds(cluster::Error::Forbidden)) } else { Ok(connection) }
    }

    /// Likewise, for a user who may be confined to a namespace.
    pub fn open_as_any_user(access: &Access, target: Option<KubeVersion>) -> Result<Self, Error> {
        let runtime = cluster::runtime()?;
        let cluster = runtime.block_on(Cluster::new(access))?;
        let catalog = runtime.block_on(cluster.catalog(target));
        let lacks_crds = matches!(catalog, Err(cluster::Error::Forbidden));
        let catalog = if lacks_crds { runtime.block_on(cluster.catalog_of(Vec::new(), target)) } else { catalog };
        Ok(Self { catalog: catalog.map_err(cannot_read_crds)?, cluster, runtime, lacks_crds })
    }

    pub fn target(&self) -> KubeVersion {
        self.catalog.builtins.kube_version()
    }

    pub fn gather(&self, plan: &Plan, snapshot: &mut Snapshot, reader: Reader<'_>) -> Result<(), Error> {
        if self.lacks_crds && plan.manifests.documents.iter().chain(&snapshot.objects).any(is_crd) {
            return Err(cannot_read_crds(cluster::Error::Forbidden));
        }
        let reader = Reader { lacks_crds: self.lacks_crds, ..reader };
        snapshot.catalog = Some(self.catalog.clone());
        self.runtime.block_on(self.cluster.gather(plan, snapshot, reader)).map_err(cannot_read_crds)?;
        helm::read_last_revision(plan, snapshot);
        let objects = plan.manifests.documents.iter().chain(&snapshot.objects);
        let budget = &Budget::for_input(objects.map(|object| json_bytes(&object.value)).sum());
        for _ in 0..MOST_ROUNDS {
            let change = Change { plan, snapshot, target: self.target(), requester: &policy::requester(), budget };
            let lookups = change.lookups(reader.has_all_objects);
            if lookups.is_empty() {
                break;
            }
            snapshot.answers.extend(self.runtime.block_on(self.cluster.answer(lookups, reader)));
        }
        Ok(())
    }

    pub fn feed(&self, evaluation: &mut Evaluation) {
        self.runtime.block_on(self.cluster.feed(&mut evaluation.scans, None, Deadline::default()));
    }
}

pub fn cannot_read_crds(error: cluster::Error) -> Error {
    format!("cannot read the cluster's CRDs: {error}").into()
}
