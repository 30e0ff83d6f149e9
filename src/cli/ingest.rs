//! `ingest`: a file of failures, as the catalogue that `fix --from` works through.

use std::collections::HashSet;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::Done;
use crate::checks::mask;
use crate::fix::catalogue;
use crate::model::error::{Context, Result};

#[derive(clap::Args)]
pub struct Args {
    /// A JUnit report, a list of test ids, or a failures.jsonl
    file: PathBuf,
}

/// A catalogue can be large, so only the form that will be printed is built.
pub fn run(args: &Args, as_document: bool) -> Result<Done> {
    let failures = catalogue::read(&args.file)?;
    let classes = failures.iter().map(|failure| &failure.class).collect::<HashSet<_>>().len();
    let (mut text, mut values) = (String::new(), Vec::new());
    for failure in failures {
        let mut value = serde_json::to_value(failure).cannot("write a failure as JSON")?;
        for field in value.as_object_mut().into_iter().flat_map(|fields| fields.values_mut()) {
            *field = mask(field.as_str().unwrap_or_default()).into();
        }
        if as_document {
            values.push(value);
        } else {
            text += &format!("{value}\n");
        }
    }
    let mut json = json!({"classes": classes});
    json["failures"] = Value::Array(values);
    Ok(Done { exit: 0, json, text })
}
