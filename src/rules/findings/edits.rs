//! What a fix did, in a form that can be looked for in any later tree. A fix holds only while all of it is there.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::{ObjectId, RepoPath, Result, TreeId};
use crate::rules::{Code, Delta, Finding, Mode, Tip, kept, words};

/// Of a larger fix, the edits nearest to the finding are kept. A revert undoes those too.
const MOST: usize = 64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FixEdit {
    pub path: RepoPath,
    #[serde(flatten)]
    pub kind: EditKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "edit", rename_all = "kebab-case")]
pub enum EditKind {
    /// The file has this line, in any layout, more often than the `twins` that it had before.
    Added {
        line: String,
        twins: usize,
    },
    /// The file has this line, in any layout, no more often than the `twins` that were left.
    Removed {
        line: String,
        twins: usize,
    },
    /// These very lines no longer follow one another. That sees a change of order, indentation or parentheses.
    Parted {
        lines: [String; 2],
    },
    /// The file, which is not text, no longer has this content.
    Replaced {
        blob: ObjectId,
    },
    Mode {
        executable: bool,
    },
}

/// A line that has twins, or may be in another file, must say this much to count.
fn is_telling(line: &str) -> bool {
    words(line).len() >= 3
}

impl FixEdit {
    pub fn is_undone(&self, tip: &Tip<'_>) -> Result<bool> {
        let (is_own, files) = tip.code_for(&self.path)?;
        let most = |line: &str| files.iter().map(|code| code.count(line)).max().unwrap_or(0);
        let entry = || tip.history.entry(tip.tree, &self.path);
        Ok(match &self.kind {
            // A server without the content must not refuse what the author's clone has found in order.
            EditKind::Added { .. } if is_own && files.iter().all(|code| code.is_unread) => false,
            EditKind::Added { line, twins } => most(line) <= *twins,
            EditKind::Removed { line, twins } => {
                (is_own || is_telling(line)) && most(line) > *twins
            }
            EditKind::Parted { lines } => files
                .iter()
                .any(|code| code.adjacent_lines().iter().any(|own| own == lines)),
            EditKind::Replaced { blob } => entry()?.is_some_and(|entry| entry.id == *blob),
            EditKind::Mode { executable } => {
                entry()?.is_some_and(|entry| (entry.mode == Mode::Executable) != *executable)
            }
        })
    }

    /// The lines of code that it speaks of.
    pub fn lines(&self) -> &[String] {
        match &self.kind {
            EditKind::Added { line, .. } | EditKind::Removed { line, .. } => {
                std::slice::from_ref(line)
            }
            EditKind::Parted { lines } => lines,
            EditKind::Replaced { .. } | EditKind::Mode { .. } => &[],
        }
    }
}

/// How likely it is that an edit to a file is the fix, from the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Flagged,
    OwnSource,
    TrunksSource,
    NoSource,
}

/// The edits from `before` to the tip that may have fixed `finding`: those to its own file first, then those to other
/// code of the change. With `own_file_only`, no others.
pub fn of_fix(
    tip: &Tip<'_>,
    before: TreeId,
    finding: &Finding,
    own_file_only: bool,
) -> Result<Vec<FixEdit>> {
    let history = tip.history;
    let renames: HashMap<RepoPath, RepoPath> =
        history.renames(before, tip.tree)?.into_iter().collect();
    let mut deltas = Vec::new();
    for delta in history.changed(before, tip.tree)?.iter() {
        match renames.get(&delta.path) {
            Some(new) => deltas.push(Delta {
                path: new.clone(),
                old: delta.old,
                new: history.entry(tip.tree, new)?,
            }),
            None if renames.values().any(|new| *new == delta.path) => {}
            None => deltas.push(delta.clone()),
        }
    }
    let flagged = finding
        .path
        .iter()
        .chain(finding.anchor.as_ref().map(|anchor| &anchor.path));
    let moved_to = tip.sighting(finding)?.path;
    let flagged: Vec<&RepoPath> = flagged
        .map(|path| renames.get(path).unwrap_or(path))
        .chain(&moved_to)
        .collect();
    let changed = tip.changed_paths();
    let rank = |path: &RepoPath| match (changed.contains(path), path.is_test() || path.is_prose()) {
        _ if flagged.contains(&path) => Rank::Flagged,
        (true, false) => Rank::OwnSource,
        (false, false) => Rank::TrunksSource,
        (_, true) => Rank::NoSource,
    };
    deltas.sort_by_key(|delta| rank(&delta.path));

    let mut edits: Vec<FixEdit> = Vec::new();
    for delta in &deltas {
        let rank = rank(&delta.path);
        let counts = match rank {
            Rank::Flagged => true,
            _ if own_file_only => false,
            Rank::OwnSource => true,
            Rank::TrunksSource => !edits.iter().any(|edit| flagged.contains(&&edit.path)),
            Rank::NoSource => edits.is_empty(),
        };
        if edits.len() == MOST || !counts {
            break;
        }
        let near = finding.line.filter(|_| rank == Rank::Flagged).unwrap_or(0);
        for kind in in_file(tip, delta, near)? {
            let edit = FixEdit {
                path: delta.path.clone(),
                kind,
            };
            if edits.len() < MOST && !edit.is_undone(tip)? {
                edits.push(edit);
            }
        }
    }
    Ok(edits)
}

/// Those nearest to the line `near` first.
fn in_file(tip: &Tip<'_>, delta: &Delta, near: u32) -> Result<Vec<EditKind>> {
    let old = tip.code(delta.old)?;
    let new = tip.code(delta.new)?;
    let mut edits = Vec::new();
    if let (Some(was), Some(is)) = (delta.old, delta.new) {
        if was.mode != is.mode {
            edits.push(EditKind::Mode {
                executable: is.mode == Mode::Executable,
            });
        }
        if was.id != is.id && old.lines == new.lines {
            edits.push(EditKind::Replaced { blob: was.id });
        }
    }
    let still_adjacent: HashSet<[&str; 2]> = new.adjacent_lines().into_iter().collect();
    let mut hunks = tip
        .history
        .hunks(&old.lines.join("\n"), &new.lines.join("\n"));
    hunks.sort_by_key(|hunk| hunk.old.start.abs_diff(near));
    for hunk in hunks.into_iter().take(MOST) {
        for line in hunk
            .new
            .take(MOST)
            .map(|at| kept(new.lines[at as usize].trim()))
        {
            if let Some(twins) = twins_if_rarer(line, &old, &new) {
                edits.push(EditKind::Added {
                    line: line.to_owned(),
                    twins,
                });
            }
        }
        for line in hunk
            .old
            .clone()
            .take(MOST)
            .map(|at| kept(old.lines[at as usize].trim()))
        {
            if let Some(twins) = twins_if_rarer(line, &new, &old) {
                edits.push(EditKind::Removed {
                    line: line.to_owned(),
                    twins,
                });
            }
        }
        let is_blank = |line: &&String| line.trim().is_empty();
        let start = hunk.old.start as usize;
        let end = hunk.old.end as usize;
        let above = old.lines[..start].iter().rev().find(|line| !is_blank(line));
        let within = old.lines[start..end]
            .iter()
            .filter(|line| !is_blank(line))
            .take(MOST);
        let below = old.lines[end..].iter().find(|line| !is_blank(line));
        let lines: Vec<&str> = above
            .into_iter()
            .chain(within)
            .chain(below)
            .map(|line| kept(line))
            .collect();
        for pair in lines.windows(2).map(|pair| [pair[0], pair[1]]) {
            if !still_adjacent.contains(&pair) && pair.iter().any(|line| !words(line).is_empty()) {
                edits.push(EditKind::Parted {
                    lines: pair.map(str::to_owned),
                });
            }
        }
    }
    Ok(edits.into_iter().unique().collect())
}

/// How often `rare` has `line`, if that is less often than `common` has it and the line can be told from its twins.
fn twins_if_rarer(line: &str, rare: &Code, common: &Code) -> Option<usize> {
    let twins = rare.count(line);
    let can_be_told = if twins == 0 {
        !words(line).is_empty()
    } else {
        is_telling(line)
    };
    (can_be_told && twins < common.count(line)).then_some(twins)
}
