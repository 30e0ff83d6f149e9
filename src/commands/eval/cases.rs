//! Picking cases from a history: small bug fixes to reverse, and as many small changes that are taken to be sound.

use itertools::Itertools;
use std::collections::HashSet;
use std::ops::Range;

use schemars::JsonSchema;
use serde::Serialize;

use crate::base::{
    CommitId, Error, RepoPath, Result, TreeId, clip_line, decode, digest, display_as_json,
    interrupt, squeeze,
};
use crate::git::{Edit, Logged, Repo};
use crate::rules::{Finding, Mode, Policy};
use crate::{checks, git};

pub const SEARCHED: usize = 5000;
const MOST_FILES: usize = 3;
const MOST_LINES: usize = 40;
/// How many lines from a reversed one a finding may point.
const NEAR: u32 = 5;

pub const CODE: &str = "bash c cc cjs clj cpp cs cxx dart erl ex go h hpp hs java jl js jsx kt lua m mjs ml php pl pm py r \
    rb rs scala sh sol sql svelte swift ts tsx vue zig";
const FIX_WORDS: &str =
    "fix fixes fixed bugfix hotfix bug crash segfault panic regression leak overflow deadlock";
/// A subject with one of these is about something other than what the code does.
const OTHER_WORDS: &str = "doc docs documentation rustdoc readme changelog typo typos typofix spelling grammar wording \
    comment comments message messages msg help test tests testsuite ci lint lints linting clippy ruff flake8 mypy typing warning warnings style fmt \
    format formatting whitespace indentation link links build compile compilation chore bump revert wip fixup squash";
/// These may be fixes, so they are neither kind of case.
const DOUBTFUL_WORDS: &str = "avoid prevent correct correctly properly handle don't dont plug";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Label {
    Planted,
    Sound,
}

display_as_json!(Label);

/// Which changes the cases are.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    /// Small bug fixes, reversed
    Reversed,
    /// Commits that brought a bug, by `Fixes:` lines, reverts and blame
    Introduced,
    /// The same, each with the commits before it, up to the size of a story
    Story,
    /// The bugs that got past this gate, as `stats` lists them
    Escaped,
}

#[derive(Serialize, JsonSchema)]
pub struct Case {
    pub label: Label,
    pub commit: CommitId,
    pub subject: String,
    pub paths: Vec<RepoPath>,
    pub lines: usize,
    /// Where the change starts, unless it is a small fix or its like.
    pub base: Option<CommitId>,
    /// The commit that later mended the defect which this change brought.
    pub fixed_by: Option<CommitId>,
    /// What the reviewer gets: the tree before a fix, which has none of its tests, or the tree of a sound commit.
    #[serde(skip)]
    pub tree: TreeId,
    /// What turns that tree, or that of `base`, into the start of the change. Only code, whatever the label.
    #[serde(skip)]
    pub to_base: Vec<Edit>,
    #[serde(skip)]
    pub places: Vec<Place>,
}

pub struct Place {
    pub path: RepoPath,
    pub lines: Range<u32>,
    /// The lines that the change removes there, squeezed.
    pub removed: String,
}

impl Place {
    /// `line` is counted from 1.
    fn is_near(&self, line: u32) -> bool {
        ((self.lines.start + 1).saturating_sub(NEAR)..=self.lines.end + NEAR).contains(&line)
    }
}

impl Case {
    /// Whether this finding, if it blocks, flags the case.
    pub fn counts(&self, finding: &Finding) -> bool {
        self.label == Label::Sound || self.is_at_the_change(finding)
    }

    pub fn is_at_the_change(&self, finding: &Finding) -> bool {
        let quote = squeeze(&finding.quote);
        self.places
            .iter()
            .filter(|place| finding.path.as_ref() == Some(&place.path))
            .any(|place| {
                finding.line.is_some_and(|line| place.is_near(line))
                    || (quote.len() > 8 && place.removed.contains(&quote))
            })
    }

    /// `None` unless the commit is a small change to what existing code does.
    fn of(repo: &Repo, policy: &Policy, logged: &Logged, label: Label) -> Result<Option<Self>> {
        let commit = repo.commit(logged.commit)?;
        let Some(&parent) = commit.parents.first() else {
            return Ok(None);
        };
        let before = repo.commit(parent)?.tree;
        let (base, tree) = if label == Label::Planted {
            (commit.tree, before)
        } else {
            (before, commit.tree)
        };
        let mut deltas = repo.changed(base, tree)?;
        let is_code = |path: &RepoPath| path.has_extension(CODE) && !policy.excludes(path);
        deltas.retain(|delta| {
            !delta.path.is_test() && !delta.path.is_prose() && !delta.path.has_extension("txt")
        });
        if deltas.len() > MOST_FILES || !deltas.iter().all(|delta| is_code(&delta.path)) {
            return Ok(None);
        }
        let mut to_base = Vec::new();
        let mut places = Vec::new();
        let mut lines = 0;
        let mut acts = false;
        for delta in deltas {
            let sides = delta
                .old
                .zip(delta.new)
                .filter(|(old, new)| old.mode == new.mode);
            let Some((old, new)) =
                sides.filter(|(old, _)| matches!(old.mode, Mode::File | Mode::Executable))
            else {
                return Ok(None);
            };
            let old_bytes = repo.blob(old.id)?;
            let new_bytes = repo.blob(new.id)?;
            let (Some(old_text), Some(new_text)) = (decode(&old_bytes), decode(&new_bytes)) else {
                return Ok(None);
            };
            for hunk in git::hunks(&old_text, &new_text) {
                let (Some(removed), Some(added)) =
                    (code_at(&old_text, &hunk.old), code_at(&new_text, &hunk.new))
                else {
                    return Ok(None);
                };
                lines += hunk.old.len() + hunk.new.len();
                if removed != added {
                    acts = true;
                    places.push(Place {
                        path: delta.path.clone(),
                        lines: hunk.new,
                        removed,
                    });
                }
            }
            to_base.push(Edit {
                path: delta.path,
                new: Some((old.mode, old_bytes.clone())),
            });
        }
        let subject = clip_line(&checks::mask(&logged.subject), 200);
        let paths = to_base.iter().map(|edit| edit.path.clone()).collect();
        let case = Self {
            label,
            commit: logged.commit,
            subject,
            paths,
            lines,
            base: None,
            fixed_by: None,
            tree,
            to_base,
            places,
        };
        Ok((acts && lines <= MOST_LINES).then_some(case))
    }
}

/// Those lines without their comments, squeezed. `None` if they are tests inside a source file, which would give
/// the defect away and cannot be taken out by their path.
pub fn code_at(text: &str, lines: &Range<u32>) -> Option<String> {
    let up_to_the_end = || text.lines().take(lines.end as usize).map(str::trim);
    if !lines.is_empty() && up_to_the_end().any(|line| line == "#[test]" || line == "mod tests {") {
        return None;
    }
    let is_comment = |line: &str| {
        matches!(line, "#" | "*")
            || ["//", "/*", "*/", "* ", "# ", "-- "]
                .iter()
                .any(|start| line.starts_with(start))
    };
    let code: Vec<&str> = up_to_the_end()
        .skip(lines.start as usize)
        .filter(|line| !is_comment(line))
        .collect();
    Some(squeeze(&code.join("\n")))
}

pub fn label_of(subject: &str) -> Option<Label> {
    let subject = subject.to_lowercase();
    let words: Vec<&str> = subject
        .split(|c: char| !c.is_alphanumeric() && !matches!(c, '\'' | '_'))
        .collect();
    let has = |list: &str| list.split_whitespace().any(|word| words.contains(&word));
    match () {
        () if has(OTHER_WORDS) => None,
        () if has(FIX_WORDS) => Some(Label::Planted),
        () => (!has(DOUBTFUL_WORDS)).then_some(Label::Sound),
    }
}

/// Up to `wanted` cases, planted and sound in turn. The same history and seed give the same cases.
pub fn pick(
    repo: &Repo,
    policy: &Policy,
    tip: CommitId,
    wanted: usize,
    seed: u64,
) -> Result<Vec<Case>> {
    let log = shuffled_log(repo, tip, seed)?;
    let named = named_in(&log);
    let some = |label: Label, most: usize| -> Result<Vec<Case>> {
        let mut cases = Vec::new();
        for logged in log
            .iter()
            .filter(|logged| label_of(&logged.subject) == Some(label))
        {
            interrupt::check()?;
            if cases.len() == most {
                break;
            }
            if !named.contains(format!("{:.7}", logged.commit).as_str()) {
                cases.extend(Case::of(repo, policy, logged, label)?);
            }
        }
        Ok(cases)
    };
    let planted = some(Label::Planted, wanted.div_ceil(2))?;
    if planted.is_empty() {
        let message = format!("the history of {tip:.7} has no small bug fix to reverse");
        return Err(Error::usage(message).hint(if repo.is_shallow() {
            "this clone is shallow; run `git fetch --unshallow`".into()
        } else {
            format!("a case needs a subject such as `Fix …` and at most {MOST_LINES} changed lines of code")
        }));
    }
    let sound = some(Label::Sound, planted.len().min(wanted / 2))?;
    Ok(planted.into_iter().interleave(sound).collect())
}

pub fn shuffled_log(repo: &Repo, tip: CommitId, seed: u64) -> Result<Vec<Logged>> {
    let mut log = repo.log(tip, SEARCHED)?;
    log.sort_by_cached_key(|logged| rank(logged.commit, seed));
    Ok(log)
}

/// A commit's place in the order that `seed` gives.
pub fn rank(commit: CommitId, seed: u64) -> [u8; 32] {
    digest(&[&seed.to_le_bytes(), commit.as_bytes()])
}

/// The first seven digits of each id in a message. A commit that a later one names has often been reverted or repaired.
pub fn named_in(log: &[Logged]) -> HashSet<&str> {
    let words = log
        .iter()
        .flat_map(|logged| logged.body.split(|c: char| !c.is_ascii_hexdigit()));
    words.filter_map(|word| word.get(..7)).collect()
}
