//! Marker files. Each describes work that is under way, and is locked for as long as its process lives.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{files, random_hex};
use crate::base::{Context, Result};

/// `None` once the work has ended.
pub fn read<T: DeserializeOwned>(marker: &Path) -> Option<T> {
    let file = File::open(marker)
        .ok()
        .filter(|file| file.try_lock_shared().is_err())?;
    serde_json::from_reader(file).ok()
}

pub fn running<T: DeserializeOwned>(dir: &Path) -> Vec<T> {
    files::json_in(dir)
        .filter_map(|marker| read(&marker))
        .collect()
}

/// Adds a marker, and clears away those of ended work that `is_stale` picks. The caller holds a lock on the folder.
pub fn create(
    dir: &Path,
    work: &impl Serialize,
    is_stale: impl Fn(&Path) -> bool,
) -> Result<(PathBuf, File)> {
    for marker in files::json_in(dir)
        .filter(|marker| read::<serde::de::IgnoredAny>(marker).is_none() && is_stale(marker))
    {
        let _ = fs::remove_file(marker);
    }
    let marker = dir.join(format!("{}.json", random_hex(8)?));
    let what = format_args!("write {}", marker.display());
    let mut lock = files::lock(&marker)?;
    lock.write_all(&serde_json::to_vec(work).cannot(what)?)
        .cannot(what)?;
    Ok((marker, lock))
}
