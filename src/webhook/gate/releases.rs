//! Helm releases. Anyone who may create a Secret can send one, so they get less room and less trust than CRDs.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::Mutex;

use super::hearing::Hearing;
use crate::catalog::Catalog;
use crate::cluster::helm::{LARGEST_RELEASE, Stored};
use crate::cluster::{self, Cluster, Deadline};
use crate::crd;
use crate::engine::{self, HelmRelease, Judgement, Leniency};
use crate::manifest::Document;
use crate::rules::live::release::not_judged;
use crate::webhook::intake::parsed_yaml_size;
use crate::webhook::refusal::Refusal;
use crate::webhook::workers::{Memory, Workers};

pub struct Releases {
    warns_only: bool,
    /// One at a time, so that a worker is always free for CRDs.
    turn: Mutex<()>,
}

impl Releases {
    pub fn new(warns_only: bool) -> Self {
        Self { warns_only, turn: Mutex::new(()) }
    }

    /// Comes with the memory that the judgement takes. What goes wrong with a release only warns.
    pub async fn judge(
        &self,
        secret: Value,
        user: &Value,
        hearing: &Arc<Hearing>,
        workers: &Workers,
        cluster: Option<&Cluster>,
        deadline: Deadline,
    ) -> Result<(Judgement, Memory), Refusal> {
        let _turn = self.turn.lock().await;
        let unjudged = |reason: &str, memory| {
            let mut judgement = Judgement::of(vec![not_judged(reason)]);
            judgement.relent(Leniency::All);
            Ok((judgement, memory))
        };
        let room = workers.memory_bytes() / 2;
        let memory = workers.reserve(room.min(2 * LARGEST_RELEASE)).await?;
        let decode =
            move |_: &Hearing| Stored::decode(&secret).map(|stored| (parsed_yaml_size(&stored.manifest), stored));
        let (size, stored) = match workers.run(&memory, hearing, decode).await? {
            Ok((size, _)) if size > room => return unjudged("it has too many values for the memory limit", memory),
            Ok(decoded) => decoded,
            Err(error) => return unjudged(&error.to_string(), memory),
        };
        drop(memory);
        // As much again for the installed CRDs.
        let memory = workers.reserve(room.min(2 * size)).await?;
        let release = workers.run(&memory, hearing, |_| stored.parse()).await?;
        let installed = match cluster.zip(hearing.catalog()) {
            Some((cluster, catalog)) => deadline.bound(installed_crds(&release, user, cluster, catalog)).await,
            None => Ok((!release.is_upgrade).then(Vec::new)),
        };
        let installed = match installed {
            Ok(installed) => installed,
            Err(error) => return unjudged(&error.to_string(), memory),
        };
        let may_deny = installed.is_some() && !self.warns_only;
        let judge = move |hearing: &Hearing| {
            let installed = installed.unwrap_or_default();
            let mut judgement =
                release.judge(&installed, hearing.catalog(), hearing.target, &hearing.policy, &hearing.budget);
            hearing.note_staleness(&mut judgement);
            if !may_deny {
                judgement.relent(Leniency::All);
            }
            judgement
        };
        Ok((workers.run(&memory, hearing, judge).await?, memory))
    }
}

/// `None` for a requester who may not change CRDs: a made-up release would tell them what is stored.
async fn installed_crds(
    release: &HelmRelease,
    user: &Value,
    cluster: &Cluster,
    catalog: &Catalog,
) -> Result<Option<Vec<Document>>, cluster::Error> {
    if !cluster.allows(user, "patch", crd::GROUP, "customresourcedefinitions").await? {
        return Ok(None);
    }
    let names = &engine::crds_at_hand(&release.manifests, catalog) | &release.dropped_crds(catalog);
    cluster.crds(names).await.map(Some)
}
