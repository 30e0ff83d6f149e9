//! What a pass is asked to look at.

use std::collections::BTreeSet;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::base::{CommitId, Error, Globs, RepoPath, Result};
use crate::gate::Gate;
use crate::rules::{History, Start};

#[derive(Clone, Debug, Serialize, Deserialize, derive_more::Display)]
#[serde(try_from = "String", into = "String")]
pub enum Scope {
    /// What the gate still needs.
    #[display("unreviewed")]
    Needed,
    /// Every file of the commit.
    #[display("full")]
    Full,
    #[display("diff-from:{_0}")]
    DiffFrom(String),
    #[display("paths:{_0}")]
    Paths(String, Globs),
    /// These files of a commit that holds documents, and what to call them.
    #[display("{_0}")]
    Documents(String, BTreeSet<RepoPath>),
}

impl Scope {
    pub fn start(&self, gate: &Gate, head: CommitId) -> Result<Start> {
        let Self::DiffFrom(revision) = self else {
            return Ok(Start::plain(None, gate.history.empty_tree()));
        };
        let Some(&base) = gate
            .history
            .merge_bases(gate.repo().resolve(revision)?, head)?
            .first()
        else {
            let hint = if gate.repo().is_shallow() {
                "this clone is shallow; run `git fetch --unshallow`"
            } else {
                "name a commit that this one is built on"
            };
            return Err(Error::usage(format!(
                "`{revision}` and {head:.7} have no history in common"
            ))
            .hint(hint));
        };
        if base == head {
            let message = format!(
                "there is nothing to review: `{revision}` already holds every commit of {head:.7}"
            );
            return Err(Error::usage(message)
                .hint("commit your change first, or name an earlier commit, such as HEAD~1"));
        }
        Ok(Start::plain(Some(base), gate.history.tree(base)?))
    }

    pub fn includes(&self, path: &RepoPath) -> bool {
        match self {
            Self::Paths(_, globs) => globs.matches(path),
            Self::Documents(_, paths) => paths.contains(path),
            _ => true,
        }
    }

    /// Whether it leaves out part of its range, and so cannot vouch for it.
    pub fn is_partial(&self) -> bool {
        matches!(self, Self::Paths(..) | Self::Documents(..))
    }
}

#[derive(Debug, derive_more::Display)]
pub enum BadScope {
    #[display("a scope is `full`, `diff-from:REV` or `paths:GLOB`")]
    Unknown,
    Pattern(globset::Error),
}

impl std::error::Error for BadScope {}

impl FromStr for Scope {
    type Err = BadScope;

    fn from_str(text: &str) -> Result<Self, BadScope> {
        match text.split_once(':') {
            None if text == "full" => Ok(Self::Full),
            Some(("diff-from", revision)) if !revision.is_empty() => {
                Ok(Self::DiffFrom(revision.into()))
            }
            Some(("paths", list)) if !list.is_empty() => {
                // A comma inside braces belongs to its pattern.
                let mut depth = 0;
                let patterns = list.split(|c| {
                    depth += i32::from(c == '{') - i32::from(c == '}');
                    c == ',' && depth == 0
                });
                let globs = Globs::try_from(
                    patterns
                        .map(|pattern| pattern.trim().to_owned())
                        .collect::<Vec<_>>(),
                );
                Ok(Self::Paths(list.into(), globs.map_err(BadScope::Pattern)?))
            }
            _ => Err(BadScope::Unknown),
        }
    }
}

impl TryFrom<String> for Scope {
    type Error = BadScope;

    fn try_from(text: String) -> Result<Self, BadScope> {
        text.parse()
    }
}

impl From<Scope> for String {
    fn from(scope: Scope) -> Self {
        scope.to_string()
    }
}
