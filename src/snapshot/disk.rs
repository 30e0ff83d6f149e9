//! The disk that snapshots and caches take: measuring it, bounding it, and giving it back.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use walkdir::WalkDir;

use super::pool::pool_dir;
use crate::base::Result;
use crate::base::process::os;
use crate::git::Repo;
use crate::store::files;

/// Past this, the copies that were used longest ago are removed.
pub const MOST_BYTES: u64 = 500_000_000;
/// Measuring walks every file, so it is not done more often.
const INTERVAL: Duration = Duration::from_secs(600);
/// A copy that was used since then stays, or a project whose own copies pass the bound would be set up for every command.
const IN_USE: Duration = Duration::from_secs(3600);

fn size_of(dir: &Path) -> u64 {
    WalkDir::new(dir)
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.metadata().ok())
        .map(|file| file.len())
        .sum()
}

fn slots(pool: &Path) -> impl Iterator<Item = PathBuf> {
    files::paths_in(pool).filter(|dir| dir.is_dir())
}

fn belongs_to(slot: &Path, repo: &Repo) -> bool {
    fs::read(slot.join("owner")).is_ok_and(|owner| os::path_of(&owner) == repo.common_dir())
}

/// One that a command holds stays. Says whether it went.
fn remove(pool: &Path, slot: &Path) -> Result<bool> {
    let _turn = files::lock(&pool.join("lock"))?;
    Ok(files::try_lock(&slot.join("lock"))?.is_some_and(|_held| os::remove_all(slot).is_ok()))
}

/// Their folder, and the bytes of this repository's and of all.
pub fn usage(repo: &Repo) -> Result<(PathBuf, u64, u64)> {
    let pool = pool_dir()?;
    let (mut own, mut all) = (0, 0);
    for slot in slots(&pool) {
        let size = size_of(&slot);
        all += size;
        own += if belongs_to(&slot, repo) { size } else { 0 };
    }
    Ok((pool, own, all))
}

pub fn clear(repo: &Repo) -> Result<()> {
    let pool = pool_dir()?;
    slots(&pool)
        .filter(|slot| belongs_to(slot, repo))
        .try_for_each(|slot| remove(&pool, &slot).map(drop))
}

/// It is housekeeping, so a failure is passed over.
pub fn trim() {
    let Ok(pool) = pool_dir() else { return };
    let stamp = pool.join("trimmed");
    if (stamp.exists() && !files::is_older(&stamp, INTERVAL))
        || files::replace(&stamp, b"").is_err()
    {
        return;
    }
    let used = |slot: &PathBuf| {
        fs::metadata(slot.join("owner"))
            .and_then(|file| file.modified())
            .ok()
    };
    let mut sized = Vec::from_iter(slots(&pool).map(|slot| (used(&slot), size_of(&slot), slot)));
    sized.sort();
    let mut total: u64 = sized.iter().map(|(_, size, _)| size).sum();
    for (_, size, slot) in sized {
        if total > MOST_BYTES
            && files::is_older(&slot.join("owner"), IN_USE)
            && remove(&pool, &slot).unwrap_or(false)
        {
            total -= size;
        }
    }
}
