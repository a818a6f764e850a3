//! A catalog that a watch keeps up to date.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tracing::{debug, info, warn};

use super::crds::Records;
use super::permissions::Permissions;
use super::watch::{Event, Watch};
use super::{Cluster, Error};
use crate::catalog::{Builtins, Catalog, CrdRecord};
use crate::kube_version::KubeVersion;

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// Aggregated APIs and permissions change without any event that crdgate may watch.
const REFRESH: Duration = Duration::from_secs(120);

pub struct Informer {
    pub cluster: Cluster,
    /// Takes the place of the server's own version.
    target: Option<KubeVersion>,
    state: watch::Sender<State>,
    wanted: Notify,
}

#[derive(Default)]
struct State {
    /// `None` until the server has answered.
    builtins: Option<Arc<Builtins>>,
    crds: Records,
    permissions: Option<Permissions>,
    user: Option<Arc<str>>,
    is_watching: bool,
    failures: u64,
    last_failure: Option<Error>,
}

/// What is known of the cluster at one moment.
pub struct View {
    pub catalog: Catalog,
    /// Why the catalog may be out of date, or hold only what a version serves by default.
    pub staleness: Option<Error>,
    /// The name under which the API server knows crdgate, where it tells.
    pub user: Option<Arc<str>>,
}

/// For the metrics.
pub struct Health {
    pub is_watching: bool,
    pub crds: usize,
    /// The CRDs whose objects may not be listed, where the server tells.
    pub unlistable_crds: Option<usize>,
}

impl Informer {
    /// Returns at once, and watches until the runtime ends.
    pub fn start(cluster: Cluster, target: Option<KubeVersion>) -> Arc<Self> {
        let informer = Arc::new(Self { cluster, target, state: watch::Sender::default(), wanted: Notify::new() });
        tokio::spawn(Arc::clone(&informer).run());
        informer
    }

    /// Where the watch is down, has it try again now, and waits up to `patience` for how that ends.
    pub async fn view(&self, patience: Duration) -> View {
        let mut changes = self.state.subscribe();
        let (is_watching, failures) = {
            let state = changes.borrow();
            (state.is_watching, state.failures)
        };
        if !is_watching {
            self.wanted.notify_one();
            let has_tried = changes.wait_for(|state| state.is_watching || state.failures > failures);
            drop(tokio::time::timeout(patience, has_tried).await);
        }
        let state = self.state.borrow();
        let by_default = || Builtins::of_version(self.target.unwrap_or(KubeVersion::CHECKED));
        let builtins = state.builtins.clone().unwrap_or_else(by_default);
        View {
            catalog: Catalog { builtins, crds: state.crds.values().cloned().collect(), api_types: Arc::default() },
            user: state.user.clone(),
            staleness: (!state.is_watching).then(|| state.last_failure.clone().unwrap_or(Error::PastDeadline)),
        }
    }

    pub fn health(&self) -> Health {
        let state = self.state.borrow();
        let unlistable = |permissions: &Permissions| state.crds.values().filter(|crd| !permissions.lists(crd)).count();
        Health {
            is_watching: state.is_watching,
            crds: state.crds.len(),
            unlistable_crds: state.permissions.as_ref().map(unlistable),
        }
    }

    async fn run(self: Arc<Self>) {
        let (mut pause, mut logged) = (SHORTEST_PAUSE, None);
        loop {
            let Err(error) = self.list_and_watch().await;
            self.cluster.may_be_starting.store(true, Ordering::Relaxed);
            self.state.send_modify(|state| {
                // A server that restarts fails in several ways, one after another. Only a cause that lasts is news.
                if state.is_watching || logged.is_none() || (pause == LONGEST_PAUSE && logged.as_ref() != Some(&error))
                {
                    warn!(%error, meanwhile = "names are checked against the last known state of the cluster", "cannot watch CRDs");
                    logged = Some(error.clone());
                }
                pause = if state.is_watching { SHORTEST_PAUSE } else { LONGEST_PAUSE.min(pause * 2) };
                (state.is_watching, state.last_failure) = (false, Some(error));
                state.failures += 1;
            });
            tokio::time::sleep(SHORTEST_PAUSE).await;
            drop(tokio::time::timeout(pause, self.wanted.notified()).await);
        }
    }

    /// Reads everything anew, and follows it until something fails.
    async fn list_and_watch(&self) -> Result<Infallible, Error> {
        let kube_version = self.cluster.kube_version().await?;
        let (mut crds, version) = self.cluster.records().await?;
        let listed: Vec<_> = crds.values().cloned().collect();
        let builtins = self.cluster.builtins(kube_version, self.target, &listed).await?;
        drop(listed);
        let watch = Watch::open(&self.cluster, version).await?;
        self.cluster.may_be_starting.store(false, Ordering::Relaxed);
        info!(cluster = self.cluster.name, %kube_version, crds = crds.len(), "watching CRDs");
        self.state.send_modify(|state| {
            crds.values_mut().for_each(|crd| inherit(Arc::make_mut(crd), &state.crds, false));
            (state.builtins, state.crds, state.is_watching) = (Some(Arc::new(builtins)), crds, true);
        });
        tokio::select! {
            outcome = watch.follow(|event| self.state.send_modify(|state| state.apply(event))) => outcome,
            never = self.refresh() => match never {},
        }
    }

    async fn refresh(&self) -> Infallible {
        if let Ok(user) = self.cluster.own_user().await {
            self.state.send_modify(|state| state.user = Some(user.into()));
        }
        loop {
            match self.cluster.permissions().await {
                Ok(permissions) => self.state.send_modify(|state| state.permissions = permissions),
                Err(error) => debug!(%error, "cannot read the permissions"),
            }
            tokio::time::sleep(REFRESH).await;
            if let Err(error) = self.rediscover().await {
                warn!(%error, "cannot refresh discovery");
            }
        }
    }

    async fn rediscover(&self) -> Result<(), Error> {
        let kube_version = self.cluster.kube_version().await?;
        let crds: Vec<_> = self.state.borrow().crds.values().cloned().collect();
        let builtins = self.cluster.builtins(kube_version, self.target, &crds).await?;
        self.state.send_modify(|state| {
            let builtins =
                state.crds.values().fold(builtins, |builtins, crd| builtins.without(crd).unwrap_or(builtins));
            state.builtins = Some(Arc::new(builtins));
        });
        Ok(())
    }
}

impl State {
    fn apply(&mut self, event: Event) {
        match event {
            Event::Seen(mut crd) => {
                inherit(&mut crd, &self.crds, true);
                let crd = Arc::new(crd);
                if let Some(builtins) = self.builtins.as_ref().and_then(|builtins| builtins.without(&crd)) {
                    self.builtins = Some(Arc::new(builtins));
                }
                self.crds.insert(crd.name.clone(), crd);
            }
            Event::Deleted(crd) => drop(self.crds.remove(&crd.name)),
            Event::Bookmark => {}
        }
    }
}

fn inherit(crd: &mut CrdRecord, known: &Records, is_watched: bool) {
    let last = known.get(&crd.name).and_then(|known| known.observed.as_ref());
    if let Some((observed, last)) = crd.observed.as_mut().zip(last) {
        observed.follow(last, is_watched);
    }
}
