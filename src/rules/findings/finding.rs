//! Findings and gaps: what can stand between a commit and its sign-off.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::json::is_default;
use crate::base::{FindingId, ObjectId, RepoPath, display_as_json, squeeze};
use crate::rules::tokens::tokens;
use crate::rules::{Anchor, Origin};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Minor,
    Major,
    Critical,
}

impl Severity {
    /// A word that we do not know blocks.
    pub fn of_word(word: &str) -> Self {
        match word
            .trim_matches(|c: char| !c.is_alphanumeric())
            .to_lowercase()
            .as_str()
        {
            "critical" | "fatal" | "crit" | "blocker" => Self::Critical,
            "minor" | "low" | "nit" => Self::Minor,
            _ => Self::Major,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Open,
    Fixed,
    Refuted,
    Accepted,
    Dismissed,
}

display_as_json!(Severity, Status);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub id: FindingId,
    pub severity: Severity,
    /// The reviewer's own word for the severity.
    pub severity_word: String,
    pub title: String,
    pub path: Option<RepoPath>,
    pub line: Option<u32>,
    pub quote: String,
    /// Whether the quote really is in the code.
    pub quote_found: bool,
    pub scenario: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub class: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub repro: Option<String>,
    /// False for a defect that the change neither brings nor worsens.
    pub introduced: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub architectural: bool,
    /// It comes from a reviewer who only advises.
    #[serde(default, skip_serializing_if = "is_default")]
    pub advisory: bool,
    #[serde(flatten)]
    pub origin: Origin,
    /// Where it is a group of a check's hits: how many.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stands_for: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    pub anchor: Option<Anchor>,
    /// The file that it was raised on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub blob: Option<ObjectId>,
}

impl Finding {
    pub fn new(severity: Severity, title: &str, path: Option<RepoPath>, quote: &str) -> Self {
        let place = path.as_ref().map_or(&[][..], RepoPath::as_bytes);
        Self {
            id: FindingId::of(&[
                place,
                squeeze(quote).as_bytes(),
                squeeze(title).to_lowercase().as_bytes(),
            ]),
            severity,
            severity_word: severity.to_string(),
            title: title.to_owned(),
            path,
            line: None,
            quote: quote.to_owned(),
            quote_found: true,
            scenario: String::new(),
            class: String::new(),
            repro: None,
            introduced: true,
            architectural: false,
            advisory: false,
            origin: Origin::Reviewer,
            stands_for: 0,
            anchor: None,
            blob: None,
        }
    }

    /// Whether it stops a push while it is open.
    pub fn blocks(&self) -> bool {
        self.severity >= Severity::Major && self.introduced && !self.advisory
    }

    /// Whether it belongs to a commit, and not to a tree.
    pub fn is_a_secret(&self) -> bool {
        matches!(self.origin, Origin::Secret(_))
    }

    /// Where dismissals of like findings are looked for: the path and the quote. Without a quote, this finding alone.
    /// Checks are kept apart, so that dismissing a model's remark on a line waves no secret through.
    pub fn spot(&self) -> FindingId {
        let check = self.origin.check().unwrap_or_default();
        match (&self.path, squeeze(&self.quote)) {
            (Some(path), quote) if !quote.is_empty() => {
                FindingId::of(&[b"spot", path.as_bytes(), quote.as_bytes(), check.as_bytes()])
            }
            _ => self.id,
        }
    }

    /// Whether two reports describe one defect in different words.
    pub fn resembles(&self, other: &Self) -> bool {
        let quote = tokens(&self.quote);
        let same_spot = self.path.is_some()
            && self.path == other.path
            && !quote.is_empty()
            && quote == tokens(&other.quote);
        let anchored = |finding: &Self| {
            finding
                .anchor
                .as_ref()
                .map(|own| (own.path.clone(), own.line, finding.line))
        };
        let same_line = self.anchor.is_some() && anchored(self) == anchored(other);
        self.id == other.id
            || (self.origin == Origin::Reviewer
                && other.origin == Origin::Reviewer
                && (same_line || (same_spot && !self.is_apart_from(other)))
                && self.is_described_like(other))
    }

    /// Whether the two have one class, or like titles.
    pub fn is_described_like(&self, other: &Self) -> bool {
        (!self.class.is_empty() && self.class.eq_ignore_ascii_case(&other.class))
            || self.is_titled_like(other)
    }

    pub fn is_titled_like(&self, other: &Self) -> bool {
        let titles = [self, other].map(|finding| finding.title.to_lowercase());
        let [own, theirs] = titles
            .each_ref()
            .map(|title| title.split_whitespace().collect::<Vec<_>>());
        similar::TextDiff::from_slices(&own, &theirs).ratio() >= 0.5
    }

    /// Whether the two are known to be on different lines, though they may quote the same text.
    pub fn is_apart_from(&self, other: &Self) -> bool {
        self.anchor
            .as_ref()
            .zip(other.anchor.as_ref())
            .is_some_and(|(own, theirs)| own.is_apart_from(theirs))
    }

    /// `path:line`, as editors follow it.
    pub fn place(&self) -> impl fmt::Display {
        fmt::from_fn(move |f| match (&self.path, self.line) {
            (Some(path), Some(line)) => write!(f, "{path}:{line}"),
            (Some(path), None) => write!(f, "{path}"),
            (None, _) => f.write_str("the whole change"),
        })
    }
}

/// A part of the change that we could not show to a reviewer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Gap {
    pub id: FindingId,
    pub text: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: Option<RepoPath>,
    /// The content that was not shown.
    #[serde(default, skip_serializing_if = "is_default")]
    pub blob: Option<ObjectId>,
}

impl Gap {
    /// `content` names what was not shown, so that accepting the gap accepts that content and no other.
    pub fn new(text: String, path: Option<RepoPath>, content: &[u8]) -> Self {
        Self {
            id: FindingId::of(&[b"gap", text.as_bytes(), content]),
            text,
            path,
            blob: None,
        }
    }

    pub fn in_file(path: RepoPath, blob: ObjectId, why: &str) -> Self {
        Self {
            blob: Some(blob),
            ..Self::new(format!("{path} {why}"), Some(path), blob.as_bytes())
        }
    }
}
