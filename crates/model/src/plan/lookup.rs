//! What judging a plan asks of a cluster, beyond the live form of the plan's own objects.

use serde_json::Value;

use crate::catalog::Resource;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lookup {
    Object(Address),
    /// The address has no name, and no namespace if all are meant.
    List(Address, Listed),
    /// Whether the requester may do it.
    Permission(Permission),
    /// The requester's `userInfo`.
    User,
    /// `object` is JSON.
    DryRun {
        address: Address,
        object: String,
        is_update: bool,
    },
}

/// How much of a list is wanted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Listed {
    Objects,
    Metadata,
    /// Only the objects whose JSON holds this text.
    Mentioning(String),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    pub group: String,
    pub version: String,
    pub plural: String,
    pub namespace: String,
    pub name: String,
}

/// One verb on one resource, as RBAC names them. An empty namespace or name stands for all.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Permission {
    pub verb: String,
    pub group: String,
    /// With its subresource, as in `pods/exec`. For a URL such as `/metrics`, it is that URL.
    pub resource: String,
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Debug)]
pub enum Answer {
    /// None for an object that does not exist.
    Objects(Vec<Value>),
    Allowed,
    /// With the API server's words, if it gives any.
    Refused(String),
    /// Holds the reason.
    Unread(String),
    /// crdgate does not ask this, as the answer holds Secrets.
    Withheld,
}

impl Address {
    pub fn new(resource: &Resource, namespace: &str, name: &str) -> Self {
        Self {
            group: resource.group.clone(),
            version: resource.version.clone(),
            plural: resource.plural.clone(),
            namespace: if resource.namespaced { namespace.to_owned() } else { String::new() },
            name: name.to_owned(),
        }
    }

    pub fn is_of_secrets(&self) -> bool {
        self.group.is_empty() && self.plural == "secrets"
    }
}

impl Permission {
    pub fn new(verb: &str, resource: &Resource, namespace: &str, name: &str) -> Self {
        let Address { group, plural, namespace, name, .. } = Address::new(resource, namespace, name);
        // The API server authorizes a request for one Namespace as if it were made inside that namespace.
        let namespace = if (&*group, &*plural) == ("", "namespaces") { name.clone() } else { namespace };
        Self { verb: verb.to_owned(), group, resource: plural, namespace, name }
    }

    /// What a cluster's administrator holds.
    pub fn everything() -> Self {
        Self { verb: "*".to_owned(), group: "*".to_owned(), resource: "*".to_owned(), ..Self::default() }
    }

    pub fn is_for_url(&self) -> bool {
        self.resource.starts_with('/')
    }

    /// As `kubectl auth can-i` takes it: `get deployments.apps`.
    pub fn describe(&self) -> String {
        let (resource, subresource) = self.resource.split_once('/').unwrap_or((&self.resource, ""));
        match (self.is_for_url() || self.group.is_empty(), subresource) {
            (true, _) => format!("{} {}", self.verb, self.resource),
            (false, "") => format!("{} {resource}.{}", self.verb, self.group),
            (false, _) => format!("{} {resource}.{}/{subresource}", self.verb, self.group),
        }
    }
}
