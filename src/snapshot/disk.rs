//! The disk that snapshots and caches take: measuring it, bounding it, and giving it back.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use walkdir::WalkDir;

use super::pool::{pool_dir, slots};
use super::trash::discard;
use crate::base::Result;
use crate::base::process::{os, threads};
use crate::git::Repo;
use crate::store::files;

/// Past this, the copies of the projects that were used longest ago are removed.
pub const MOST_BYTES: u64 = 10_000_000_000;
/// Measuring walks every file, so it is not done more often.
const INTERVAL: Duration = Duration::from_secs(600);
/// A project that was used since then is in use, and stays.
const IN_USE: Duration = Duration::from_secs(3600);

fn size_of(dir: &Path) -> u64 {
    WalkDir::new(dir)
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.metadata().ok())
        .map(|file| file.len())
        .sum()
}

fn belongs_to(slot: &Path, repo: &Repo) -> bool {
    fs::read(slot.join("owner")).is_ok_and(|owner| os::path_of(&owner) == repo.common_dir())
}

/// One that a command holds stays. Says whether it went.
fn remove(pool: &Path, slot: &Path) -> Result<bool> {
    let _turn = files::lock(&pool.join("lock"))?;
    Ok(files::try_lock(&slot.join("lock"))?.is_some_and(|_held| discard(slot).is_ok()))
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

/// It is housekeeping, so nobody waits for it, and a failure is passed over. The copies of `repo` stay.
pub fn trim(repo: &Repo) {
    let Ok(pool) = pool_dir() else { return };
    let stamp = pool.join("trimmed");
    if stamp.exists() && !files::is_older(&stamp, INTERVAL) {
        return;
    }
    let own = os::bytes_of(repo.common_dir()).to_vec();
    threads::in_the_background(move || {
        remove_idle_projects(&pool, &own);
        // A short command ends before this, and leaves the work to the next.
        let _ = fs::write(stamp, "trimmed");
    });
}

fn remove_idle_projects(pool: &Path, own: &[u8]) {
    let owner = |slot: &PathBuf| slot.join("owner");
    let mut projects =
        slots(pool).into_group_map_by(|slot| fs::read(owner(slot)).unwrap_or_default());
    projects.retain(|name, slots| {
        name != own
            && slots
                .iter()
                .all(|slot| files::is_older(&owner(slot), IN_USE))
    });
    if projects.is_empty() {
        return;
    }
    let last_use = |slots: &Vec<PathBuf>| {
        slots
            .iter()
            .filter_map(|slot| owner(slot).metadata().ok()?.modified().ok())
            .max()
    };
    let mut total: u64 = slots(pool).map(|slot| size_of(&slot)).sum();
    for project in projects.into_values().sorted_by_key(last_use) {
        if total <= MOST_BYTES {
            break;
        }
        for slot in project {
            let size = size_of(&slot);
            if remove(pool, &slot).unwrap_or(false) {
                total = total.saturating_sub(size);
            }
        }
    }
}
