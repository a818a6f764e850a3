//! JSON Patch, within limits.

use crdgate_common::json::{items, text, weight};
use serde_json::Value;

const LONGEST_PATH: usize = 100;
/// A copy can double a value, and a move can nest it deeper.
const MOST_COPIED_WEIGHT: usize = 20_000;
const DEEPEST_VALUE: usize = 200;

/// Applies all of a JSON Patch, or none of it.
pub fn apply_operations(value: &mut Value, operations: &Value) -> bool {
    let mut patched = value.clone();
    let is_applied = operations.is_array() && apply_each(&mut patched, items(operations), |it, _| it.clone()).is_ok();
    if is_applied {
        *value = patched;
    }
    is_applied
}

/// `prepare` may change each operation just before it is applied to the value. The error is the position of the
/// operation that fails. Those before it have been applied.
pub(super) fn apply_each(
    value: &mut Value,
    operations: &[Value],
    prepare: fn(&Value, &Value) -> Value,
) -> Result<(), usize> {
    let mut copied = 0;
    for (index, operation) in operations.iter().enumerate() {
        let operation = prepare(operation, value);
        let steps = text(&operation["path"]).matches('/').count();
        let source = operation["from"].as_str().and_then(|from| value.pointer(from));
        copied += source.map_or(0, weight);
        if steps > LONGEST_PATH || copied > MOST_COPIED_WEIGHT || steps + source.map_or(0, depth) > DEEPEST_VALUE {
            return Err(index);
        }
        let operation: json_patch::PatchOperation = serde_json::from_value(operation).map_err(|_| index)?;
        json_patch::patch(value, &[operation]).map_err(|_| index)?;
    }
    Ok(())
}

fn depth(value: &Value) -> usize {
    let children = items(value).iter().chain(value.as_object().into_iter().flat_map(|fields| fields.values()));
    1 + children.map(depth).max().unwrap_or_default()
}
