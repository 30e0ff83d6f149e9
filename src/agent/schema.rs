//! Report schemas in the strict form that every vendor takes.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

/// An object at the root, every field required, and no reference, default or bound.
pub fn strict<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value();
    tighten(&mut schema);
    schema
}

fn tighten(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else {
        return;
    };
    keywords.retain(|keyword, _| {
        matches!(
            keyword.as_str(),
            "type" | "description" | "properties" | "items" | "enum"
        )
    });
    if let Some(items) = keywords.get_mut("items") {
        tighten(items);
    }
    if let Some(Value::Object(fields)) = keywords.get_mut("properties") {
        for field in fields.values_mut() {
            tighten(field);
        }
        let names = json!(fields.keys().collect::<Vec<_>>());
        keywords.insert("required".into(), names);
        keywords.insert("additionalProperties".into(), json!(false));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::report::{AdversaryReport, VerifierReport};

    #[test]
    fn every_field_is_required_and_nothing_is_referred_to() {
        let schema = strict::<AdversaryReport>();
        let finding = &schema["properties"]["findings"]["items"];
        assert_eq!(
            finding["required"].as_array().unwrap().len(),
            finding["properties"].as_object().unwrap().len()
        );
        assert_eq!(
            (
                &finding["additionalProperties"],
                &finding["properties"]["title"]["type"]
            ),
            (&json!(false), &json!("string"))
        );
        assert!(!schema.to_string().contains('$'));
        assert_eq!(
            strict::<VerifierReport>()["properties"]["result"]["enum"][1],
            "refuted"
        );
    }
}
