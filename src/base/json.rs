//! JSON as models write it.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// A detail of the wrong type must not cost us the finding that it belongs to.
pub fn any_text<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    Ok(text_of(Value::deserialize(input)?))
}

pub fn text_of(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string(),
    }
}
