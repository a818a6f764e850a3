//! What is said of an update whose breaks only warn, because it gets a cluster out of trouble.

use crate::finding::{Finding, Recovery, Rule};

pub static RULES: &[&Rule] = &[&ROLLBACK, &REPAIR];

static ROLLBACK: Rule = Rule::warning(
    "upgrade/rollback",
    "A CRD returns to the spec that it had just before",
    "Undoing a release nearly always removes a field, and must not fail for that. Its breaks only warn, unless stored \
     objects are harmed. Where they cannot be listed, that holds for an hour, after which objects have had time to use \
     the field. The webhook knows a rollback only if it was running when the CRD last changed.",
);
static REPAIR: Rule = Rule::warning(
    "versions/conversion-repair",
    "An update changes nothing but a conversion that is failing",
    "While conversion fails, the stored objects cannot be read, so no update could be shown to be harmless. This one \
     is admitted, unless objects that could be read are harmed. Change schemas and versions in a later update.",
);

/// `spared` is a finding that would deny the update otherwise.
pub fn notice(recovery: Recovery, spared: &Finding) -> Finding {
    let notice = match recovery {
        Recovery::Rollback { .. } => {
            Finding::new(&ROLLBACK, "spec", "this returns to the spec before, so its breaks only warn")
                .help("check that no client still uses what it takes away")
        }
        Recovery::ConversionRepair => {
            Finding::new(&REPAIR, "spec.conversion", "conversion is failing, so its repair is admitted")
                .help("run `crdgate audit` once the objects can be read again")
        }
    };
    Finding { object: spared.object.clone(), ..notice }
}
