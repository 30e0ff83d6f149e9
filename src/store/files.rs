//! Writing files so that a crash leaves the old content or the new, and locks that die with their holder.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use crate::base::{Context, Error, Result, fault, os};

pub fn make_dir(dir: &Path) -> Result<()> {
    let new = Vec::from_iter(dir.ancestors().take_while(|folder| !folder.exists()));
    fs::create_dir_all(dir).cannot(format_args!("create {}", dir.display()))?;
    for folder in new.into_iter().rev() {
        os::share_like_its_folder(folder);
    }
    Ok(())
}

/// What is in a folder; nothing, if there is no such folder.
pub fn paths_in(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

pub fn json_in(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    paths_in(dir).filter(|path| {
        path.extension()
            .is_some_and(|extension| extension == "json")
    })
}

/// `None` for a file that is missing or damaged.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

pub fn is_older(path: &Path, age: Duration) -> bool {
    let modified = path.metadata().and_then(|metadata| metadata.modified());
    modified.is_ok_and(|at| at.elapsed().is_ok_and(|own| own > age))
}

/// `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        other => other
            .map(Some)
            .cannot(format_args!("read {}", path.display())),
    }
}

/// The content, under a temporary name beside `path`.
fn stage(path: &Path, content: &[u8], executable: bool) -> Result<NamedTempFile> {
    let dir = path.parent().unwrap_or(Path::new("."));
    let what = format_args!("write {}", path.display());
    make_dir(dir)?;
    let mut file = tempfile::Builder::new()
        .prefix(".redteam-")
        .make_in(dir, |at| os::create_new(at, executable))
        .cannot(what)?;
    os::share_like_its_folder(file.path());
    fault::point()
        .and_then(|()| file.as_file_mut().write_all(content))
        .cannot(what)?;
    Ok(file)
}

pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    replace_as(path, content, false)
}

pub fn replace_as(path: &Path, content: &[u8], executable: bool) -> Result<()> {
    stage(path, content, executable)?
        .persist(path)
        .map(drop)
        .cannot(format_args!("write {}", path.display()))
}

/// The permissions are set before the content is written, so that a private file is never open to others.
pub fn replace_with_permissions(
    path: &Path,
    content: &[u8],
    permissions: fs::Permissions,
) -> Result<()> {
    let what = format_args!("write {}", path.display());
    let mut file = stage(path, b"", false)?;
    file.as_file().set_permissions(permissions).cannot(what)?;
    file.as_file_mut().write_all(content).cannot(what)?;
    file.persist(path).map(drop).cannot(what)
}

/// Never overwrites.
pub fn create(path: &Path, content: &[u8]) -> Result<()> {
    match stage(path, content, false)?.persist_noclobber(path) {
        Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Err(collision(path)),
        other => other
            .map(drop)
            .cannot(format_args!("write {}", path.display())),
    }
}

pub fn collision(path: &Path) -> Error {
    Error::usage(format!(
        "Collision: {} already exists, and a pass file is never overwritten",
        path.display()
    ))
    .hint("leave out --pass to take the next number, or name another --cycle")
}

/// It is made if it is not there.
pub fn append_to(path: &Path) -> Result<File> {
    path.parent().map_or(Ok(()), make_dir)?;
    let file = File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(path);
    os::share_like_its_folder(path);
    file.cannot(format_args!("open {}", path.display()))
}

/// Waits for the lock. It is held until the file is dropped, or the process dies.
pub fn lock(path: &Path) -> Result<File> {
    let file = append_to(path)?;
    file.lock()
        .cannot(format_args!("lock {}", path.display()))?;
    Ok(file)
}

/// `None` while somebody else holds it.
pub fn try_lock(path: &Path) -> Result<Option<File>> {
    let file = append_to(path)?;
    match file.try_lock() {
        Err(fs::TryLockError::WouldBlock) => Ok(None),
        other => other
            .map(|()| Some(file))
            .cannot(format_args!("lock {}", path.display())),
    }
}
