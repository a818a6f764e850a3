//! A conversion webhook that is not there.

use std::collections::HashSet;

use super::{Question, Service};
use crate::crd::Crd;
use crate::finding::{Finding, Rule, Severity};
use crate::manifest::Document;
use crate::rules::stored::Collection;
use crate::words::counted;

pub static RULES: &[&Rule] = &[&SERVICE_ABSENT];

pub static SERVICE_ABSENT: Rule = Rule::error(
    "versions/conversion-service-absent",
    "Stored objects would depend on a conversion webhook whose Service does not exist",
    "Lists, reads and deletes that need a conversion fail, and the deletion of the CRD or of a namespace stalls. It \
     is a warning where no object is stored or conversion fails already, and silent where the same List or Helm \
     release brings the Service.",
);

/// Whether any request can need an object in another version than it is stored in.
pub fn needs_conversion(crd: &Crd<'_>, stored_versions: &[&str]) -> bool {
    let mut in_use = crd.versions.iter().filter(|version| version.served || version.storage);
    in_use.any(|version| stored_versions.iter().any(|stored| *stored != version.name))
}

/// The namespace, which may be empty, and the name of each Service among some documents.
pub fn services(documents: &[Document]) -> HashSet<(&str, &str)> {
    let services = documents.iter().filter(|document| (document.api_version(), document.kind()) == ("v1", "Service"));
    services.map(|service| (service.namespace(), service.name())).collect()
}

/// `None` unless the update makes objects depend on a Service that is not `brought` with it.
pub fn question(old: &Crd<'_>, new: &Crd<'_>, brought: &HashSet<(&str, &str)>) -> Option<Question> {
    let stored = old.stored_versions();
    let service = Service::converting(new).filter(|_| needs_conversion(new, &stored))?;
    let is_brought = ["", &service.namespace].iter().any(|namespace| brought.contains(&(namespace, &service.name)));
    let is_old_fault = Service::converting(old).as_ref() == Some(&service) && needs_conversion(old, &stored);
    if is_old_fault || is_brought {
        return None;
    }
    let path = new.conversion_client()?.get("service")?.path.key("name");
    let place = new.document.place(Finding::new(&SERVICE_ABSENT, path, ""));
    Some(Question::new(Some(service.clone()), Collection::of(old), move |facts| {
        let finding =
            |message: String| Finding { message, ..place }.help("create the Service first, or correct its name");
        let absent = format!("the conversion webhook's Service {service} does not exist");
        Some(match (facts.service_exists?, facts.count) {
            (Ok(true), _) => return None,
            (Err(gap), _) => finding(format!("the Service {service} was not looked up: {}", gap.reason))
                .severity(Severity::Warning)
                .help(gap.help),
            (_, Some(Ok(stored))) if stored.count > 0 => {
                let message = format!("{absent}, so reads of {} would fail", counted(stored.count, "stored object"));
                Finding { affected: Some(stored), ..finding(message) }
            }
            (_, Some(Err(gap))) if !gap.is_conversion_down() => {
                finding(format!("{absent}, so reads of stored objects would fail; none were counted: {}", gap.reason))
                    .help(format!("create the Service first; or {}", gap.help))
            }
            _ => finding(format!("{absent}, so no object can be converted")).severity(Severity::Warning),
        })
    }))
}
