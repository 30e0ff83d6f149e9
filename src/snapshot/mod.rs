//! Snapshots: disposable copies of a tree, outside the repository, for agents to work in.
//!
//! Writing a large tree out takes seconds, so a few copies are parked between uses. Before each use
//! every file is checked against a manifest, and whatever an agent touched is written anew.

mod content;
pub mod disk;
mod edits;
mod litter;
mod manifest;
mod pool;
mod trash;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

pub use content::{belongs, is_safe, may_hold, real_path, shown_as};
pub use edits::{Edits, Folder, Refused};
use manifest::{Manifest, Written};
use pool::Slot;
pub use pool::{KEPT, pool_dir, shared_dir, slot_dir, take_back};
pub use trash::discard;

use crate::base::{Context, Notify, RepoPath, Result, TreeId, os};
use crate::git::{LfsPointer, Repo};
use crate::rules::{Entry, Mode};

pub struct Snapshot {
    pub slot: Slot,
    root: PathBuf,
    written: Arc<Manifest>,
}

/// A file that a snapshot is to hold.
pub type Wanted<'a> = (&'a RepoPath, &'a Entry);

/// Whether an untracked path may stay. It is told whether that is a folder.
pub type Keeps<'a> = &'a dyn Fn(&RepoPath, bool) -> bool;

impl Snapshot {
    /// A free slot of the pool called `lane`, to `fill`.
    pub fn take(repo: &Repo, lane: &str) -> Result<Self> {
        Slot::take(repo, lane).map(Self::of)
    }

    /// The same for a lane with `most` slots.
    pub fn wait_for(
        repo: &Repo,
        lane: &str,
        most: usize,
        notify: Option<&dyn Notify>,
    ) -> Result<Self> {
        Slot::wait_for(repo, lane, most, notify).map(Self::of)
    }

    fn of(slot: Slot) -> Self {
        Self {
            root: slot.work_dir(),
            slot,
            written: Arc::default(),
        }
    }

    /// The tree as a model may see it: no name that an agent loads, no link that leads out, and secrets masked.
    pub fn for_agent(repo: &Repo, tree: TreeId) -> Result<Self> {
        let mut snapshot = Self::take(repo, "")?;
        let files = repo.files(tree)?.into_iter();
        let wanted = files
            .filter_map(|(path, entry)| Some((content::shown_as(&path, entry)?, entry)))
            .collect();
        snapshot.written = snapshot
            .fill(&wanted, &|_, _| false, |missing| {
                write_for_agent(repo, &snapshot.root, missing)
            })?
            .into();
        Ok(snapshot)
    }

    /// Moves it to where it outlives this process, until `take_back`.
    pub fn hand_out(self, name: &str) -> Result<PathBuf> {
        self.slot.hand_out(name)
    }

    pub fn folder(&self) -> Folder {
        Folder {
            root: self.root.clone(),
            written: self.written.clone(),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// An empty folder beside the snapshot, for files that an agent's CLI needs.
    pub fn scratch(&self) -> PathBuf {
        self.slot.scratch_dir()
    }

    /// Leaves `wanted` in it, and of all else only what `keeps` picks. `write` is given the files that are missing,
    /// and returns those that it has written.
    pub fn fill<'a>(
        &self,
        wanted: &'a BTreeMap<RepoPath, Entry>,
        keeps: Keeps<'_>,
        write: impl FnOnce(Vec<Wanted<'a>>) -> Result<Vec<Wanted<'a>>>,
    ) -> Result<Manifest> {
        let what = format_args!("make a snapshot in {}", self.root.display());
        let known = Manifest::read(&self.slot.manifest());
        let known_files = known.0.len();
        let mut manifest = self.sweep(known, wanted, keeps).or_else(|_| {
            os::remove_all(&self.slot.installed())
                .and_then(|()| os::make_empty_dir(&self.root))
                .cannot(what)?;
            Ok(Manifest::default())
        })?;

        let mut is_as_known = manifest.0.len() == known_files;
        for (path, &entry) in write(
            wanted
                .iter()
                .filter(|(path, _)| !manifest.0.contains_key(path))
                .collect(),
        )? {
            if let Ok(file) = fs::symlink_metadata(self.root.join(os::path_of(path.as_bytes())))
                && file.is_file()
            {
                manifest.0.insert(
                    path.clone(),
                    Written {
                        entry,
                        stamp: os::stamp(&file),
                    },
                );
                is_as_known = false;
            }
        }
        if !is_as_known {
            manifest.save(&self.slot.manifest()).cannot(what)?;
        }
        Ok(manifest)
    }

    /// Removes everything that is not provably a wanted file, and returns what is left.
    fn sweep(
        &self,
        mut known: Manifest,
        wanted: &BTreeMap<RepoPath, Entry>,
        keeps: Keeps<'_>,
    ) -> io::Result<Manifest> {
        let folders: HashSet<&[u8]> = wanted.keys().flat_map(RepoPath::ancestors).collect();
        if !fs::symlink_metadata(&self.root)?.is_dir() {
            return Err(std::io::Error::other("the snapshot is not a folder"));
        }
        let mut kept = Manifest(HashMap::with_capacity(known.0.len()));
        let mut todo = vec![Vec::new()];
        // Not walkdir, which looks each file up by its whole path.
        while let Some(folder) = todo.pop() {
            for found in fs::read_dir(self.root.join(os::path_of(&folder)))? {
                let found = found?;
                let path =
                    RepoPath::new([&folder, os::bytes_of(found.file_name().as_ref())].concat());
                let is_folder = found.file_type()?.is_dir();
                if folders.contains(path.as_bytes()) {
                    if is_folder {
                        todo.push([path.as_bytes(), b"/"].concat());
                        continue;
                    }
                } else if let Some(written) = known.0.remove(&path) {
                    if wanted.get(&path) == Some(&written.entry)
                        && let metadata = found.metadata()?
                        && os::stamp(&metadata) == written.stamp
                        // Its content may have been fetched since.
                        && LfsPointer::at(&found.path(), metadata.len()).is_none()
                    {
                        kept.0.insert(path, written);
                        continue;
                    }
                } else if !wanted.contains_key(&path) && keeps(&path, is_folder) {
                    continue;
                }
                os::remove_all(&found.path())?;
            }
        }
        Ok(kept)
    }
}

fn write_for_agent<'a>(
    repo: &Repo,
    root: &Path,
    missing: Vec<Wanted<'a>>,
) -> Result<Vec<Wanted<'a>>> {
    repo.fetch_missing(missing.iter().map(|(_, entry)| entry.id))?;
    let (links, files): (Vec<_>, Vec<_>) = missing
        .into_iter()
        .partition(|(_, entry)| entry.mode == Mode::Link);
    let written = repo.in_parallel(&files, |repo, &file| {
        Ok(write_file(repo, root, file)?.then_some(file))
    })?;
    // Links come last, so that no file is ever written through one.
    content::write_links(repo, root, &links)?;
    Ok(written.into_iter().flatten().collect())
}

/// False where this file system takes its name for another's. The brief still shows both.
fn write_file(repo: &Repo, root: &Path, (path, &entry): Wanted<'_>) -> Result<bool> {
    let target = root.join(os::path_of(path.as_bytes()));
    let what = format_args!("copy {path} to a snapshot");
    let create = || os::create_new(&target, entry.mode == Mode::Executable);
    let created = create().or_else(|error| match (error.kind(), target.parent()) {
        (ErrorKind::NotFound, Some(folder)) => fs::create_dir_all(folder).and_then(|()| create()),
        _ => Err(error),
    });
    match created {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        file => file
            .cannot(what)?
            .write_all(&content::for_agent(repo, entry)?)
            .cannot(what)
            .map(|()| true),
    }
}
