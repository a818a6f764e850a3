//! A conversion webhook that is not there.

use std::collections::HashSet;

use crate::crd::Crd;
use crate::finding::{Finding, Rule, Severity};
use crate::manifest::Document;
use crate::rules::stored::{Collection, Need, Scan, ScanCheck, Seen, Service};
use crate::words::counted;

pub static RULES: &[&Rule] = &[&SERVICE_ABSENT, &CONVERSION_DOWN];

static SERVICE_ABSENT: Rule = Rule::error(
    "versions/conversion-service-absent",
    "Stored objects would depend on a conversion webhook whose Service does not exist",
    "Lists, reads and deletes that need a conversion fail, and the deletion of the CRD or of a namespace stalls. This \
     is only a warning if no object is stored or conversion already fails. Nothing is reported if the same manifests \
     or Helm release include the Service.",
);
static CONVERSION_DOWN: Rule = Rule::error(
    "versions/conversion-down",
    "An installed CRD's conversion webhook does not work",
    "Requests that need a conversion fail, and garbage collection and the deletion of namespaces stall. This is only \
     a warning if the Service is missing but no list fails yet. `crdgate audit` reports this.",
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
pub fn scan(old: &Crd<'_>, new: &Crd<'_>, brought: &HashSet<(&str, &str)>) -> Option<Scan> {
    let stored = old.stored_versions();
    let service = Service::converting(new).filter(|_| needs_conversion(new, &stored))?;
    let is_brought = ["", &service.namespace].iter().any(|namespace| brought.contains(&(namespace, &service.name)));
    let is_old_fault = Service::converting(old).as_ref() == Some(&service) && needs_conversion(old, &stored);
    if is_old_fault || is_brought {
        return None;
    }
    let path = new.conversion_client()?.get("service")?.path.key("name");
    let place = new.document.place(Finding::new(&SERVICE_ABSENT, path, ""));
    let mut scan = Scan::new(old, Collection::of(old), Need::Count, Dependence { service: service.clone(), place });
    scan.service = Some(service);
    Some(scan)
}

struct Dependence {
    service: Service,
    place: Finding,
}

impl ScanCheck for Dependence {
    fn findings(self: Box<Self>, seen: &Seen) -> Vec<Finding> {
        let Self { service, place } = *self;
        let finding =
            |message: String| Finding { message, ..place }.help("create the Service first, or correct its name");
        let absent = format!("the conversion webhook's Service {service} does not exist");
        vec![match (&seen.service_exists, seen.gap()) {
            (None | Some(Ok(true)), _) => return Vec::new(),
            (Some(Err(gap)), _) => finding(format!("the Service {service} could not be looked up: {}", gap.reason))
                .severity(Severity::Warning)
                .help(&gap.help)
                .unchecked(),
            _ if seen.objects.count > 0 => {
                let message =
                    format!("{absent}, so reads of {} would fail", counted(seen.objects.count, "stored object"));
                seen.harming(finding(message), &seen.objects)
            }
            (_, Some(gap)) if !gap.is_conversion_down() => finding(format!(
                "{absent}, so reads of stored objects would fail; they could not be counted: {}",
                gap.reason
            ))
            .help(format!("create the Service first; or {}", gap.help)),
            _ => finding(format!("{absent}, so no object can be converted")).severity(Severity::Warning),
        }]
    }
}

/// What an audit says of an installed CRD's webhook, whose Service may be `absent`.
pub fn conversion_down(place: &Finding, absent: Option<&Service>, lists_fail: bool) -> Option<Finding> {
    let cause = absent.map_or("does not answer".to_owned(), |service| {
        format!("points at the Service {service}, which does not exist")
    });
    let down = |message| {
        place.clone().raised_as(&CONVERSION_DOWN, message).help("bring the webhook back, or correct `spec.conversion`")
    };
    match lists_fail {
        true => Some(down(format!("the conversion webhook {cause}, so the objects cannot be listed"))),
        false => absent.map(|_| down(format!("the conversion webhook {cause}")).severity(Severity::Warning)),
    }
}
