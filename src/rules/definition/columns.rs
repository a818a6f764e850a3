//! Printer columns.

use super::{Subject, chosen};
use crate::finding::words::{quoted, shortened};
use crate::finding::{Finding, Rule};
use crate::json::{Part, text};

pub static RULES: &[&Rule] = &[&PRINTER_COLUMN];

static PRINTER_COLUMN: Rule = Rule::error(
    "definition/printer-column",
    "A printer column lacks a name, a valid type or a path",
    "Each entry of `additionalPrinterColumns` needs a `name`, a `type` (integer, number, string, boolean or date) and \
     a `jsonPath` that starts with a dot. `format`, if set, is one that OpenAPI defines.",
);

const TYPES: [&str; 5] = ["string", "integer", "number", "boolean", "date"];
const FORMATS: [&str; 8] = ["int32", "int64", "float", "double", "byte", "date", "date-time", "password"];

pub fn check(subject: Subject<'_>, column: &Part<'_>) -> Vec<Finding> {
    let value = |key: &str| text(&column.value[key]);
    let finding = |key: &str, message: String| Finding::new(&PRINTER_COLUMN, column.path.key(key), message);
    let mut found = Vec::new();
    if value("name").is_empty() {
        found.push(
            finding("name", "this column has no name".to_owned()).help("add a `name`, which becomes its heading"),
        );
    }
    found.extend(chosen(&PRINTER_COLUMN, column.path.key("type"), "the type of a column", value("type"), &TYPES));
    if !value("format").is_empty() {
        found.extend(chosen(
            &PRINTER_COLUMN,
            column.path.key("format"),
            "the format of a column",
            value("format"),
            &FORMATS,
        ));
    }
    let key = if subject.crd.is_legacy { "JSONPath" } else { "jsonPath" };
    match value(key) {
        "" => found.push(
            finding(key, "this column has no path".to_owned()).help(format!("add one, such as `{key}: .status.phase`")),
        ),
        path if !path.starts_with('.') => {
            let bare = path.trim_start_matches(['{', '$', '.']).trim_end_matches('}');
            found.push(
                finding(key, format!("the path {} does not start with a dot", quoted(path)))
                    .help(format!("write `.{}`", shortened(bare, 80))),
            );
        }
        _ => {}
    }
    found
}
