//! From the files that a fixer or a formatter wrote to a tree, stored as `git add` would store them.

use crate::base::{RepoPath, Result, TreeId};
use crate::checks::masks_in;
use crate::git::{Edit, Repo};
use crate::rules::Mode;
use crate::snapshot::{Edits, Refused};

enum Stored {
    Converted(Vec<u8>),
    /// The blob that was there is not what the attributes would make of it, as with CRLF under `text=auto`.
    Unconverted,
    Refused(Refused),
}

/// `before` with a fixer's edits.
pub fn of_fixer(repo: &Repo, before: TreeId, edits: Edits) -> Result<Result<TreeId, Refused>> {
    if let Some(refused) = edits.refused.into_iter().next() {
        return Ok(Err(refused));
    }
    let mut stored = Vec::new();
    for Edit { path, new } in &edits.files {
        let mut new = new.clone();
        let old = repo.file(before, path)?;
        if let Some((mode, bytes)) = &mut new
            && *mode != Mode::Link
            && old.as_ref() != Some(bytes)
        {
            if masks_in(bytes) > masks_in(old.as_deref().unwrap_or_default()) {
                return Ok(Err(Refused::Mask(path.clone())));
            }
            match store(repo, before, path, old.as_deref(), bytes)? {
                Stored::Converted(converted) => *bytes = converted,
                Stored::Unconverted => {}
                Stored::Refused(why) => return Ok(Err(why)),
            }
        }
        stored.push(Edit {
            path: path.clone(),
            new,
        });
    }
    repo.edited(before, &stored).map(Ok)
}

/// `draft` with the files as a formatter left them. One that cannot be converted back stays as it was.
pub fn of_formatter(repo: &Repo, draft: TreeId, files: Vec<(RepoPath, Vec<u8>)>) -> Result<TreeId> {
    let mut stored = Vec::new();
    for (path, bytes) in files {
        if let Some(entry) = repo.entry(draft, &path)?
            && let Stored::Converted(converted) =
                store(repo, draft, &path, Some(&repo.blob(entry.id)?), &bytes)?
        {
            stored.push(Edit {
                path,
                new: Some((entry.mode, converted)),
            });
        }
    }
    repo.edited(draft, &stored)
}

fn store(
    repo: &Repo,
    tree: TreeId,
    path: &RepoPath,
    old: Option<&[u8]>,
    bytes: &[u8],
) -> Result<Stored> {
    let filter = repo.filter_of(tree, path)?;
    let clean = |bytes| repo.cleaned(tree, path, filter.as_deref(), bytes);
    // A fixer is shown the blob. Where cleaning that again would change it, its edit is not of the real file.
    let is_plain = old.is_none_or(|old| clean(old).is_ok_and(|again| again == old));
    Ok(match (&filter, is_plain) {
        (None, false) => Stored::Unconverted,
        (Some(name), false) => Stored::Refused(Refused::Filtered {
            path: path.clone(),
            filter: name.clone(),
        }),
        (_, true) => match clean(bytes) {
            Ok(converted) => Stored::Converted(converted),
            Err(cause) => Stored::Refused(Refused::Unstorable {
                path: path.clone(),
                cause,
            }),
        },
    })
}
