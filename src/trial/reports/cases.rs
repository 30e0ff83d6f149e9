//! `failures.jsonl`: the inputs on which a target and its oracle disagree.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::source::Source;
use super::{Failure, Malformed, classes, each_line};
use crate::base::{clip, clip_line};
use crate::rules::compare::Disagreement;

pub fn failures(source: &mut Source<'_>) -> Result<Vec<Failure>, Malformed> {
    let mut failures = Vec::new();
    let mut ids = HashSet::new();
    each_line(source, |line| {
        let line = line.trim();
        let failure = failure(line)?;
        if !ids.insert(failure.id.clone()) && failure.case.is_some() {
            return Err(Malformed::RepeatedId(clip_line(&failure.id, 80)));
        }
        failures.push(failure);
        Ok(())
    })?;
    Ok(failures)
}

fn failure(line: &str) -> Result<Failure, Malformed> {
    let object: Map<String, Value> = serde_json::from_str(line).map_err(Malformed::Json)?;
    let field = |name: &str| match object
        .iter()
        .find(|(key, _)| key.trim().eq_ignore_ascii_case(name))?
        .1
    {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    };
    let or_empty = |name| field(name).unwrap_or_default();
    let id = field("id")
        .map(|id| id.trim().to_owned())
        .filter(|id| !id.is_empty())
        .ok_or(Malformed::Lacks("id"))?;
    let class = classes::named(&[&or_empty("class"), &or_empty("kind"), &id]);
    // What `ingest` prints for a test has a message and no text, and is read back as a test.
    if let (None, Some(message)) = (field("text"), field("message")) {
        return Ok(Failure {
            id,
            class,
            message,
            case: None,
        });
    }
    let text = field("text").ok_or(Malformed::Lacks("text"))?;
    let case = Disagreement {
        text,
        kind: or_empty("kind"),
        target: or_empty("target"),
        oracle: or_empty("oracle"),
    };
    let message = format!(
        "the target says {:?}, and the oracle {:?}",
        clip(&case.target, 200),
        clip(&case.oracle, 200)
    );
    Ok(Failure {
        id,
        class,
        message,
        case: Some(case),
    })
}
