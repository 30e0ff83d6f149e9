//! Bringing the fixes of documents, which are made to our own copy, to the person's files.

use super::{Fixes, Landing};
use crate::base::{CommitId, Result, TreeId, decode_lossy, shell_word};
use crate::git::{Edit, Repo};
use crate::review::{Documents, Subject, Target};
use crate::store::files;

/// Where the commits will go. It is asked before the loop, since the person may switch branches meanwhile.
pub fn landing(start: &Subject, documents: &Documents) -> Result<Landing> {
    let mut code = start.at(documents.code);
    code.target = Target::Commit;
    Landing::of(&code)
}

/// `start` is the documents before the fixes. Each fix of a tracked file that has no uncommitted change becomes a commit,
/// and the rest one patch; with no `landing`, all. Returns the command that takes what has not landed.
pub fn deliver(
    start: &Subject,
    documents: &Documents,
    landing: Option<&Landing>,
    fixes: &mut Fixes,
) -> Result<Option<String>> {
    let repo = start.gate.repo();

    let Some(last) = fixes.attempts.iter().rev().find_map(|attempt| attempt.fix) else {
        return Ok(None);
    };
    let mut head = documents.code;
    let mut delivered = start.tree()?;
    for fix in fixes
        .attempts
        .iter_mut()
        .filter_map(|attempt| attempt.fix.as_mut())
    {
        let Some(landing) = landing else { break };
        let revised = repo.commit(*fix)?.tree;
        let Some(tree) = applied(start, documents, head, delivered, revised)? else {
            break;
        };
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
    // Our copy has its secrets masked, so the lines around a hunk may not be the file's.
    let context = if repo.patch(delivered, revised)?.contains("[masked:") {
        0
    } else {
        3
    };
    repo.write_patch(delivered, revised, context, &patch)?;
    let word = |path: &std::path::Path| shell_word(&path.to_string_lossy()).into_owned();
    Ok(Some(match &documents.file {
        Some(file) => format!("patch --binary {} {}", word(file), word(&patch)),
        None => format!(
            "patch --binary -d {} -p1 -i {}",
            word(&start.identity.canonical_root),
            word(&patch)
        ),
    }))
}

/// The code's tree with the revision in it, if its files are tracked in this worktree just as they were reviewed.
fn applied(
    start: &Subject,
    documents: &Documents,
    head: CommitId,
    from: TreeId,
    to: TreeId,
) -> Result<Option<TreeId>> {
    let repo: &Repo = start.gate.repo();
    let is_here = match &documents.file {
        Some(file) => file.starts_with(repo.top()),
        None => start.identity.canonical_root == repo.top(),
    };
    let tree = repo.commit(head)?.tree;
    let mut edits = Vec::new();
    for delta in repo.changed(from, to)? {
        let tracked = repo.entry(tree, &delta.path)?.filter(|_| is_here);
        let (Some(tracked), Some(old), Some(new)) = (tracked, delta.old, delta.new) else {
            return Ok(None);
        };
        let filter = repo.filter_of(tree, &delta.path)?;
        let stored = |id| repo.cleaned(tree, &delta.path, filter.as_deref(), &repo.blob(id)?);
        if stored(old.id)? != repo.blob(tracked.id)? {
            return Ok(None);
        }
        let new = Some((tracked.mode, stored(new.id)?));
        edits.push(Edit {
            path: delta.path,
            new,
        });
    }
    repo.edited(tree, &edits).map(Some)
}
