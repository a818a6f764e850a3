//! What is said of an update whose breaks only warn, because it gets a cluster out of trouble.

use crate::finding::{Finding, Recovery, Rule};

pub static RULES: &[&Rule] = &[&ROLLBACK, &REPAIR];

static ROLLBACK: Rule = Rule::warning(
    "upgrade/rollback",
    "A CRD is rolled back to its previous spec",
    "A rollback nearly always removes a field, and should not be denied for that. So its breaking changes are only \
     warnings, unless they harm stored objects. If the objects cannot be listed, this applies only for an hour after \
     the last change, because after that objects may be using the field. The webhook recognizes a rollback only if it \
     was running when the CRD last changed.",
);
static REPAIR: Rule = Rule::warning(
    "versions/conversion-repair",
    "An update changes only the settings of a conversion webhook that is failing",
    "While conversion fails, the stored objects cannot be read, so crdgate cannot show that any update is harmless. \
     It allows this one, so that the conversion can be repaired, unless objects that it could read are harmed. Change \
     schemas and versions in a later update.",
);

/// `spared` is a finding that would deny the update otherwise.
pub fn notice(recovery: Recovery, spared: &Finding) -> Finding {
    let notice = match recovery {
        Recovery::Rollback { .. } => Finding::new(
            &ROLLBACK,
            "spec",
            "this update rolls back to the previous spec, so its breaking changes are only warnings",
        )
        .help("check that no client still uses what the rollback removes"),
        Recovery::ConversionRepair => Finding::new(
            &REPAIR,
            "spec.conversion",
            "the conversion webhook is failing and this update changes only its settings, so the update is allowed",
        )
        .help("run `crdgate audit` once the objects can be read again"),
    };
    Finding { object: spared.object.clone(), ..notice }
}
