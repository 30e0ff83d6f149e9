//! Who raised a finding. That decides what can close it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::CommitId;
use crate::base::json::is_default;

const ANALYSER: &str = "analyser:";
const SECRET: &str = "secret";
const BROKEN_TESTS: &str = "tests";
const HOLLOW_TESTS: &str = "hollow-test";

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Fields", into = "Fields")]
#[schemars(with = "Fields")]
pub enum Origin {
    Reviewer,
    /// A built-in check, by its name.
    Check(String),
    /// `NAME:RULE`.
    Analyser(String),
    /// The secret check, in this commit.
    Secret(CommitId),
    /// The project's tests, by their ids.
    BrokenTests(Vec<String>),
    HollowTests(Vec<String>),
}

impl Origin {
    /// `None` for a reviewer.
    pub fn check(&self) -> Option<String> {
        match self {
            Self::Reviewer => None,
            Self::Check(name) => Some(name.clone()),
            Self::Analyser(rule) => Some(format!("{ANALYSER}{rule}")),
            Self::Secret(_) => Some(SECRET.into()),
            Self::BrokenTests(_) => Some(BROKEN_TESTS.into()),
            Self::HollowTests(_) => Some(HOLLOW_TESTS.into()),
        }
    }

    pub fn is_broken_tests(&self) -> bool {
        matches!(self, Self::BrokenTests(_))
    }

    pub fn tests(&self) -> &[String] {
        match self {
            Self::BrokenTests(tests) | Self::HollowTests(tests) => tests,
            _ => &[],
        }
    }
}

/// An origin as records and JSON have it.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Fields {
    /// The built-in check that raised it.
    #[serde(default, skip_serializing_if = "is_default")]
    check: Option<String>,
    /// Where the test suite raised it: the tests that it is about.
    #[serde(default, skip_serializing_if = "is_default")]
    tests: Vec<String>,
    /// For a secret: the commit that holds it.
    #[serde(default, skip_serializing_if = "is_default")]
    in_commit: Option<CommitId>,
}

impl From<Fields> for Origin {
    fn from(
        Fields {
            check,
            tests,
            in_commit,
        }: Fields,
    ) -> Self {
        match (in_commit, check.as_deref()) {
            (Some(commit), _) => Self::Secret(commit),
            (_, None) => Self::Reviewer,
            (_, Some(BROKEN_TESTS)) => Self::BrokenTests(tests),
            (_, Some(HOLLOW_TESTS)) => Self::HollowTests(tests),
            (_, Some(name)) => match name.strip_prefix(ANALYSER) {
                Some(rule) => Self::Analyser(rule.into()),
                None => Self::Check(name.into()),
            },
        }
    }
}

impl From<Origin> for Fields {
    fn from(origin: Origin) -> Self {
        let in_commit = if let Origin::Secret(commit) = origin {
            Some(commit)
        } else {
            None
        };
        Self {
            check: origin.check(),
            tests: origin.tests().to_vec(),
            in_commit,
        }
    }
}
