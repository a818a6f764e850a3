//! Filling in defaults, and dropping the nulls that a schema does not allow.

use serde_json::Value;

use super::Schema;
use crate::json::weight;

/// Defaults of lists whose items have defaults multiply. No object that etcd can hold has more than this.
const MOST_DEFAULTED_VALUES: usize = 2_000_000;

impl Schema {
    pub fn apply_defaults(&self, value: &mut Value) {
        self.fill(value, &mut { MOST_DEFAULTED_VALUES });
    }

    fn fill(&self, value: &mut Value, allowance: &mut usize) {
        if value.is_null()
            && !self.is_nullable
            && let Some(default) = self.paid_default(allowance)
        {
            *value = default;
        }
        match value {
            Value::Object(fields) => {
                for (name, property) in self.properties.iter().filter(|(_, property)| property.default.is_some()) {
                    if !fields.contains_key(name) {
                        fields.extend(property.paid_default(allowance).map(|default| (name.clone(), default)));
                    }
                }
                fields.retain(|key, field| {
                    let Some(child) = self.child(key) else { return true };
                    child.fill(field, allowance);
                    child.is_nullable || !field.is_null()
                });
            }
            Value::Array(items) => {
                if let Some(schema) = &self.items {
                    items.iter_mut().for_each(|item| schema.fill(item, allowance));
                }
            }
            _ => {}
        }
    }

    fn paid_default(&self, allowance: &mut usize) -> Option<Value> {
        let default = self.default.as_ref().filter(|_| *allowance > 0)?;
        *allowance = allowance.saturating_sub(weight(default));
        Some(default.clone())
    }
}
