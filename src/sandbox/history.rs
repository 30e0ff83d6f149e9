//! The history and tags that tests may ask git for. One copy of the objects serves all of a repository's sandboxes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::base::{CommitId, Context, ObjectId, Result, decode_lossy, os};
use crate::git::Repo;
use crate::snapshot::shared_dir;
use crate::store::files;

/// Each new commit adds a pack of a few files. With more files than this, the objects are copied afresh.
const MOST_FILES: usize = 300;

/// Makes `folder` a checkout of `head`. Returns the folder of its objects, which the sandbox must be able to read.
pub fn lend(repo: &Repo, folder: &Path, head: CommitId) -> Result<PathBuf> {
    let (dir, _lock) = shared_dir(repo, "history")?;
    let objects = dir.join("objects");
    let list = objects.join("tips");
    // A clone that was deepened has more behind the same tips.
    let depth = if repo.is_shallow() {
        "shallow"
    } else {
        "whole"
    };
    let mut listed = decode_lossy(&files::read(&list)?.unwrap_or_default());
    if !listed.starts_with(depth) || files::paths_in(&objects.join("pack")).count() > MOST_FILES {
        os::remove_all(&objects).cannot(format_args!("remove {}", objects.display()))?;
        files::make_dir(&objects.join("pack"))?;
        listed = format!("{depth}\n");
    }

    let known: BTreeSet<ObjectId> = listed.lines().filter_map(ObjectId::parse).collect();
    let mut tags = repo.references("refs/tags/")?;
    tags.retain(|(_, id)| known.contains(id) || repo.has(id.as_bytes()));
    let tips = tags
        .iter()
        .map(|(_, id)| *id)
        .chain([ObjectId::from_bytes(head.as_bytes())]);
    let new: Vec<ObjectId> = tips.filter(|id| !known.contains(id)).collect();
    if !new.is_empty() {
        repo.copy_objects(&objects, &new, &Vec::from_iter(known))?;
        listed.extend(new.iter().map(|id| format!("{id}\n")));
        files::replace(&list, listed.as_bytes())?;
    }
    repo.make_checkout(folder, &objects, head, &tags)?;
    Ok(objects)
}
