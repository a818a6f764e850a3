//! An Event on a CRD for a denial, which some clients never show.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde_json::json;
use tracing::warn;

use super::{Cluster, Deadline, Error};
use crate::crd;

/// Where the API server wants the Events of objects that have no namespace.
const PATH: &str = "/api/v1/namespaces/default/events";
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Denial {
    pub crd: String,
    /// `kubectl describe` finds an Event by this. A CRD that was never created has none.
    pub uid: Option<String>,
    /// False where the policy only warns.
    pub is_enforced: bool,
    pub message: String,
}

impl Cluster {
    /// Returns at once: a verdict never waits for its Event.
    pub fn record(&self, denial: Denial) {
        let Ok(permit) = Arc::clone(&self.pending_events).try_acquire_owned() else {
            return warn!("too many Events are pending, so one is dropped");
        };
        let cluster = self.clone();
        tokio::spawn(async move {
            if let Err(error) = Deadline::after(PATIENCE).bound(cluster.create_event(denial)).await {
                warn!(%error, "cannot record an Event");
            }
            drop(permit);
        });
    }

    async fn create_event(&self, Denial { crd, uid, is_enforced, message }: Denial) -> Result<IgnoredAny, Error> {
        let now = Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
        let event = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"generateName": "crdgate-"},
            "involvedObject": {"apiVersion": format!("{}/v1", crd::GROUP), "kind": crd::KIND, "name": crd, "uid": uid},
            "type": "Warning",
            "reason": if is_enforced { "Denied" } else { "WouldDeny" },
            "message": message,
            "source": {"component": "crdgate"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        self.post(PATH, &event).await
    }
}
