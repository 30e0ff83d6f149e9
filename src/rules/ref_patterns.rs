//! Patterns for refs, each matched against a whole name.

use std::sync::OnceLock;

use globset::{Glob, GlobBuilder, GlobSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// `develop` and `refs/heads/develop` mean the same branch, and neither means `alice/develop`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, derive_more::Into)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
#[schemars(with = "Vec<String>")]
pub struct RefPatterns {
    patterns: Vec<String>,
    #[into(skip)]
    set: OnceLock<GlobSet>,
}

/// A name that does not start with `refs/` is a branch's.
pub fn full_name(name: &str) -> String {
    if name.starts_with("refs/") {
        name.to_owned()
    } else {
        format!("refs/heads/{name}")
    }
}

impl RefPatterns {
    /// For patterns that are part of the program.
    pub fn builtin(patterns: &[&str]) -> Self {
        Self {
            patterns: patterns.iter().map(ToString::to_string).collect(),
            set: OnceLock::new(),
        }
    }

    /// `name` is a full one.
    pub fn matches(&self, name: &str) -> bool {
        let globs = self
            .patterns
            .iter()
            .filter_map(|pattern| compile(pattern).ok());
        self.set
            .get_or_init(|| GlobSet::new(globs).unwrap_or_default())
            .is_match(name)
    }
}

fn compile(pattern: &str) -> Result<Glob, globset::Error> {
    GlobBuilder::new(&full_name(pattern))
        .literal_separator(true)
        .build()
}

impl TryFrom<Vec<String>> for RefPatterns {
    type Error = globset::Error;

    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        for pattern in &patterns {
            compile(pattern)?;
        }
        Ok(Self {
            patterns,
            set: OnceLock::new(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_names_in_either_spelling() {
        let patterns = RefPatterns::builtin(&["develop", "release/**", "refs/heads/next"]);
        for branch in ["develop", "release/1", "release/1/2", "next"] {
            assert!(patterns.matches(&full_name(branch)), "{branch}");
        }
        for name in [
            "alice/develop",
            "develop/x",
            "developer",
            "x/release/1",
            "refs/tags/develop",
        ] {
            assert!(!patterns.matches(&full_name(name)), "{name}");
        }
    }
}
