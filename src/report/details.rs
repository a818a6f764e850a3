//! What a finding says beyond its message, for the formats that show no source line.

use super::Item;
use crate::finding::words::shortened;

const LONGEST_WITNESS: usize = 600;

impl Item<'_> {
    /// Each detail with its label. None is escaped yet.
    pub fn details(&self) -> Vec<(&'static str, String)> {
        let finding = self.finding;
        let json = |value: &serde_json::Value| shortened(&value.to_string(), LONGEST_WITNESS).into_owned();
        let object = finding.object.as_ref().map(|object| match self.scope() {
            Some(scope) => format!("{object}, {scope}"),
            None => object.clone(),
        });
        let details = [
            ("object", object),
            ("witness", finding.witness.as_ref().map(json)),
            ("updated to", finding.witness_update.as_ref().map(json)),
            ("harms", self.affected_names()),
            ("help", finding.help.clone()),
        ];
        details.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
    }

    /// The message, then each detail after its label.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        [self.message()].into_iter().chain(self.details().into_iter().map(|(label, text)| format!("{label}: {text}")))
    }
}
