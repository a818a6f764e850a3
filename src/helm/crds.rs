//! What Helm does to the CRDs of a release: which it changes, to what, and which it deletes.

use std::collections::BTreeSet;

use serde_json::Value;

use super::release::{Action, Release};
use crate::catalog::Catalog;
use crate::catalog::observed::Observed;
use crate::crd::Crd;
use crate::engine::{Evaluation, lacks_crd};
use crate::finding::Finding;
use crate::json::text;
use crate::manifest::Document;
use crate::path::Path;
use crate::policy::{Policy, User};
use crate::rules::bundle::release::NOT_KEPT;
use crate::words::counted;
use crate::write::apply::{Applier, Method, is_helm, is_hook, managed_fields};

pub(super) const RELEASE_NAME: &str = "meta.helm.sh/release-name";
pub(super) const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";
const RESOURCE_POLICY: &str = "helm.sh/resource-policy";
const CA_BUNDLE: &str = "spec.conversion.webhook.clientConfig.caBundle";

impl Release {
    /// The installed CRDs that are marked as this release's and that it lacks.
    pub(super) fn dropped_crds(&self, catalog: &Catalog) -> BTreeSet<String> {
        let is_gone = lacks_crd(&self.manifests);
        let is_own = |observed: &Observed| {
            let has = |key: &str, value: &str| observed.annotations.get(key).is_some_and(|found| found == value);
            has(RELEASE_NAME, &self.name) && has(RELEASE_NAMESPACE, &self.namespace)
        };
        let own = catalog
            .crds
            .iter()
            .filter(|crd| self.action != Action::Install && crd.observed.as_ref().is_some_and(is_own));
        own.filter(|crd| is_gone(&crd.name)).map(|crd| crd.name.clone()).collect()
    }

    /// Helm deletes only what the revision that it starts from holds, and leaves what a failed one created. That
    /// revision is in a Secret, so it is known only where there can be no other.
    pub(super) fn deletion(&self, crd: &Crd<'_>, policy: &Policy, user: Option<User<'_>>) -> Evaluation {
        match (self.action, self.revision) {
            _ if is_kept(&crd.document.value) => Evaluation::default(),
            (Action::Upgrade, ..=2) | (Action::Rollback, ..=3) => Evaluation::of_deletion(crd, "", policy, user),
            _ => {
                let mut evaluation = Evaluation::of_deletion(
                    crd,
                    "this release no longer has the CRD, so Helm deletes it, unless only a failed revision had it; ",
                    policy,
                    user,
                );
                evaluation.make_advisory();
                evaluation
            }
        }
    }

    /// Client-side, Helm sends only what differs from its last revision, which others may have written over since.
    pub(super) fn is_sure_to_write_versions(&self, live: &Value) -> bool {
        let managers = managed_fields(live);
        let has_versions = |entry: &Value| entry["fieldsV1"].pointer("/f:spec/f:versions").is_some();
        self.method == Method::ServerSide
            || managers.is_empty()
            || managers.iter().any(|entry| is_helm(text(&entry["manager"])) && has_versions(entry))
    }
}

fn is_kept(object: &Value) -> bool {
    object["metadata"]["annotations"][RESOURCE_POLICY] == "keep"
}

/// Of a CRD's spec, only the conversion is commonly shared with others: an operator or an injector of CA bundles.
pub(super) fn merge_conversion(rendered: &mut Document, live: &Value, applier: Applier) {
    let is_placeholder = Crd::of(rendered).is_some_and(|crd| crd.invalid_ca_bundle().is_some());
    if let Some(mut merged) = applier.merge(&rendered.value, live) {
        let conversion = Path::from("spec.conversion").remove_from(&mut merged);
        conversion.into_iter().for_each(|conversion| put(&mut rendered.value, "spec.conversion", conversion));
    }
    let bundle = Path::from(CA_BUNDLE);
    if let Some(injected) = bundle.find(live).filter(|_| is_placeholder || bundle.find(&rendered.value).is_none()) {
        put(&mut rendered.value, CA_BUNDLE, injected.clone());
    }
}

/// Does nothing where the parent is absent.
pub(super) fn put(object: &mut Value, path: &'static str, value: Value) {
    let path = Path::from(path);
    if let Some((Value::Object(parent), key)) = path.parent().find_mut(object).zip(path.last_key()) {
        parent.insert(key.to_owned(), value);
    }
}

/// One finding for all, since a chart tends to treat its CRDs alike.
pub(super) fn not_kept(crds: &[Crd<'_>]) -> Option<Finding> {
    let mut unkept = crds.iter().filter(|crd| !is_kept(&crd.document.value) && !is_hook(&crd.document.value));
    let first = unkept.next()?;
    let others = match unkept.count() {
        0 => String::new(),
        count => format!(" and {}", counted(count, "other")),
    };
    let message = format!("`helm uninstall` would delete this CRD{others}, together with every custom object");
    let finding = Finding::new(&NOT_KEPT, "metadata.annotations", message);
    Some(first.document.place(finding.help(format!("annotate it `{RESOURCE_POLICY}: keep` in the chart"))))
}
