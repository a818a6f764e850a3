//! A finding about an update that stored objects can confirm or clear.

use crate::compat::Field;
use crate::finding::Finding;

pub struct Risk {
    pub finding: Finding,
    pub at_risk: AtRisk,
    /// False where the finding only follows from others, or is a remark, and so is no part of an override's key.
    pub identifies_change: bool,
}

pub enum AtRisk {
    /// It stands, whatever is stored.
    Clients,
    /// Objects that lose this field, or become invalid at it, in the finding's version.
    Field(Field),
    /// Objects that are stored in this version with a value in one of these fields.
    StoredValues {
        version: String,
        fields: Vec<Field>,
    },
    /// Objects that are applied through this version, or harmed by the move to those that are left.
    UnservedVersion(String),
    /// Those too, and objects that are stored in this version or whose managedFields name it.
    RemovedVersion(String),
    EveryObject,
}

impl Risk {
    pub fn new(finding: Finding, at_risk: AtRisk) -> Self {
        Self { finding, at_risk, identifies_change: true }
    }

    pub fn to_clients(finding: Finding) -> Self {
        Self::new(finding, AtRisk::Clients)
    }

    pub fn outside_override_key(self) -> Self {
        Self { identifies_change: false, ..self }
    }
}

impl AtRisk {
    pub(super) fn fields(&self) -> &[Field] {
        match self {
            Self::Field(field) => std::slice::from_ref(field),
            Self::StoredValues { fields, .. } => fields,
            _ => &[],
        }
    }
}
