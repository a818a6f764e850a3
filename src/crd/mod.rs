//! One view of a `v1` or `v1beta1` CRD, with the server's defaults, that remembers where each part was written.
//!
//! The view takes any document: what is missing or mistyped reads as empty.

mod priority;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use crate::finding::Path;
use crate::json::{Part, text, texts};
use crate::manifest::Document;
use crate::release::Release;
use crate::schema::Schema;
use crate::schema::walk::Node;
pub use priority::Priority;

pub const GROUP: &str = "apiextensions.k8s.io";
pub const KIND: &str = "CustomResourceDefinition";

#[derive(Debug)]
pub struct Crd<'a> {
    pub document: &'a Document,
    /// Written as `apiextensions.k8s.io/v1beta1`.
    pub is_legacy: bool,
    pub spec: &'a Value,
    pub name: &'a str,
    pub group: &'a str,
    pub scope: &'a str,
    pub names: Names<'a>,
    pub versions: Vec<Version<'a>>,
    /// Where each name stands in `versions`.
    version_positions: BTreeMap<&'a str, usize>,
}

#[derive(Debug)]
pub struct Names<'a> {
    pub plural: &'a str,
    pub singular: String,
    pub kind: &'a str,
    pub list_kind: String,
    pub short_names: Vec<&'a str>,
    pub categories: Vec<&'a str>,
}

#[derive(Debug)]
pub struct Version<'a> {
    pub name: &'a str,
    /// `spec.versions[n]`, or `spec.version` where a `v1beta1` CRD has no list.
    pub path: Path,
    pub served: bool,
    pub storage: bool,
    pub deprecated: bool,
    /// The `openAPIV3Schema`. In `v1beta1`, versions may share this part and the next three.
    pub schema: Option<Part<'a>>,
    pub subresources: Option<Part<'a>>,
    pub printer_columns: Option<Part<'a>>,
    pub selectable_fields: Option<Part<'a>>,
    /// The CRD prunes nothing.
    pub keeps_all_unknown: bool,
    model: OnceLock<Arc<Schema>>,
}

impl<'a> Crd<'a> {
    /// `None` for a document of another kind.
    pub fn of(document: &'a Document) -> Option<Self> {
        let is_legacy = match (document.kind(), document.group_version()) {
            (KIND, (GROUP, "v1")) => false,
            (KIND, (GROUP, "v1beta1")) => true,
            _ => return None,
        };
        let spec = &document.value["spec"];
        let scope = match text(&spec["scope"]) {
            "" if is_legacy => "Namespaced",
            scope => scope,
        };
        let versions = versions(&Part { value: spec, path: "spec".into() }, is_legacy);
        Some(Self {
            document,
            is_legacy,
            spec,
            name: document.name(),
            group: text(&spec["group"]),
            scope,
            names: Names::of(&spec["names"]),
            version_positions: versions.iter().enumerate().map(|(index, version)| (version.name, index)).collect(),
            versions,
        })
    }

    /// The CRDs among some documents.
    pub fn all(documents: &'a [Document]) -> Vec<Self> {
        documents.iter().filter_map(Self::of).collect()
    }

    /// The part of the spec under `key`.
    pub fn part(&self, key: &str) -> Option<Part<'a>> {
        Part { value: self.spec, path: "spec".into() }.get(key)
    }

    pub fn version(&self, name: &str) -> Option<&Version<'a>> {
        self.versions.get(*self.version_positions.get(name)?)
    }

    pub fn served_versions(&self) -> impl Iterator<Item = &Version<'a>> {
        self.versions.iter().filter(|version| version.served)
    }

    pub fn storage_version(&self) -> Option<&Version<'a>> {
        self.versions.iter().find(|version| version.storage)
    }

    /// `status.storedVersions`. A CRD with no status is taken to list its storage version.
    pub fn stored_versions(&self) -> Vec<&'a str> {
        match texts(&self.document.value["status"]["storedVersions"]) {
            none if none.is_empty() => self.storage_version().map(|version| version.name).into_iter().collect(),
            listed => listed,
        }
    }

    pub fn is_namespaced(&self) -> bool {
        self.scope == "Namespaced"
    }

    /// Whether objects keep fields that the schema lacks, as they do by default in `v1beta1`.
    pub fn preserves_unknown_fields(&self) -> bool {
        preserves_unknown_fields(self.spec, self.is_legacy)
    }

    pub fn converts_by_webhook(&self) -> bool {
        self.spec["conversion"]["strategy"] == "Webhook"
    }

    /// The conversion webhook's `url` or `service`, and its `caBundle`.
    pub fn conversion_client(&self) -> Option<Part<'a>> {
        let conversion = self.part("conversion")?;
        if self.is_legacy {
            conversion.get("webhookClientConfig")
        } else {
            conversion.get("webhook")?.get("clientConfig")
        }
    }
}

impl<'a> Names<'a> {
    fn of(names: &'a Value) -> Self {
        let kind = text(&names["kind"]);
        let or = |key: &str, default: String| match text(&names[key]) {
            "" if !kind.is_empty() => default,
            written => written.to_owned(),
        };
        Self {
            plural: text(&names["plural"]),
            singular: or("singular", kind.to_lowercase()),
            kind,
            list_kind: or("listKind", format!("{kind}List")),
            short_names: texts(&names["shortNames"]),
            categories: texts(&names["categories"]),
        }
    }
}

impl<'a> Version<'a> {
    /// The schema, read on first use. One view serves one target.
    pub fn model(&self, target: Release) -> &Arc<Schema> {
        let written = self.schema.as_ref().map_or(&Value::Null, |schema| schema.value);
        self.model.get_or_init(|| Arc::new(Schema::read(written, target, self.keeps_all_unknown)))
    }

    /// Reads the schema now, if it is not read yet, sharing what it has in common with `other`'s.
    pub fn read_beside(&self, other: &Version<'_>, target: Release) {
        if let (Some(own), Some(twin), true) =
            (&self.schema, &other.schema, self.keeps_all_unknown == other.keeps_all_unknown)
        {
            let twin = Some((twin.value, other.model(target)));
            self.model.get_or_init(|| Arc::new(Schema::read_beside(own.value, target, self.keeps_all_unknown, twin)));
        }
    }

    pub fn has_same_schema_as(&self, other: &Version<'_>) -> bool {
        self.keeps_all_unknown == other.keeps_all_unknown
            && self.schema.as_ref().map(|schema| schema.value) == other.schema.as_ref().map(|schema| schema.value)
    }

    /// Where a walk of the schema starts.
    pub fn root(&self, target: Release) -> Option<Node<'_>> {
        self.schema.as_ref().map(|schema| Node::root(schema.value, self.model(target), &schema.path))
    }

    /// `status` or `scale`.
    pub fn subresource(&self, name: &str) -> Option<Part<'a>> {
        self.subresources.as_ref()?.get(name)
    }
}

fn preserves_unknown_fields(spec: &Value, is_legacy: bool) -> bool {
    spec["preserveUnknownFields"].as_bool().unwrap_or(is_legacy)
}

fn versions<'a>(spec: &Part<'a>, is_legacy: bool) -> Vec<Version<'a>> {
    let version = |entry: Part<'a>| {
        let part = |own: &str, shared: &str| entry.get(own).or_else(|| spec.get(shared).filter(|_| is_legacy));
        Version {
            name: text(&entry.value["name"]),
            served: entry.value["served"] == true,
            storage: entry.value["storage"] == true,
            deprecated: entry.value["deprecated"] == true,
            schema: part("schema", "validation").and_then(|schema| schema.get("openAPIV3Schema")),
            subresources: part("subresources", "subresources"),
            printer_columns: part("additionalPrinterColumns", "additionalPrinterColumns"),
            selectable_fields: part("selectableFields", "selectableFields"),
            path: entry.path,
            keeps_all_unknown: preserves_unknown_fields(spec.value, is_legacy),
            model: OnceLock::new(),
        }
    };
    let listed: Vec<Version<'a>> = spec.get("versions").iter().flat_map(Part::items).map(version).collect();
    match spec.get("version") {
        Some(only) if is_legacy && listed.is_empty() && !text(only.value).is_empty() => {
            vec![Version { name: text(only.value), served: true, storage: true, ..version(only) }]
        }
        _ => listed,
    }
}
