//! The names that a part of a change raises questions about.

use std::collections::HashSet;

use super::language::Language;
use super::language_of;
use crate::base::RepoPath;
use crate::review::change::excerpt::{continues_above, indent};
use crate::review::prompt::brief::Part;

/// More names than any brief has room for.
const MOST: usize = 200;
/// How far above a hunk its function may start.
const SEARCH: usize = 1500;
/// A longer line was not written by hand.
pub const LONGEST_LINE: usize = 300;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Definition,
    Caller,
}

pub struct Want<'a> {
    pub name: &'a str,
    pub role: Role,
    pub from: &'a RepoPath,
    /// Only its own file can answer.
    pub is_private: bool,
}

#[derive(Default)]
pub struct Wanted<'a> {
    pub wants: Vec<Want<'a>>,
    pub changed_lines: usize,
}

pub fn of<'a>(part: &Part<'a>) -> Wanted<'a> {
    let mut wanted = Wanted::default();
    let mut seen = HashSet::new();
    for (file, shown) in &part.shown {
        let Some(language) = language_of(file.path()) else {
            continue;
        };
        let old: Vec<&str> = file.old.lines().collect();
        let new: Vec<&str> = file.new.lines().collect();
        let is_header = file.path().has_extension("h hh hpp");
        let mut want = |name: &'a str, role, is_private| {
            if name.len() > 2 && wanted.wants.len() < MOST && seen.insert((name, role, file.path()))
            {
                wanted.wants.push(Want {
                    name,
                    role,
                    from: file.path(),
                    is_private,
                });
            }
        };
        for hunk in &file.hunks {
            let start = hunk.new.start as usize;
            let end = hunk.new.end as usize;
            // A deleted file has no row with a number.
            if !new.is_empty() && shown.range(start.saturating_sub(1)..=end).next().is_none() {
                continue;
            }
            let removed = &old[hunk.old.start as usize..hunk.old.end as usize];
            let added = Vec::from_iter(shown.range(start..end).map(|&at| new[at]));
            wanted.changed_lines += added.len().max(removed.len());

            // A new function has its callers in the change. One that is gone or renamed may have left some behind.
            let depth = new[start..end]
                .iter()
                .chain(removed)
                .find_map(|line| indent(line));
            let around = depth.and_then(|depth| enclosing(language, &new[..start], depth));
            for line in around
                .into_iter()
                .chain(removed.iter().copied())
                .filter(|line| line.len() <= LONGEST_LINE)
            {
                if let Some(defined) = language.defines(line).filter(|defined| defined.is_function)
                {
                    want(
                        defined.name,
                        Role::Caller,
                        language.is_private(line) && !is_header,
                    );
                }
            }
            for line in added
                .iter()
                .chain(removed)
                .filter(|line| line.len() <= LONGEST_LINE)
            {
                for name in language.uses(line) {
                    want(name, Role::Definition, false);
                }
            }
        }
    }
    wanted
}

/// The line that starts the function around a line of this `depth`, which follows the lines `above`.
fn enclosing<'a>(language: &Language, above: &[&'a str], mut depth: usize) -> Option<&'a str> {
    for line in above
        .iter()
        .rev()
        .take(SEARCH)
        .filter(|line| line.len() <= LONGEST_LINE)
    {
        let Some(own) = indent(line).filter(|&own| own < depth) else {
            continue;
        };
        if continues_above(line.trim()) {
            continue;
        }
        if language
            .defines(line)
            .is_some_and(|defined| defined.is_function)
        {
            return Some(line);
        }
        depth = own;
    }
    None
}
