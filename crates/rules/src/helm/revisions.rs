//! What the Helm gate keeps of a release, so that it knows which revision the next upgrade or rollback starts from.

use std::io::{Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use crdgate_model::manifest::Document;
use crdgate_model::plan::Revision;
use crdgate_model::plan::helm::{Action, Pending};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::LARGEST_RELEASE;

/// A longer outline is kept without the fields of its objects.
const MOST_BYTES: usize = 80 << 10;

#[derive(Serialize, Deserialize)]
pub struct Revisions {
    /// The number of the last one that has ended.
    latest: u64,
    deployed: Option<Outline>,
    /// The latest, if it failed.
    failed: Option<Outline>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outline {
    server_side: bool,
    /// A JSON list, gzipped, in base64.
    objects: String,
}

/// A revision that Helm has finished with.
pub struct Ended {
    pub number: u64,
    pub has_failed: bool,
    pub outline: Outline,
}

impl Revisions {
    /// `None` where a revision has gone by unseen, so that it is not known which one is deployed.
    pub fn after(before: Option<Self>, Ended { number, has_failed, outline }: Ended) -> Option<Self> {
        if !has_failed {
            return Some(Self { latest: number, deployed: Some(outline), failed: None });
        }
        let deployed = match before.filter(|before| before.latest.saturating_add(1) == number) {
            _ if number == 1 => None,
            before => before?.deployed,
        };
        Some(Self { latest: number, deployed, failed: Some(outline) })
    }

    /// An upgrade starts from the revision that is deployed, and a rollback from the latest.
    pub fn start_of(self, pending: Pending) -> Option<Revision> {
        let outline = match pending.action {
            _ if self.latest.saturating_add(1) != pending.revision => None,
            Action::Install => None,
            Action::Upgrade => self.deployed.or(self.failed),
            Action::Rollback => self.failed.or(self.deployed),
        }?;
        let (zipped, mut json) = (BASE64_STANDARD.decode(outline.objects).ok()?, Vec::new());
        GzDecoder::new(zipped.as_slice()).take(LARGEST_RELEASE as u64).read_to_end(&mut json).ok()?;
        let manifests = serde_json::from_slice::<Vec<Value>>(&json).ok()?.into_iter().map(Document::new).collect();
        Some(Revision { manifests, is_server_side: outline.server_side, is_outline: true })
    }
}

impl Outline {
    pub(super) fn of(templates: &[Document], server_side: bool) -> Option<Self> {
        let encode = |with_fields: bool| {
            let objects: Value = templates.iter().map(|template| Revision::outline(template, with_fields)).collect();
            let mut zipped = GzEncoder::new(Vec::new(), Compression::default());
            zipped.write_all(objects.to_string().as_bytes()).ok()?;
            Some(BASE64_STANDARD.encode(zipped.finish().ok()?)).filter(|objects| objects.len() <= MOST_BYTES)
        };
        let objects = (!server_side).then(|| encode(true)).flatten().or_else(|| encode(false))?;
        Some(Self { server_side, objects })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each revision has one ConfigMap, named after its number. Gives that of the revision which `action` starts from.
    fn start(history: &[(u64, bool)], action: Action, revision: u64) -> Option<String> {
        let mut kept = None;
        for (number, has_failed) in history.iter().copied() {
            let template = Document::new(
                json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": number.to_string()}}),
            );
            kept =
                Revisions::after(kept, Ended { number, has_failed, outline: Outline::of(&[template], false).unwrap() });
        }
        Some(kept?.start_of(Pending { revision, action, has_label: false })?.manifests[0].name().to_owned())
    }

    #[test]
    fn starts_an_upgrade_from_the_deployed_revision_and_a_rollback_from_the_latest() {
        let history = [(1, false), (2, false), (3, true), (4, true)];
        assert_eq!(start(&history, Action::Upgrade, 5).unwrap(), "2");
        assert_eq!(start(&history, Action::Rollback, 5).unwrap(), "4");
        assert_eq!(start(&[(1, true)], Action::Upgrade, 2).unwrap(), "1");
    }

    #[test]
    fn knows_nothing_once_a_revision_has_gone_by_unseen() {
        assert_eq!(start(&[(1, false)], Action::Upgrade, 3), None);
        assert_eq!(start(&[(1, false), (3, true)], Action::Upgrade, 4), None);
        assert_eq!(start(&[(1, false), (3, false)], Action::Upgrade, 4).unwrap(), "3");
    }

    /// Later releases have to read what this one wrote.
    #[test]
    fn reads_the_first_format() {
        let objects = "H4sIAAAAAAAAA4uuVkosyAxLLSrOzM9TslIqM1TSUcrOzEsBsv0Sc1OLCxKTU4FCuakliSmJJYlKVtVKeUBxoHQiUDgPrsRKSam2NhYA/D4ZmU8AAAA=";
        let kept: Revisions =
            serde_json::from_value(json!({"latest": 1, "deployed": {"serverSide": false, "objects": objects}}))
                .unwrap();
        let last = kept.start_of(Pending { revision: 2, action: Action::Upgrade, has_label: false }).unwrap();
        assert_eq!((last.manifests[0].kind(), last.manifests[0].name()), ("Namespace", "a"));
    }

    #[test]
    fn keeps_no_value_of_a_secret_a_config_map_or_a_variable() {
        let templates = [
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "type": "b", "stringData": {"password": "hunter2"}}),
            json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"c": "hunter2"}}),
            json!({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"args": ["hunter2"], "env": [{"value": "hunter2"}]}]}}),
        ];
        let [secret, settings, pod] = templates.map(|template| Revision::outline(&Document::new(template), true));
        assert_eq!(
            secret,
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a", "namespace": ""}, "type": "b"})
        );
        assert_eq!(settings["fields"]["data"], json!({"c": ""}));
        assert_eq!(pod["fields"]["spec"], json!({"containers": [{"args": [""], "env": [{"value": ""}]}]}));
    }
}
