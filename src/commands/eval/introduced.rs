//! Cases from commits that really brought a bug, and from like commits that no later fix leads back to.

use std::collections::HashMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::cases::{
    CODE, Case, Kind, Label, Place, code_at, label_of, named_in, rank, shuffled_log,
};
use crate::base::process::interrupt;
use crate::base::{CommitId, Error, RepoPath, Result, clip_line, decode_lossy};
use crate::checks;
use crate::git::{self, Logged, Origin, Repo};
use crate::rules::{Entry, Hunk, Mode, Policy};

/// A larger fix does more than mend one defect, so blame says little of it.
const MOST_FIXED_LINES: usize = 20;
/// Changed lines of code in one commit, and in a story.
const COMMIT_LINES: (usize, usize) = (5, 300);
/// For a whole loop.
pub const LOOP_LINES: (usize, usize) = (60, 900);
const STORY_LINES: (usize, usize) = (200, 1500);
const STORY_COMMITS: usize = 30;

/// A defect, by the commit that mended it and the lines that this had to change.
#[derive(Serialize, Deserialize)]
pub struct Defect {
    /// The commit that brought it.
    pub commit: CommitId,
    pub fix: CommitId,
    /// The fix names the commit. Else that is blame's guess.
    pub is_named: bool,
    /// The fix names the commit, or comes with a test. Else it may only please a linter.
    is_sure: bool,
    /// Empty where only a message names the commit.
    pub origins: Vec<Origin>,
}

/// The source files that differ between two commits, each with its old text and its hunks.
fn code_changes(
    repo: &Repo,
    policy: &Policy,
    base: CommitId,
    head: CommitId,
) -> Result<Vec<(RepoPath, String, Vec<Hunk>)>> {
    let text = |entry: Option<Entry>| match entry.filter(|entry| entry.mode != Mode::Submodule) {
        Some(entry) => repo.blob(entry.id).map(|blob| decode_lossy(&blob)),
        None => Ok(String::new()),
    };
    let mut files = Vec::new();
    for delta in repo.changed(repo.commit(base)?.tree, repo.commit(head)?.tree)? {
        if delta.path.has_extension(CODE) && !delta.path.is_test() && !policy.excludes(&delta.path)
        {
            let old = text(delta.old)?;
            let hunks = git::hunks(&old, &text(delta.new)?);
            files.push((delta.path, old, hunks));
        }
    }
    Ok(files)
}

fn size(files: &[(RepoPath, String, Vec<Hunk>)]) -> usize {
    files
        .iter()
        .flat_map(|(.., hunks)| hunks)
        .map(|hunk| hunk.old.len() + hunk.new.len())
        .sum()
}

/// The id after `Fixes:` or `This reverts commit`. It may be an issue's number.
fn id_named_by(body: &str) -> Option<&str> {
    body.lines().find_map(|line| {
        let rest = line
            .strip_prefix("Fixes: ")
            .or_else(|| line.strip_prefix("This reverts commit "))?;
        rest.split(|c: char| !c.is_ascii_hexdigit())
            .next()
            .filter(|id| id.len() >= 7)
    })
}

/// Where the lines of code come from that a small fix replaces.
fn origins_of(repo: &Repo, policy: &Policy, fix: CommitId) -> Result<Vec<Origin>> {
    let Some(&parent) = repo.commit(fix)?.parents.first() else {
        return Ok(Vec::new());
    };
    let files = code_changes(repo, policy, parent, fix)?;
    let mut origins = Vec::new();
    for (path, old, hunks) in files.iter().filter(|_| size(&files) <= MOST_FIXED_LINES) {
        let is_code =
            |lines: &std::ops::Range<u32>| code_at(old, lines).is_some_and(|code| !code.is_empty());
        let replaced = hunks
            .iter()
            .map(|hunk| hunk.old.clone())
            .filter(is_code)
            .collect_vec();
        if !replaced.is_empty() {
            origins.extend(repo.blame(parent, path, &replaced)?);
        }
    }
    Ok(origins)
}

fn changes_a_test(repo: &Repo, commit: CommitId) -> Result<bool> {
    let commit = repo.commit(commit)?;
    let Some(&parent) = commit.parents.first() else {
        return Ok(false);
    };
    Ok(repo
        .changed(repo.commit(parent)?.tree, commit.tree)?
        .iter()
        .any(|delta| delta.path.is_test()))
}

/// Whether its message says that it may be a fix.
pub fn may_mend(logged: &Logged) -> bool {
    id_named_by(&logged.body).is_some() || label_of(&logged.subject) == Some(Label::Planted)
}

/// The defect that a commit mends, if it is a fix that leads back to one commit; and all those that blame names.
pub fn defect_of(
    repo: &Repo,
    policy: &Policy,
    logged: &Logged,
) -> Result<(Option<Defect>, Vec<CommitId>)> {
    let fix = logged.commit;
    // An id from before a squash or a rebase names nothing in this history.
    let named = id_named_by(&logged.body)
        .and_then(|id| repo.try_resolve(id).ok().flatten())
        .filter(|&named| repo.is_ancestor(named, fix).unwrap_or(false));
    if named.is_none() && label_of(&logged.subject) != Some(Label::Planted) {
        return Ok((None, Vec::new()));
    }
    let mut origins = origins_of(repo, policy, fix)?;
    let blamed = Vec::from_iter(origins.iter().map(|origin| origin.commit).unique());
    let commit = match (named, &blamed[..]) {
        (Some(commit), _) | (None, &[commit]) => commit,
        (None, _) => return Ok((None, blamed)),
    };
    origins.retain(|origin| origin.commit == commit);
    let defect = Defect {
        commit,
        fix,
        is_named: named.is_some(),
        is_sure: named.is_some() || changes_a_test(repo, fix)?,
        origins,
    };
    Ok((Some(defect), blamed))
}

/// By the commit that brought each. `None` for a commit that is one of several which a fix leads back to.
fn defects(
    repo: &Repo,
    policy: &Policy,
    log: &[Logged],
) -> Result<HashMap<CommitId, Option<Defect>>> {
    let mut found: HashMap<CommitId, Option<Defect>> = HashMap::new();
    for logged in log {
        interrupt::check()?;
        let (defect, blamed) = defect_of(repo, policy, logged)?;
        for commit in blamed {
            found.entry(commit).or_default();
        }
        if let Some(defect) = defect {
            let known = found.entry(defect.commit).or_default();
            if known
                .as_ref()
                .is_none_or(|known| defect.is_sure && !known.is_sure)
            {
                *known = Some(defect);
            }
        }
    }
    Ok(found)
}

/// The change that ends at `logged`, if it reaches that size within so many commits, with the commits that it is made of.
fn change_to(
    repo: &Repo,
    policy: &Policy,
    logged: &Logged,
    (least, most): (usize, usize),
    commits: usize,
) -> Result<Option<(Case, Vec<CommitId>)>> {
    let mut members = Vec::new();
    let mut base = logged.commit;
    while members.len() < commits
        && let Some(&parent) = repo.commit(base)?.parents.first()
    {
        members.push(base);
        base = parent;
        let files = code_changes(repo, policy, base, logged.commit)?;
        let lines = size(&files);
        if lines < least {
            continue;
        }
        let case = Case {
            label: Label::Sound,
            commit: logged.commit,
            subject: clip_line(&checks::mask(&logged.subject), 200),
            paths: files.into_iter().map(|(path, ..)| path).collect(),
            lines,
            base: Some(base),
            fixed_by: None,
            tree: repo.commit(logged.commit)?.tree,
            to_base: Vec::new(),
            places: Vec::new(),
        };
        return Ok((lines <= most).then_some((case, members)));
    }
    Ok(None)
}

/// The lines that the fix went on to change; where those are not known, all that the commit changes.
pub fn places(repo: &Repo, policy: &Policy, defect: &Defect) -> Result<Vec<Place>> {
    let commit = defect.commit;
    let place = |path: &RepoPath, lines| Place {
        path: path.clone(),
        lines,
        removed: String::new(),
    };
    let mut places = defect
        .origins
        .iter()
        .map(|own| place(&own.path, own.line..own.line + 1))
        .collect_vec();
    if let Some(&parent) = repo
        .commit(commit)?
        .parents
        .first()
        .filter(|_| places.is_empty())
    {
        for (path, _, hunks) in code_changes(repo, policy, parent, commit)? {
            places.extend(hunks.into_iter().map(|hunk| place(&path, hunk.new)));
        }
    }
    Ok(places)
}

/// Every commit of a size for a whole loop whose later fix comes with a test.
pub fn mended_with_a_test(
    repo: &Repo,
    policy: &Policy,
    tip: CommitId,
    seed: u64,
) -> Result<Vec<Case>> {
    let log = shuffled_log(repo, tip, seed)?;
    let defects = defects(repo, policy, &log)?;
    let mut cases = Vec::new();
    for logged in &log {
        if let Some(Some(defect)) = defects.get(&logged.commit)
            && changes_a_test(repo, defect.fix)?
            && let Some((case, _)) = change_to(repo, policy, logged, LOOP_LINES, 1)?
        {
            cases.push(Case {
                label: Label::Planted,
                fixed_by: Some(defect.fix),
                ..case
            });
        }
    }
    Ok(cases)
}

/// Up to `wanted` of the bugs that got past the gate, each as the commit that brought it.
pub fn of_escapes(
    repo: &Repo,
    policy: &Policy,
    mut escaped: Vec<Defect>,
    wanted: usize,
    seed: u64,
) -> Result<Vec<Case>> {
    let (_, most) = STORY_LINES;
    escaped.sort_by_cached_key(|defect| (!defect.is_sure, rank(defect.fix, seed)));
    let mut cases = Vec::new();
    for defect in &escaped {
        if cases.len() == wanted {
            break;
        }
        let message = decode_lossy(&repo.message(defect.commit)?);
        let logged = Logged {
            commit: defect.commit,
            subject: message.lines().next().unwrap_or_default().to_owned(),
            body: String::new(),
        };
        if let Some((case, _)) = change_to(repo, policy, &logged, (1, most), 1)? {
            cases.push(Case {
                label: Label::Planted,
                fixed_by: Some(defect.fix),
                places: places(repo, policy, defect)?,
                ..case
            });
        }
    }
    if cases.is_empty() {
        let message = match escaped.len() {
            0 => "no bug is known to have got past this gate".into(),
            _ => format!("no escape is in a commit of 1 to {most} changed lines of code"),
        };
        return Err(
            Error::usage(message).hint("try `--kind introduced`, which takes older bugs too")
        );
    }
    Ok(cases)
}

/// Up to `wanted` cases, planted and sound in turn. The same history and seed give the same cases.
pub fn pick(
    repo: &Repo,
    policy: &Policy,
    tip: CommitId,
    kind: Kind,
    wanted: usize,
    seed: u64,
) -> Result<Vec<Case>> {
    let log = shuffled_log(repo, tip, seed)?;
    let defects = defects(repo, policy, &log)?;
    let named = named_in(&log);
    let is_suspect = |commit: &CommitId| {
        defects.contains_key(commit) || named.contains(format!("{commit:.7}").as_str())
    };
    let (lines, commits) = if kind == Kind::Story {
        (STORY_LINES, STORY_COMMITS)
    } else {
        (COMMIT_LINES, 1)
    };
    let mut planted = Vec::new();
    let mut sound = Vec::new();
    let candidates = log
        .iter()
        .filter(|logged| label_of(&logged.subject).is_some());
    let candidates =
        candidates.map(|logged| (logged, defects.get(&logged.commit).and_then(Option::as_ref)));
    for (logged, defect) in
        candidates.sorted_by_key(|(_, defect)| defect.is_some_and(|defect| !defect.is_sure))
    {
        interrupt::check()?;
        let is_wanted = match defect {
            Some(_) => planted.len() < wanted.div_ceil(2),
            None => sound.len() < wanted / 2 && label_of(&logged.subject) == Some(Label::Sound),
        };
        if is_wanted && let Some((case, members)) = change_to(repo, policy, logged, lines, commits)?
        {
            if let Some(defect) = defect {
                let places = places(repo, policy, defect)?;
                planted.push(Case {
                    label: Label::Planted,
                    fixed_by: Some(defect.fix),
                    places,
                    ..case
                });
            } else if !members.iter().any(is_suspect) {
                sound.push(case);
            }
        }
    }
    if planted.is_empty() {
        let hint = if repo.is_shallow() {
            "this clone is shallow; run `git fetch --unshallow`"
        } else {
            "try `--kind reversed`"
        };
        return Err(Error::usage(format!(
            "no fix in the history of {tip:.7} leads back to a change of that size"
        ))
        .hint(hint));
    }
    sound.truncate(planted.len());
    Ok(planted.into_iter().interleave(sound).collect())
}
