//! Snapshots: disposable copies of a tree, outside the repository, for agents to work in.
//!
//! Writing a large tree out takes seconds, so a few copies are parked between uses. Before each use
//! every file is checked against a manifest, and whatever an agent touched is written anew.

mod content;
mod edits;
mod installed;
mod manifest;
mod pool;
pub mod trial;

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

pub use content::{belongs, may_hold};
use manifest::{Manifest, Written};
use pool::Slot;
pub use pool::take_back;
use walkdir::WalkDir;

use crate::model::error::{Context, Result};
use crate::model::history::{Entry, Mode};
use crate::model::id::TreeId;
use crate::model::path::RepoPath;
use crate::process::{interrupt, os};
use crate::repo::Repo;

pub struct Snapshot {
    slot: Slot,
    root: PathBuf,
    written: Manifest,
}

#[derive(Clone, Copy)]
enum Form<'a> {
    ForAgent,
    /// Byte for byte, and the untracked folders that `is_cache` picks are left as they are.
    Exact {
        is_cache: &'a dyn Fn(&RepoPath) -> bool,
    },
}

impl Snapshot {
    /// The tree as a model may see it: no agent instructions, no link that leads out, and secrets masked.
    pub fn for_agent(repo: &Repo, tree: TreeId) -> Result<Self> {
        let slot = Slot::take(repo, "")?;
        let root = slot.work_dir();
        let mut snapshot = Self { slot, root, written: Manifest::default() };
        let mut wanted: BTreeMap<RepoPath, Entry> = repo.files(tree)?.into_iter().collect();
        wanted.retain(|path, entry| content::belongs(path, *entry));
        snapshot.written = snapshot.fill(repo, &wanted, Form::ForAgent)?;
        Ok(snapshot)
    }

    /// Moves it to where it outlives this process, until `take_back`.
    pub fn hand_out(self, name: &str) -> Result<PathBuf> {
        self.slot.hand_out(name)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// An empty folder beside the snapshot, for files that an agent's CLI needs.
    pub fn scratch(&self) -> PathBuf {
        self.slot.scratch_dir()
    }

    fn fill(&self, repo: &Repo, wanted: &BTreeMap<RepoPath, Entry>, form: Form<'_>) -> Result<Manifest> {
        let what = format_args!("make a snapshot in {}", self.root.display());
        let known = Manifest::take(&self.slot.manifest());
        let mut manifest = self.sweep(&known, wanted, form).or_else(|_| {
            os::remove_all(&self.slot.installed())
                .and_then(|()| os::remove_all(&self.root))
                .and_then(|()| fs::create_dir(&self.root))
                .map(|()| Manifest::default())
                .cannot(what)
        })?;

        let missing: Vec<_> = wanted.iter().filter(|(path, _)| !manifest.0.contains_key(path)).collect();
        repo.fetch_missing(missing.iter().map(|(_, entry)| entry.id))?;
        let (root, exact) = (&self.root, matches!(form, Form::Exact { .. }));
        let (links, files): (Vec<_>, Vec<_>) = missing.into_iter().partition(|(_, entry)| entry.mode == Mode::Link);
        manifest.0.extend(
            repo.in_parallel(&files, |repo, share| Self::write_files(repo, root, share, exact))?.into_iter().flatten(),
        );
        // Links come last, so that no file is ever written through one.
        content::write_links(repo, &self.root, &links, exact)?;
        manifest.save(&self.slot.manifest()).cannot(what)?;
        Ok(manifest)
    }

    /// Removes everything that is not provably a wanted file, and returns what is left.
    fn sweep(&self, known: &Manifest, wanted: &BTreeMap<RepoPath, Entry>, form: Form<'_>) -> std::io::Result<Manifest> {
        let folders: HashSet<&[u8]> = wanted
            .keys()
            .flat_map(|path| memchr::memchr_iter(b'/', path.as_bytes()).map(|at| &path.as_bytes()[..at]))
            .collect();
        if !fs::symlink_metadata(&self.root)?.is_dir() {
            return Err(std::io::Error::other("the snapshot is not a folder"));
        }
        let (mut kept, mut walk) = (Manifest::default(), WalkDir::new(&self.root).min_depth(1).into_iter());
        while let Some(found) = walk.next() {
            let found = found?;
            let relative = os::bytes_of(found.path().strip_prefix(&self.root).map_err(std::io::Error::other)?);
            if found.file_type().is_dir() {
                if folders.contains(relative) {
                    continue;
                }
                walk.skip_current_dir();
                let path = RepoPath::new(relative);
                if matches!(form, Form::Exact { is_cache } if is_cache(&path)) && !wanted.contains_key(&path) {
                    continue;
                }
            } else if let Some((path, written)) = known.0.get_key_value(&RepoPath::new(relative))
                && wanted.get(path) == Some(&written.entry)
                && os::stamp(&found.metadata()?) == written.stamp
            {
                kept.0.insert(path.clone(), *written);
                continue;
            }
            os::remove_all(found.path())?;
        }
        Ok(kept)
    }

    fn write_files(
        repo: &Repo,
        root: &Path,
        files: &[(&RepoPath, &Entry)],
        exact: bool,
    ) -> Result<Vec<(RepoPath, Written)>> {
        let (mut written, mut folder) = (Vec::new(), root.to_owned());
        for &(path, &entry) in files {
            interrupt::check()?;
            let (target, what) = (root.join(os::path_of(path.as_bytes())), format_args!("copy {path} to a snapshot"));
            if let Some(parent) = target.parent().filter(|parent| *parent != folder) {
                fs::create_dir_all(parent).cannot(what)?;
                folder = parent.to_owned();
            }
            let mut file = match os::create_new(&target, entry.mode == Mode::Executable) {
                // Two names that this file system takes for one. The brief still shows both.
                Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => continue,
                file => file.cannot(what)?,
            };
            let bytes = if exact { repo.blob(entry.id)? } else { content::for_agent(repo, entry)? };
            file.write_all(&bytes).cannot(what)?;
            written.push((path.clone(), Written { entry, stamp: os::stamp(&file.metadata().cannot(what)?) }));
        }
        Ok(written)
    }
}
