//! The history and tags that tests may ask git for.
//!
//! Objects are copied in layers, which all of a repository's sandboxes share. A layer holds what one commit adds to the
//! layers of its ancestors, so a command is lent nothing of another branch.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::{CommitId, Context, Digest, ObjectId, Result, os};
use crate::git::Repo;
use crate::snapshot::shared_dir;
use crate::store::files;

/// With more layers than this, the objects are copied afresh.
const MOST_LAYERS: usize = 100;
const DESCRIPTION: &str = "layer.json";

#[derive(Serialize, Deserialize)]
struct Layer {
    commit: CommitId,
    /// A clone that was deepened has more behind the same commit.
    is_shallow: bool,
    /// Those in the commit's history.
    tags: Vec<(String, ObjectId)>,
    /// Its own object folder, and those that it builds on.
    folders: Vec<PathBuf>,
}

/// Makes `folder` a checkout of `head`. Returns the folders of its objects, which the sandbox must be able to read.
pub fn lend(
    repo: &Repo,
    folder: &Path,
    head: CommitId,
    published: Option<CommitId>,
) -> Result<Vec<PathBuf>> {
    let (dir, _lock) = shared_dir(repo, "history")?;
    let layers = dir.join("layers");
    if files::paths_in(&layers).count() > MOST_LAYERS {
        os::remove_all(&layers).cannot(format_args!("remove {}", layers.display()))?;
    }
    // Most of the history is then copied once for all stories.
    if let Some(published) = published {
        layer_of(repo, &layers, published)?;
    }
    let layer = layer_of(repo, &layers, head)?;
    repo.make_checkout(folder, &layer.folders, head, &layer.tags)?;
    Ok(layer.folders)
}

fn layer_of(repo: &Repo, layers: &Path, commit: CommitId) -> Result<Layer> {
    let is_shallow = repo.is_shallow();
    let state = format!("{:?}", (commit, is_shallow, repo.references("refs/tags/")?));
    let own = layers.join(format!("{:.16}", Digest::of(&[state.as_bytes()])));
    if let Some(layer) = files::read_json(&own.join(DESCRIPTION)) {
        return Ok(layer);
    }

    let mut folders = vec![own.clone()];
    let mut known = Vec::new();
    for folder in files::paths_in(layers) {
        if let Some(below) = files::read_json::<Layer>(&folder.join(DESCRIPTION))
            && below.is_shallow == is_shallow
            && repo.has(below.commit.as_bytes())
            && repo.is_ancestor(below.commit, commit)?
        {
            known.push(ObjectId::from_bytes(below.commit.as_bytes()));
            folders.extend(below.folders);
        }
    }
    folders.sort();
    folders.dedup();

    let tags = repo.tags_behind(commit)?;
    let mut tips = Vec::from_iter(tags.iter().map(|(_, id)| *id));
    tips.push(ObjectId::from_bytes(commit.as_bytes()));
    files::make_dir(&own.join("pack"))?;
    repo.copy_objects(&own, &tips, &known)?;
    let layer = Layer {
        commit,
        is_shallow,
        tags,
        folders,
    };
    let description = serde_json::to_vec(&layer).cannot("describe the history")?;
    files::replace(&own.join(DESCRIPTION), &description)?;
    Ok(layer)
}
