//! The secret check over commits. A push sends every commit, so each is looked at, not just the sum of them.

use crate::checks::{self, Check, Hit};
use crate::model::error::Result;
use crate::model::finding::{Finding, Severity};
use crate::model::history::{Entry, Mode};
use crate::model::id::{CommitId, ObjectId, TreeId};
use crate::model::path::RepoPath;
use crate::model::text::decode;
use crate::process::interrupt;
use crate::repo::Repo;

/// A larger file is not read into memory.
const LARGEST: u64 = 256 << 20;

pub fn finding_of(hit: Hit, path: &RepoPath, blob: ObjectId) -> Finding {
    let severity = match (hit.blocking, hit.check) {
        (false, _) => Severity::Minor,
        (true, Check::Secret) => Severity::Critical,
        (true, _) => Severity::Major,
    };
    Finding {
        line: Some(hit.line),
        scenario: hit.scenario,
        class: hit.check.name().into(),
        check: Some(hit.check.name().into()),
        blob: Some(blob),
        ..Finding::new(severity, &hit.title, Some(path.clone()), &hit.quote)
    }
}

/// The secrets that any of `commits` adds.
pub fn in_commits(repo: &Repo, commits: &[CommitId]) -> Result<Vec<Finding>> {
    let shares = repo.in_parallel(commits, |repo, share| {
        let mut findings = Vec::new();
        for &commit in share {
            interrupt::check()?;
            findings.extend(in_commit(repo, commit)?);
        }
        Ok(findings)
    })?;
    Ok(shares.concat())
}

/// The secrets that a commit has and none of its parents had.
pub fn in_commit(repo: &Repo, id: CommitId) -> Result<Vec<Finding>> {
    let commit = repo.commit(id)?;
    let parents = commit.parents.iter().filter(|parent| repo.has(parent.as_bytes()));
    let parents = parents.map(|&parent| Ok(repo.commit(parent)?.tree)).collect::<Result<Vec<TreeId>>>()?;
    Ok(added(repo, &parents, commit.tree)?
        .into_iter()
        .map(|finding| Finding { in_commit: Some(id), ..finding })
        .collect())
}

/// The secrets that `tree` has and none of `parents` has.
pub fn added(repo: &Repo, parents: &[TreeId], tree: TreeId) -> Result<Vec<Finding>> {
    let first = parents.first().copied().unwrap_or(repo.empty_tree());
    let mut deltas = repo.changed(first, tree)?;
    for &other in parents.iter().skip(1) {
        let also = repo.changed(other, tree)?;
        deltas.retain(|delta| also.binary_search_by(|d| d.path.cmp(&delta.path)).is_ok());
    }
    repo.fetch_blobs(&deltas)?;

    let (mut findings, mut renames) = (Vec::new(), None);
    for delta in &deltas {
        let Some(entry) = delta.new else { continue };
        let (name, new) = (delta.path.to_string(), content(repo, delta.new)?);
        if checks::new_secrets(&name, b"", &new).is_empty() {
            continue;
        }
        // Rare, so only now is it worth asking what the file held before, under any name and in any parent.
        if renames.is_none() {
            renames = Some(repo.changed_with_renames(first, tree)?);
        }
        let renamed = renames.iter().flatten().find(|file| file.path == delta.path);
        let mut old = content(repo, renamed.and_then(|file| file.old))?;
        for &other in parents.iter().skip(1) {
            old.push(b'\n');
            old.extend(content(repo, repo.entry(other, &delta.path)?)?);
        }
        let hits = checks::new_secrets(&name, &old, &new).into_iter();
        findings.extend(hits.map(|hit| finding_of(hit, &delta.path, entry.id)));
    }
    Ok(findings)
}

fn content(repo: &Repo, entry: Option<Entry>) -> Result<Vec<u8>> {
    let Some(entry) = entry.filter(|entry| entry.mode != Mode::Submodule) else { return Ok(Vec::new()) };
    if repo.blob_size(entry.id)? > LARGEST {
        return Ok(Vec::new());
    }
    let bytes = repo.blob(entry.id)?;
    let wide = bytes.iter().take(400).any(|&byte| byte == 0).then(|| decode(&bytes)).flatten().map(String::from);
    Ok(wide.map_or(bytes, String::into_bytes))
}
