//! Every file of an installation, by which it is copied from one slot to another and checked there.
//!
//! Installed files name the slot that they were made in: a script's first line, a link, a compiled module. All slots
//! have names of one length, so the name can be replaced in any of them, binary or not.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use memchr::memmem;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::base::{RepoPath, interrupt, os, threads};

/// Where a slot has the project.
pub const PROJECT: &str = "snapshot/";
/// Folders of installed packages, which no command has a reason to change.
const PACKAGES: &str = "node_modules site-packages .venv venv vendor deps registry mod repository";
/// Folders that their tools fill, empty and mend by themselves.
const SELF_MENDING: &str = "__pycache__ .cache .tmp .vite .vite-temp target .gradle _build";

#[derive(Serialize, Deserialize)]
pub struct Listing {
    /// The name of the slot that the files were made in.
    origin: String,
    /// By their paths in a slot. A folder comes before what it holds.
    items: Vec<(RepoPath, Kind)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Kind {
    Folder,
    Link,
    File,
    FileThatNamesItsSlot,
}

impl Listing {
    /// Of `tops` and all below them, but for `left_out`. All lie in `slot`.
    pub fn of(slot: &Path, tops: &[PathBuf], left_out: &[PathBuf]) -> io::Result<Self> {
        let origin = name_of(slot);
        let mut found = Vec::new();
        for top in tops {
            let walk = WalkDir::new(top).follow_root_links(false).into_iter();
            for entry in
                walk.filter_entry(|entry| !left_out.iter().any(|path| path == entry.path()))
            {
                found.push(entry?);
            }
        }
        let item = |entry: &walkdir::DirEntry| -> io::Result<_> {
            let kind = match entry.file_type() {
                kind if kind.is_dir() => Kind::Folder,
                kind if kind.is_symlink() => Kind::Link,
                kind if !kind.is_file() => return Ok(None),
                _ if memmem::find(&fs::read(entry.path())?, origin.as_bytes()).is_some() => {
                    Kind::FileThatNamesItsSlot
                }
                _ => Kind::File,
            };
            let path = entry.path().strip_prefix(slot).map_err(io::Error::other)?;
            Ok(Some((RepoPath::new(os::bytes_of(path)), kind)))
        };
        let items = threads::each(&found, item)
            .into_iter()
            .filter_map(io::Result::transpose);
        Ok(Self {
            items: items.collect::<io::Result<_>>()?,
            origin,
        })
    }

    /// Copies what lies below `from/part`, as it is.
    pub fn copy_part(&self, from: &Path, part: &Path, to: &Path) -> io::Result<()> {
        let items = self
            .items
            .iter()
            .filter(|(path, _)| at(from, path).starts_with(part));
        self.copy(&Vec::from_iter(items), from, to, &self.origin)
    }

    /// Copies all, so that it works in `slot`.
    pub fn copy_to(&self, from: &Path, slot: &Path) -> io::Result<()> {
        self.copy(&Vec::from_iter(&self.items), from, slot, &name_of(slot))
    }

    fn copy(
        &self,
        items: &[&(RepoPath, Kind)],
        from: &Path,
        to: &Path,
        name: &str,
    ) -> io::Result<()> {
        if name.len() != self.origin.len() {
            return Err(io::Error::other("too many copies are in use"));
        }
        let renamed = |mut bytes: Vec<u8>| {
            for start in Vec::from_iter(memmem::find_iter(&bytes, &self.origin)) {
                bytes[start..start + name.len()].copy_from_slice(name.as_bytes());
            }
            bytes
        };
        let mut folder = PathBuf::new();
        for (path, kind) in items {
            let path = at(to, path);
            let wanted = if *kind == Kind::Folder {
                &path
            } else {
                path.parent().unwrap_or(to)
            };
            if !folder.starts_with(wanted) {
                fs::create_dir_all(wanted)?;
                wanted.clone_into(&mut folder);
            }
        }
        let copied = threads::each(items, |(path, kind)| {
            if interrupt::raised() {
                return Err(io::ErrorKind::Interrupted.into());
            }
            let source = at(from, path);
            let target = at(to, path);
            match kind {
                // PostgreSQL refuses a data folder that others can read.
                Kind::Folder => return os::close_like(&source, &target),
                Kind::Link => {
                    let leads_to = renamed(os::bytes_of(&fs::read_link(source)?).to_vec());
                    return os::symlink(os::path_of(&leads_to), &target);
                }
                Kind::File => drop(fs::copy(&source, &target)?),
                Kind::FileThatNamesItsSlot => {
                    fs::write(&target, renamed(fs::read(&source)?))?;
                    fs::set_permissions(&target, source.metadata()?.permissions())?;
                }
            }
            // Compiled modules and build tools go by it.
            File::open(target)?.set_modified(source.metadata()?.modified()?)
        });
        copied.into_iter().collect()
    }

    /// The plain files in the project, named from its top.
    pub fn project_files(&self) -> impl Iterator<Item = RepoPath> {
        let files = self
            .items
            .iter()
            .filter(|(_, kind)| matches!(kind, Kind::File | Kind::FileThatNamesItsSlot));
        files.filter_map(|(path, _)| {
            Some(RepoPath::new(
                path.as_bytes().strip_prefix(PROJECT.as_bytes())?,
            ))
        })
    }

    /// The files that `slot` has lost, and those of packages that were changed within `span`, in the units of `os::stamp`.
    pub fn damage_in(&self, slot: &Path, span: &Range<u64>) -> Vec<&RepoPath> {
        let is_damaged = |path: &RepoPath, kind: Kind| match fs::symlink_metadata(at(slot, path)) {
            Ok(file) => {
                span.contains(&os::stamp(&file)[0]) && kind != Kind::Folder && is_a_package(path)
            }
            Err(_) => is_a_package(path) || path.as_bytes().starts_with(PROJECT.as_bytes()),
        };
        let damaged = threads::each(&self.items, |(path, kind)| {
            is_damaged(path, *kind) && !is_self_mending(path)
        });
        let paths = self.items.iter().map(|(path, _)| path).zip(damaged);
        paths
            .filter_map(|(path, is_damaged)| is_damaged.then_some(path))
            .collect()
    }
}

pub fn is_a_package(path: &RepoPath) -> bool {
    is_in(path, PACKAGES)
}

pub fn is_self_mending(path: &RepoPath) -> bool {
    is_in(path, SELF_MENDING)
}

fn is_in(path: &RepoPath, folders: &str) -> bool {
    path.components()
        .any(|part| folders.split(' ').any(|name| name.as_bytes() == part))
}

fn at(slot: &Path, path: &RepoPath) -> PathBuf {
    slot.join(os::path_of(path.as_bytes()))
}

fn name_of(slot: &Path) -> String {
    slot.file_name().unwrap_or_default().display().to_string()
}
