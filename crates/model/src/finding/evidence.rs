//! What is known about a finding beyond its rule. `Policy::severity` alone turns it into a severity.

#[derive(Clone, Copy, Debug, Default)]
pub struct Evidence {
    pub stored_objects: StoredObjects,
    /// The finding says that something was not checked, which `--strict` denies.
    pub is_unchecked: bool,
    /// The update returns the CRD to its previous spec.
    pub is_rollback: bool,
    /// Only the stored objects show it, so an override's key has to hold it.
    pub is_unforeseen: bool,
    /// The help also suits someone who installs the CRD and cannot change it.
    pub has_help_for_anyone: bool,
    /// A feature gate could make the object valid, so the Helm gate only warns.
    pub may_become_valid: bool,
    /// The API server would refuse the object in the way that it is known to be applied.
    pub is_refused_as_applied: bool,
    /// This review must not deny for it, whatever the policy says: it is not sure to happen, or is judged again later.
    pub is_advisory: bool,
    /// The revision of a Helm release whose label keeps it from denying.
    pub lifted_in_revision: Option<u64>,
    /// An exception in the policy covers it.
    pub is_excepted: bool,
    /// An annotation on the CRD admits the change.
    pub is_overridden: bool,
}

/// What a finding means for the objects that exist.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum StoredObjects {
    /// It holds whatever is stored.
    #[default]
    NotAtRisk,
    /// They were not all looked at.
    Unknown,
    Unharmed,
    /// They lose only values that a controller writes again.
    WrittenAgain,
    /// Some are harmed, or hold values that cannot be read and may be.
    Harmed,
}
