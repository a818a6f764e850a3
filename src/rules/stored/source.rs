//! Where stored objects are listed, and why they sometimes cannot be.

use crate::crd::{Crd, Version};

/// The objects of a CRD at one version, in every namespace.
#[derive(Clone, Debug, PartialEq)]
pub struct Collection {
    pub group: String,
    pub version: String,
    pub plural: String,
    /// An empty list that never ends then points to the webhook.
    pub converts_by_webhook: bool,
}

impl Collection {
    /// `None` for a CRD that serves no version.
    pub fn of(crd: &Crd<'_>) -> Option<Self> {
        crd.main_version().map(|version| Self::at(crd, version))
    }

    pub fn at(crd: &Crd<'_>, version: &Version<'_>) -> Self {
        Self {
            group: crd.group.to_owned(),
            version: version.name.to_owned(),
            plural: crd.names.plural.to_owned(),
            converts_by_webhook: crd.converts_by_webhook(),
        }
    }

    pub fn crd_name(&self) -> String {
        format!("{}.{}", self.plural, self.group)
    }
}

/// Why something could not be looked at, and what to do about that.
#[derive(Clone, Debug, PartialEq)]
pub struct Gap {
    pub reason: String,
    pub help: String,
    pub cause: Option<Obstacle>,
}

/// The causes of a gap that rules tell apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    ConversionDown,
    /// Some object is stored in a version that its CRD lacks.
    VersionMissing,
    Deadline,
}

impl Gap {
    pub fn new(reason: impl Into<String>, help: impl Into<String>) -> Self {
        Self { reason: reason.into(), help: help.into(), cause: None }
    }

    pub fn because(self, cause: Obstacle) -> Self {
        Self { cause: Some(cause), ..self }
    }

    pub fn is_conversion_down(&self) -> bool {
        self.cause == Some(Obstacle::ConversionDown)
    }

    pub fn no_cluster() -> Self {
        Self::new("crdgate does not see the cluster", "run it with `--cluster`")
    }

    pub fn no_served_version() -> Self {
        Self::new("the CRD serves no version", "serve one again to see what is stored")
    }
}
