//! Which failures belong together.

use std::collections::HashMap;

use super::Failure;
use crate::base::clip_line;

/// The first of the names that says anything.
pub fn named(names: &[&str]) -> String {
    let name = names
        .iter()
        .find(|name| !matches!(name.trim(), "" | "undefined" | "null"));
    clip_line(name.unwrap_or(&"unnamed"), 200)
}

/// Failures of different classes that raise the very same exception become one class.
pub fn join_by_cause(failures: &mut [Failure]) {
    let causes: Vec<Option<String>> = failures
        .iter()
        .map(|failure| cause(&failure.message))
        .collect();
    let mut seen: HashMap<&str, (String, bool)> = HashMap::new();
    for (failure, cause) in failures.iter().zip(&causes) {
        let Some(cause) = cause else { continue };
        let (first, shared) = seen
            .entry(cause)
            .or_insert_with(|| (failure.class.clone(), false));
        *shared |= *first != failure.class;
    }
    for (failure, cause) in failures.iter_mut().zip(&causes) {
        if let Some(cause) = cause
            .as_deref()
            .filter(|cause| seen.get(cause).is_some_and(|(_, shared)| *shared))
        {
            failure.class = named(&[cause]);
        }
    }
}

/// A failed assertion is a symptom: two that read alike need have nothing in common.
fn cause(message: &str) -> Option<String> {
    let (kind, detail) = message.lines().next()?.split_once(": ")?;
    let kind = kind.trim().rsplit(['.', '\\']).next()?;
    let stem = kind
        .strip_suffix("Error")
        .or(kind.strip_suffix("Exception"))?;
    let is_symptom = ["Assert", "Expect", "Comparison", "Timeout"]
        .iter()
        .any(|word| stem.contains(word));
    (!stem.is_empty() && !stem.contains(' ') && !is_symptom)
        .then(|| format!("{kind} {}", detail.trim()))
}
