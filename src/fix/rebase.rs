//! Moving a fix onto other fixes than it was drafted on.
//!
//! Git's merge will not do: fixes that each add a test at the end of one file conflict there.

use itertools::Itertools;

use crate::base::{RepoPath, Result, TreeId};
use crate::git::{self, Edit, Repo};
use crate::rules::{Entry, Mode};

/// `base..draft` on top of `onto`. The inner error is a file in which they conflict.
pub fn onto(
    repo: &Repo,
    base: TreeId,
    draft: TreeId,
    onto: TreeId,
) -> Result<Result<TreeId, RepoPath>> {
    let text = |entry: Option<Entry>| match entry {
        None => Ok(Some(String::new())),
        Some(Entry {
            mode: Mode::File | Mode::Executable,
            id,
        }) => repo.blob(id).map(|blob| String::from_utf8(blob).ok()),
        Some(_) => Ok(None),
    };
    let mut edits = Vec::new();
    for delta in repo.changed(base, draft)? {
        let path = delta.path;
        let landed = repo.entry(onto, &path)?;
        if landed == delta.old || landed == delta.new {
            let new = delta
                .new
                .map(|entry| repo.blob(entry.id).map(|blob| (entry.mode, blob)))
                .transpose()?;
            edits.push(Edit { path, new });
            continue;
        }
        // Two new files of one name may each have a heading that the other repeats.
        let (Some(old), Some(theirs), Some(ours)) = (delta.old, landed, delta.new) else {
            return Ok(Err(path));
        };
        let (Some(old_text), Some(their_text), Some(our_text)) =
            (text(delta.old)?, text(landed)?, text(delta.new)?)
        else {
            return Ok(Err(path));
        };
        let Some(merged) = merge(
            &old_text,
            &their_text,
            &our_text,
            path.is_test() || path.is_prose(),
        ) else {
            return Ok(Err(path));
        };
        let mode = if ours.mode == old.mode {
            theirs.mode
        } else {
            ours.mode
        };
        edits.push(Edit {
            path,
            new: Some((mode, merged.into_bytes())),
        });
    }
    repo.edited(onto, &edits).map(Ok)
}

/// `None` where both change one line. Where both add lines at one place, `keeps_both` puts `second`'s after `first`'s.
fn merge(base: &str, first: &str, second: &str, keeps_both: bool) -> Option<String> {
    let mut hunks = Vec::new();
    for side in [first, second] {
        let lines: Vec<&str> = side.split_inclusive('\n').collect();
        for hunk in git::hunks(base, side) {
            let added = lines[hunk.new.start as usize..hunk.new.end as usize].concat();
            hunks.push((hunk.old.start as usize, hunk.old.end as usize, added));
        }
    }
    hunks.sort_by_key(|(start, end, _)| (*start, *end));
    hunks.dedup();
    let lines: Vec<&str> = base.split_inclusive('\n').collect();
    let mut merged = String::new();
    let mut last = None;
    // Of two tests with one name, the second would hide the first.
    let heading = |added: &str| {
        added
            .lines()
            .map(str::trim)
            .find(|line| line.starts_with(char::is_alphabetic))
            .map(str::to_owned)
    };
    let insertions = hunks.iter().filter(|(start, end, _)| start == end);
    if !insertions
        .filter_map(|(start, _, added)| Some((start, heading(added)?)))
        .all_unique()
    {
        return None;
    }
    for (start, end, added) in &hunks {
        let done = last.map_or(0, |(_, end)| end);
        let is_mid_line = !merged.is_empty() && !merged.ends_with('\n');
        if *start < done || is_mid_line || (last == Some((*start, *end)) && !keeps_both) {
            return None;
        }
        merged += &lines[done..*start].concat();
        merged += added;
        last = Some((*start, *end));
    }
    Some(merged + &lines[last.map_or(0, |(_, end)| end)..].concat())
}

#[cfg(test)]
mod tests {
    use super::merge;

    #[test]
    fn neighbouring_lines_merge_and_one_line_conflicts() {
        assert_eq!(
            merge("a\nb\nc\n", "A\nb\nc\n", "a\nB\nc\n", false).as_deref(),
            Some("A\nB\nc\n")
        );
        assert_eq!(merge("a\nb\n", "A\nb\n", "X\nb\n", true), None);
        assert_eq!(merge("a\nb\nc\n", "c\n", "a\nnew\nb\nc\n", true), None);
    }

    #[test]
    fn an_edit_that_both_make_is_made_once() {
        assert_eq!(
            merge("a\nb\nc\n", "use x\na\nB\nc\n", "use x\na\nb\nC\n", false).as_deref(),
            Some("use x\na\nB\nC\n")
        );
    }

    #[test]
    fn lines_added_at_one_place_are_both_kept_only_on_request() {
        assert_eq!(
            merge("a\n", "a\none\n", "a\ntwo\n", true).as_deref(),
            Some("a\none\ntwo\n")
        );
        assert_eq!(merge("a\n", "a\none\n", "a\ntwo\n", false), None);
        assert_eq!(merge("a\n", "a\none", "a\ntwo\n", true), None);
        assert_eq!(
            merge("a\n", "a\ndef t():\n  one\n", "a\ndef t():\n  two\n", true),
            None
        );
    }
}
