//! Snapshots: disposable copies of a tree, outside the repository, for agents to work in.
//!
//! Writing a large tree out takes seconds, so a few copies are parked between uses. Before each use
//! every file is checked against a manifest, and whatever an agent touched is written anew.

mod content;
mod edits;
mod manifest;
mod pool;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::{fs, io};

pub use content::{belongs, is_safe, may_hold, real_path, shown_as};
use manifest::{Manifest, Written};
use pool::Slot;
pub use pool::{pool_dir, take_back};

use crate::base::{Context, RepoPath, Result, TreeId, os};
use crate::git::{LfsPointer, Repo};
use crate::rules::{Entry, Mode};

pub struct Snapshot {
    pub slot: Slot,
    root: PathBuf,
    written: Manifest,
}

#[derive(Clone, Copy)]
pub enum Form<'a> {
    ForAgent,
    /// Byte for byte, and the untracked folders that `is_cache` picks are left as they are.
    Exact {
        is_cache: &'a dyn Fn(&RepoPath) -> bool,
    },
}

impl Snapshot {
    /// A free slot of the pool called `lane`, to `fill`.
    pub fn take(repo: &Repo, lane: &str) -> Result<Self> {
        let slot = Slot::take(repo, lane)?;
        Ok(Self { root: slot.work_dir(), slot, written: Manifest::default() })
    }

    /// The tree as a model may see it: no name that an agent loads, no link that leads out, and secrets masked.
    pub fn for_agent(repo: &Repo, tree: TreeId) -> Result<Self> {
        let mut snapshot = Self::take(repo, "")?;
        let files = repo.files(tree)?.into_iter();
        let wanted = files.filter_map(|(path, entry)| Some((content::shown_as(&path, entry)?, entry))).collect();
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

    pub fn fill(&self, repo: &Repo, wanted: &BTreeMap<RepoPath, Entry>, form: Form<'_>) -> Result<Manifest> {
        let what = format_args!("make a snapshot in {}", self.root.display());
        let known = Manifest::read(&self.slot.manifest());
        let known_files = known.0.len();
        let mut manifest = self.sweep(known, wanted, form).or_else(|_| {
            os::remove_all(&self.slot.installed()).and_then(|()| os::make_empty_dir(&self.root)).cannot(what)?;
            Ok(Manifest::default())
        })?;

        let missing: Vec<_> = wanted.iter().filter(|(path, _)| !manifest.0.contains_key(path)).collect();
        repo.fetch_missing(missing.iter().map(|(_, entry)| entry.id))?;
        let root = &self.root;
        let exact = matches!(form, Form::Exact { .. });
        let (links, files): (Vec<_>, Vec<_>) = missing.into_iter().partition(|(_, entry)| entry.mode == Mode::Link);
        let is_as_known = files.is_empty() && manifest.0.len() == known_files;
        let written =
            repo.in_parallel(&files, |repo, &(path, &entry)| Self::write_file(repo, root, path, entry, exact))?;
        for (&(path, _), written) in files.iter().zip(written) {
            if let Some(written) = written {
                manifest.0.insert(path.clone(), written);
            }
        }
        // Links come last, so that no file is ever written through one.
        content::write_links(repo, &self.root, &links, exact)?;
        if !is_as_known {
            manifest.save(&self.slot.manifest()).cannot(what)?;
        }
        Ok(manifest)
    }

    /// Removes everything that is not provably a wanted file, and returns what is left.
    fn sweep(&self, mut known: Manifest, wanted: &BTreeMap<RepoPath, Entry>, form: Form<'_>) -> io::Result<Manifest> {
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
                let path = RepoPath::new([&folder, os::bytes_of(found.file_name().as_ref())].concat());
                if found.file_type()?.is_dir() {
                    if folders.contains(path.as_bytes()) {
                        todo.push([path.as_bytes(), b"/"].concat());
                        continue;
                    }
                    if matches!(form, Form::Exact { is_cache } if is_cache(&path)) && !wanted.contains_key(&path) {
                        continue;
                    }
                } else if let Some(written) = known.0.remove(&path)
                    && wanted.get(&path) == Some(&written.entry)
                    && let metadata = found.metadata()?
                    && os::stamp(&metadata) == written.stamp
                    // Its content may have been fetched since.
                    && !(matches!(form, Form::ForAgent) && LfsPointer::is_at(&found.path(), metadata.len()))
                {
                    kept.0.insert(path, written);
                    continue;
                }
                os::remove_all(&found.path())?;
            }
        }
        Ok(kept)
    }

    fn write_file(repo: &Repo, root: &Path, path: &RepoPath, entry: Entry, exact: bool) -> Result<Option<Written>> {
        let target = root.join(os::path_of(path.as_bytes()));
        let what = format_args!("copy {path} to a snapshot");
        let create = || os::create_new(&target, entry.mode == Mode::Executable);
        let created = create().or_else(|error| match (error.kind(), target.parent()) {
            (ErrorKind::NotFound, Some(folder)) => fs::create_dir_all(folder).and_then(|()| create()),
            _ => Err(error),
        });
        let mut file = match created {
            // Two names that this file system takes for one. The brief still shows both.
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(None),
            file => file.cannot(what)?,
        };
        let bytes = if exact { repo.blob(entry.id)? } else { content::for_agent(repo, entry)? };
        file.write_all(&bytes).cannot(what)?;
        Ok(Some(Written { entry, stamp: os::stamp(&file.metadata().cannot(what)?) }))
    }
}
