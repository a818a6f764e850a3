//! Feeding a scan from files that hold every stored object.

use std::collections::BTreeMap;

use super::{Coverage, Gap, Scan};
use crate::manifest::Document;

impl Scan {
    /// Feeds the objects of this scan's kind, and ends it. They may be dumped at any version, or at several.
    pub fn read_dump(&mut self, documents: &[Document]) {
        let mut objects: BTreeMap<(&str, &str), &Document> = BTreeMap::new();
        let is_of_kind =
            |document: &&Document| document.kind() == self.kind && document.group_version().0 == self.objects.group;
        for document in documents.iter().filter(is_of_kind) {
            let chosen = objects.entry((document.namespace(), document.name())).or_insert(document);
            if document.group_version().1 == self.objects.version {
                *chosen = document;
            }
        }
        let api_version = format!("{}/{}", self.objects.group, self.objects.version);
        let mut coverage = Coverage::Dump;
        for document in objects.into_values() {
            if document.api_version() != api_version && self.objects.converts_by_webhook {
                coverage = Coverage::CutShort(Gap::new(
                    format!("some are dumped only at {}, and a webhook converts them", document.group_version().1),
                    format!(
                        "add the output of `kubectl get {}.{}.{} -A -o yaml --show-managed-fields`",
                        self.objects.plural, self.objects.version, self.objects.group
                    ),
                ));
                continue;
            }
            let mut object = document.value.clone();
            if let Some(written) = object.get_mut("apiVersion") {
                *written = api_version.as_str().into();
            }
            self.feed(object);
        }
        self.end(coverage);
    }
}
