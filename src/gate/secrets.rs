//! The secret check over commits. A push sends every commit, so each is looked at, not just the sum of them.

use std::collections::HashSet;

use crate::base::{
    CommitId, ObjectId, RepoPath, Result, TreeId, decode_lossy, interrupt, is_utf_16, without_nuls,
};
use crate::checks;
use crate::checks::{Check, Hit};
use crate::git::{LfsPointer, Repo};
use crate::rules::{Delta, Entry, Finding, Mode, Severity};
use crate::rules::{Origin, flood};

/// A larger file is not read into memory.
const LARGEST: u64 = 256 << 20;

const IN_A_MESSAGE: &str = "A push publishes the message with its commit. Reword the commit without the secret, \
                            and revoke it if it has left this machine.";

pub fn finding_of(hit: Hit, path: &RepoPath, blob: ObjectId) -> Finding {
    Finding {
        line: Some(hit.line),
        blob: Some(blob),
        ..finding_at(hit, Some(path.clone()))
    }
}

fn finding_at(hit: Hit, path: Option<RepoPath>) -> Finding {
    let severity = match (hit.blocking, hit.check) {
        (false, _) => Severity::Minor,
        (true, Check::Secret) => Severity::Critical,
        (true, _) => Severity::Major,
    };
    Finding {
        scenario: hit.scenario,
        class: hit.check.to_string(),
        origin: Origin::Check(hit.check.to_string()),
        ..Finding::new(severity, &hit.title, path, &hit.quote)
    }
}

/// The secrets that any of `commits` adds, or has in its message.
pub fn in_commits(repo: &Repo, commits: &[CommitId]) -> Result<Vec<Finding>> {
    let brought = repo.in_parallel(commits, |repo, &commit| {
        let (parents, tree) = trees_of(repo, commit)?;
        brought_by(repo, &parents, tree)
    })?;
    // One version of a file is cheap to read right after another.
    let mut deltas = brought.concat();
    deltas.sort_by(|a, b| a.path.cmp(&b.path));
    let mut seen = HashSet::new();
    deltas.retain(|delta| seen.insert(delta.new));
    repo.fetch_blobs(&deltas)?;
    let suspects = repo.in_parallel(&deltas, |repo, delta| {
        let holds_one = readings(repo, delta.new)?
            .iter()
            .any(|text| checks::holds_a_secret(text));
        Ok(delta.new.filter(|_| holds_one))
    })?;
    let suspects = HashSet::<Entry>::from_iter(suspects.into_iter().flatten());
    let mut findings = Vec::new();
    for (&commit, deltas) in commits.iter().zip(&brought) {
        if deltas
            .iter()
            .filter_map(|delta| delta.new)
            .any(|entry| suspects.contains(&entry))
        {
            interrupt::check()?;
            findings.extend(in_commit(repo, commit)?);
        } else {
            findings.extend(in_message(repo, commit)?);
        }
    }
    Ok(findings)
}

/// The secrets that a commit has and none of its parents had, and those in its message.
pub fn in_commit(repo: &Repo, id: CommitId) -> Result<Vec<Finding>> {
    let (parents, tree) = trees_of(repo, id)?;
    let in_files = added(repo, &parents, tree)?
        .into_iter()
        .map(|finding| Finding {
            origin: Origin::Secret(id),
            ..finding
        });
    Ok(flood::grouped(
        in_files.chain(in_message(repo, id)?).collect(),
    ))
}

fn in_message(repo: &Repo, id: CommitId) -> Result<Vec<Finding>> {
    let finding = |hit: Hit| {
        let hit = Hit {
            title: format!("{} in a commit message", hit.title),
            scenario: IN_A_MESSAGE.into(),
            ..hit
        };
        Finding {
            origin: Origin::Secret(id),
            ..finding_at(hit, None)
        }
    };
    Ok(checks::new_secrets("", b"", &repo.message(id)?)
        .into_iter()
        .map(finding)
        .collect())
}

/// The trees of a commit's parents, and its own.
fn trees_of(repo: &Repo, id: CommitId) -> Result<(Vec<TreeId>, TreeId)> {
    let commit = repo.commit(id)?;
    let parents = commit
        .parents
        .iter()
        .filter(|parent| repo.has(parent.as_bytes()));
    Ok((
        parents
            .map(|&parent| Ok(repo.commit(parent)?.tree))
            .collect::<Result<_>>()?,
        commit.tree,
    ))
}

/// The files in which `tree` differs from every one of `parents`, as changes to the first.
fn brought_by(repo: &Repo, parents: &[TreeId], tree: TreeId) -> Result<Vec<Delta>> {
    let mut deltas = repo.changed(parents.first().copied().unwrap_or(repo.empty_tree()), tree)?;
    for &other in parents.iter().skip(1) {
        // Far cheaper than a comparison with that parent, which differs by all that the first has gained since they forked.
        let differs = |delta: &Delta| {
            repo.entry(other, &delta.path)
                .map(|theirs| theirs != delta.new)
        };
        let mut kept = deltas
            .iter()
            .map(differs)
            .collect::<Result<Vec<bool>>>()?
            .into_iter();
        deltas.retain(|_| kept.next() == Some(true));
    }
    Ok(deltas)
}

/// The secrets that `tree` has and none of `parents` has.
pub fn added(repo: &Repo, parents: &[TreeId], tree: TreeId) -> Result<Vec<Finding>> {
    let first = parents.first().copied().unwrap_or(repo.empty_tree());
    let deltas = brought_by(repo, parents, tree)?;
    repo.fetch_blobs(&deltas)?;
    let mut findings = Vec::new();
    let mut renames = None;
    for delta in &deltas {
        let Some(entry) = delta.new else { continue };
        let new = readings(repo, delta.new)?;
        if !new.iter().any(|text| checks::holds_a_secret(text)) {
            continue;
        }
        // Rare, so only now is it worth asking what the file held before, under any name and in any parent.
        if renames.is_none() {
            renames = Some(repo.changed_with_renames(first, tree)?);
        }
        let renamed = renames
            .iter()
            .flatten()
            .find(|file| file.path == delta.path);
        let mut known = readings(repo, renamed.and_then(|file| file.old))?;
        for &other in parents.iter().skip(1) {
            known.extend(readings(repo, repo.entry(other, &delta.path)?)?);
        }
        for text in new {
            for mut hit in checks::new_secrets(&delta.path.to_string(), &known.join(&b'\n'), &text)
            {
                // The raw line of a wide file may also hold a secret that only another reading shows.
                let narrow = hit.quote.replace('\0', "");
                if is_utf_16(&text) || checks::holds_a_secret(narrow.as_bytes()) {
                    hit.quote = checks::mask(&narrow).into_owned();
                }
                findings.push(finding_of(hit, &delta.path, entry.id));
            }
            known.push(text);
        }
    }
    Ok(findings)
}

/// Each way in which a file can be read: as its byte-order mark says, as it is, and without its NULs.
fn readings(repo: &Repo, entry: Option<Entry>) -> Result<Vec<Vec<u8>>> {
    let Some(entry) = entry.filter(|entry| entry.mode != Mode::Submodule) else {
        return Ok(Vec::new());
    };
    let blob = repo.blob_within(entry.id, LARGEST)?.unwrap_or_default();
    let bytes = LfsPointer::of(entry, &blob)
        .and_then(|pointer| repo.lfs_content(&pointer, LARGEST))
        .unwrap_or(blob);
    let decoded = is_utf_16(&bytes).then(|| decode_lossy(&bytes).into_bytes());
    let narrow = bytes.contains(&0).then(|| without_nuls(&bytes));
    Ok([decoded, Some(bytes), narrow]
        .into_iter()
        .flatten()
        .collect())
}
