//! The record of Helm releases: an outline of each one's last revision, and what the Helm gate has just admitted.
//!
//! It is spread over several ConfigMaps, by a hash of the key. A replica that cannot use them keeps it in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use crdgate_common::words::hex_digest;
use crdgate_model::catalog::fingerprint::Fingerprint;
use crdgate_rules::helm::Revisions;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tracing::warn;

use super::config_map::{Changes, ConfigMap, decode, encode};
use super::threads::locked;
use super::{Cluster, Deadline, RecordName};

/// The chart creates this many.
const CONFIG_MAPS: usize = 8;
/// A ConfigMap holds 1 MiB. Past this, the entries that were written longest ago go.
const MOST_BYTES: usize = 800 << 10;
/// Helm may run hooks for a while before it applies a CRD.
const ADMITTED_FOR_SECONDS: i64 = 3600;

type Entries = BTreeMap<String, String>;

pub struct ReleaseRecord {
    parts: Vec<(Option<ConfigMap>, Mutex<Entries>)>,
}

#[derive(Serialize, Deserialize)]
struct Entry<T> {
    /// In Unix seconds.
    written: i64,
    #[serde(flatten)]
    content: T,
}

/// What the review of one CRD has to know of the release that it is part of.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Admitted {
    pub user: String,
    /// The generation of the installed CRD, and the spec that it is updated to.
    pub update: Option<(u64, Fingerprint)>,
    /// The objects that the release mends or deletes.
    pub mended: BTreeSet<String>,
    /// The key of an override of the CRD's change, and its expiry.
    pub overridden: Option<(String, String)>,
}

#[derive(Deserialize)]
struct Anything {}

impl ReleaseRecord {
    pub fn new(cluster: &Cluster, record: Option<&RecordName>) -> Self {
        let config_map = |number: usize| {
            let RecordName { namespace, name } = record?;
            ConfigMap::new(cluster, namespace, &format!("{name}-releases-{number}")).ok()
        };
        Self { parts: (0..CONFIG_MAPS).map(|number| (config_map(number), Mutex::default())).collect() }
    }

    pub async fn revisions(&self, namespace: &str, release: &str, deadline: Deadline) -> Option<Revisions> {
        Some(self.get(&format!("{namespace}.{release}"), deadline).await?.content)
    }

    /// `change` gives what the record holds from now on.
    pub async fn change_revisions(
        &self,
        namespace: &str,
        release: &str,
        change: impl FnOnce(Option<Revisions>) -> Option<Revisions>,
        deadline: Deadline,
    ) {
        self.change(&format!("{namespace}.{release}"), change, deadline).await;
    }

    pub async fn admitted(&self, crd: &str, deadline: Deadline) -> Option<Admitted> {
        let entry = self.get(&key_of_crd(crd), deadline).await?;
        (Timestamp::now().as_second() - entry.written < ADMITTED_FOR_SECONDS).then_some(entry.content)
    }

    pub async fn admit(&self, crd: &str, admitted: Admitted, deadline: Deadline) {
        self.change(&key_of_crd(crd), |_| Some(admitted), deadline).await;
    }

    fn part(&self, key: &str) -> Option<&(Option<ConfigMap>, Mutex<Entries>)> {
        self.parts.get(usize::from_str_radix(&hex_digest(key.as_bytes(), 1), 16).ok()? % CONFIG_MAPS)
    }

    async fn read(&self, key: &str, deadline: Deadline) -> Option<Entries> {
        let (config_map, memory) = self.part(key)?;
        let shared = match config_map {
            Some(config_map) => deadline.bound(config_map.read()).await.ok(),
            None => None,
        };
        Some(shared.unwrap_or_else(|| locked(memory).clone()))
    }

    async fn get<T: DeserializeOwned>(&self, key: &str, deadline: Deadline) -> Option<Entry<T>> {
        decode(self.read(key, deadline).await?.get(key)?)
    }

    async fn change<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        change: impl FnOnce(Option<T>) -> Option<T>,
        deadline: Deadline,
    ) {
        let Some((entries, (config_map, memory))) = self.read(key, deadline).await.zip(self.part(key)) else { return };
        let content = change(entries.get(key).and_then(|text| decode::<Entry<T>>(text)).map(|entry| entry.content));
        let changes = changes(
            &entries,
            key,
            content.map(|content| encode(Entry { written: Timestamp::now().as_second(), content })),
        );
        if let Some(config_map) = config_map {
            let Err(error) = deadline.bound(config_map.write(changes.clone())).await else { return };
            warn!(%error, meanwhile = "only this replica remembers the release", "cannot keep the record of releases");
        }
        let mut memory = locked(memory);
        for (key, text) in self::changes(&memory, key, changes.get(key).cloned().flatten()) {
            drop(match text {
                Some(text) => memory.insert(key, text),
                None => memory.remove(&key),
            });
        }
    }
}

/// No namespace starts with an underscore, and a CRD's name may be as long as a whole key.
fn key_of_crd(name: &str) -> String {
    format!("_{}", hex_digest(name.as_bytes(), 12))
}

/// Sets or removes one entry, and removes those that no longer fit beside it.
fn changes(entries: &Entries, key: &str, text: Option<String>) -> Changes {
    let text = text.filter(|text| text.len() <= MOST_BYTES / 4);
    let mut bytes = text.as_ref().map_or(0, String::len);
    let mut others: Vec<_> = entries.iter().filter(|(other, _)| *other != key).collect();
    others
        .sort_by_cached_key(|(_, text)| std::cmp::Reverse(decode::<Entry<Anything>>(text).map(|entry| entry.written)));
    let evicted = others.into_iter().filter(|(key, text)| {
        bytes += key.len() + text.len();
        bytes > MOST_BYTES
    });
    let own = (text.is_some() || entries.contains_key(key)).then(|| (key.to_owned(), text));
    evicted.map(|(key, _)| (key.clone(), None)).chain(own).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn makes_room_by_removing_what_was_written_longest_ago() {
        let entry = |written: i64| encode(Entry { written, content: json!({"filler": "x".repeat(MOST_BYTES / 5)}) });
        let entries: Entries =
            [("a", 3), ("b", 1), ("c", 4), ("d", 2)].map(|(key, at)| (key.to_owned(), entry(at))).into();
        assert_eq!(changes(&entries, "e", Some(entry(5))), [("b".into(), None), ("e".into(), Some(entry(5)))].into());
        assert_eq!(changes(&entries, "b", Some(entry(5))), [("b".into(), Some(entry(5)))].into());
        assert_eq!(changes(&entries, "e", None), Changes::new());
    }
}
