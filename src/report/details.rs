//! What a finding says beyond its message.

use super::Item;
use crate::words::shortened;

const LONGEST_WITNESS: usize = 600;

impl Item<'_> {
    /// Each detail with its label. None is escaped yet.
    pub fn details(&self) -> Vec<(&'static str, String)> {
        let object = self.finding.object.as_ref().map(|object| match self.scope() {
            Some(scope) => ("object", format!("{object}, {scope}")),
            None => ("object", object.to_string()),
        });
        let harms = self.affected_names().map(|names| ("harms", names));
        let help = self.finding.help.clone().map(|help| ("help", help));
        object.into_iter().chain(self.witnesses()).chain(harms).chain(help).collect()
    }

    pub fn witnesses(&self) -> impl Iterator<Item = (&'static str, String)> {
        let both = [("witness", &self.finding.witness), ("updated to", &self.finding.witness_update)];
        both.into_iter().filter_map(|(label, witness)| {
            Some((label, shortened(&witness.as_ref()?.to_string(), LONGEST_WITNESS).into_owned()))
        })
    }

    /// The message, then each detail after its label.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        [self.message()].into_iter().chain(self.details().into_iter().map(|(label, text)| format!("{label}: {text}")))
    }
}
