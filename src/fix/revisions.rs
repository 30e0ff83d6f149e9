//! Bringing the fixes of documents, which are made to our own copy, to the person's files.

use super::{Fixes, Landing};
use crate::base::{CommitId, Result, TreeId, decode_lossy, shell_word};
use crate::git::{Edit, Repo};
use crate::review::{Documents, Subject};
use crate::store::files;

/// `start` is the documents before the fixes. Each fix of a tracked file that has no uncommitted change becomes a commit,
/// and the rest one patch. Returns the command that takes what has not landed.
pub fn deliver(start: &Subject, documents: &Documents, fixes: &mut Fixes) -> Result<Option<String>> {
    let repo = start.gate.repo();
    let mut code = start.at(documents.code);
    code.documents = None;
    let landing = Landing::of(&code)?;
    let Some(last) = fixes.attempts.iter().rev().find_map(|attempt| attempt.fix) else { return Ok(None) };
    let mut head = documents.code;
    let mut delivered = start.tree()?;
    for fix in fixes.attempts.iter_mut().filter_map(|attempt| attempt.fix.as_mut()) {
        let revised = repo.commit(*fix)?.tree;
        let Some(tree) = applied(&code, documents, head, delivered, revised)? else { break };
        *fix = repo.commit_as_user(tree, head, &decode_lossy(&repo.message(*fix)?))?;
        if let Some(waiting) = landing.land(repo, head, *fix)? {
            repo.delete_ref(&waiting.name, waiting.commit)?;
            break;
        }
        (head, delivered) = (*fix, revised);
    }
    let revised = repo.commit(last)?.tree;
    if delivered == revised {
        return Ok(None);
    }
    let patch = repo.state_dir().join(format!("revisions/{last:.12}.patch"));
    patch.parent().map_or(Ok(()), files::make_dir)?;
    repo.write_patch(delivered, revised, &patch)?;
    let word = |path: &std::path::Path| shell_word(&path.to_string_lossy()).into_owned();
    Ok(Some(match &documents.file {
        Some(file) => format!("patch --binary {} {}", word(file), word(&patch)),
        None => format!("patch --binary -d {} -p1 -i {}", word(&start.identity.canonical_root), word(&patch)),
    }))
}

/// The code's tree with the revision in it, if its files are tracked in this worktree just as they were reviewed.
fn applied(code: &Subject, documents: &Documents, head: CommitId, from: TreeId, to: TreeId) -> Result<Option<TreeId>> {
    let repo: &Repo = code.gate.repo();
    let is_here = match &documents.file {
        Some(file) => file.starts_with(repo.top()),
        None => code.identity.canonical_root == repo.top(),
    };
    let tree = repo.commit(head)?.tree;
    let mut edits = Vec::new();
    for delta in repo.changed(from, to)? {
        let tracked =
            repo.entry(tree, &delta.path)?.filter(|own| is_here && Some(own.id) == delta.old.map(|old| old.id));
        let Some((tracked, new)) = tracked.zip(delta.new) else { return Ok(None) };
        edits.push(Edit { path: delta.path, new: Some((tracked.mode, repo.blob(new.id)?)) });
    }
    repo.edited(tree, &edits).map(Some)
}
