//! Where snapshots live: numbered slots under the temporary folder, each held by a lock.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::trash::{self, discard};
use crate::base::{Context, Digest, Notify, Result, interrupt, os};
use crate::git::Repo;
use crate::store::files;

/// Slots of one repository whose copy is kept for the next use.
pub const KEPT: usize = 4;
/// A slot that was not used for this long is emptied.
const IDLE: Duration = Duration::from_secs(3 * 24 * 3600);

const HANDED_OUT: &str = "caller-";

/// Removes a snapshot that was handed out.
pub fn take_back(snapshot: &Path) {
    let ours = |dir: &&Path| {
        dir.file_name()
            .is_some_and(|name| name.to_string_lossy().starts_with(HANDED_OUT))
    };
    if let Some(dir) = snapshot.parent().filter(ours) {
        let _ = os::remove_all(dir);
    }
}

pub struct Slot {
    dir: PathBuf,
    keep: bool,
    _lock: File,
}

/// Never inside a repository, where an agent's `git` would find its way back.
pub fn pool_dir() -> Result<PathBuf> {
    let outside = |dir: &PathBuf| !dir.ancestors().any(|above| above.join(".git").exists());
    let temporary = std::env::temp_dir()
        .canonicalize()
        .ok()
        .filter(outside)
        .unwrap_or_else(|| "/tmp".into());
    let dir = temporary.join(format!("git-redteam-{}", os::user_id()));
    os::private_dir(&dir)
        .and_then(|()| dir.canonicalize())
        .cannot(format_args!("use {} for snapshots", dir.display()))
        .map_err(|error| error.hint("point TMPDIR at a folder that you can write in"))
}

/// A folder that all the repository's slots share, with its lock. It is cleared away like a slot.
pub fn shared_dir(repo: &Repo, name: &str) -> Result<(PathBuf, File)> {
    let pool = pool_dir()?;
    let owner = os::bytes_of(repo.common_dir());
    let dir = pool.join(format!("{:.12}-{name}", Digest::of(&[owner])));
    let turn = files::lock(&pool.join("lock"))?;
    files::replace(&dir.join("owner"), owner)?;
    drop(turn);
    let lock = files::lock(&dir.join("lock"))?;
    Ok((dir, lock))
}

/// The first slot of `lane`, to read in without holding it. That counts as a use.
pub fn slot_dir(repo: &Repo, lane: &str) -> Result<PathBuf> {
    let dir = numbered(&pool_dir()?, repo, lane, 0);
    let _ = os::touch(&dir.join("owner"));
    Ok(dir)
}

/// The names of one lane's slots have one length.
fn numbered(pool: &Path, repo: &Repo, lane: &str, number: usize) -> PathBuf {
    let owner = Digest::of(&[os::bytes_of(repo.common_dir())]);
    pool.join(format!("{owner:.12}-{lane}{number:03}"))
}

/// Every folder that has an owner, or should have.
pub fn slots(pool: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    files::paths_in(pool).filter(|dir| dir.is_dir() && !dir.ends_with(trash::FOLDER))
}

impl Slot {
    /// Each `lane` has slots of its own, so that what one kind of work leaves behind never meets another.
    pub fn take(repo: &Repo, lane: &str) -> Result<Self> {
        let mut number = 0;
        loop {
            if let Some(slot) = Self::try_to_take(repo, lane, number)? {
                return Ok(slot);
            }
            number += 1;
        }
    }

    /// One of the first `most` slots of `lane`, once it is free.
    pub fn wait_for(
        repo: &Repo,
        lane: &str,
        most: usize,
        notify: Option<&dyn Notify>,
    ) -> Result<Self> {
        let mut waiting = None;
        loop {
            for number in 0..most {
                if let Some(slot) = Self::try_to_take(repo, lane, number)? {
                    return Ok(slot);
                }
            }
            waiting.get_or_insert_with(|| {
                notify.map(|notify| notify.working("waiting for another setup or test run"))
            });
            interrupt::check()?;
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    fn try_to_take(repo: &Repo, lane: &str, number: usize) -> Result<Option<Self>> {
        let pool = pool_dir()?;
        let owner = os::bytes_of(repo.common_dir());
        // Slots are taken and removed one process at a time.
        let turn = files::lock(&pool.join("lock"))?;
        if number == 0 {
            clear_abandoned(&pool);
        }
        let dir = numbered(&pool, repo, lane, number);
        let Some(lock) = files::try_lock(&dir.join("lock"))? else {
            return Ok(None);
        };
        let slot = Self {
            dir,
            keep: number < KEPT,
            _lock: lock,
        };
        let what = format_args!("prepare {}", slot.dir.display());
        fs::write(slot.dir.join("owner"), owner).cannot(what)?;
        drop(turn);
        os::make_empty_dir(&slot.scratch_dir()).cannot(what)?;
        // After a kill the copy is still in its place. Either way it is checked before it is used.
        let _ = fs::rename(slot.dir.join("parked"), slot.work_dir());
        Ok(Some(slot))
    }

    /// It gets a folder like a slot's, so that it is cleared like one if no report ever comes.
    pub fn hand_out(&self, name: &str) -> Result<PathBuf> {
        let dir = self.dir.with_file_name(format!("{HANDED_OUT}{name}"));
        let snapshot = dir.join("snapshot");
        let _turn = files::lock(&self.dir.with_file_name("lock"))?;
        os::make_empty_dir(&dir)
            .and_then(|()| fs::copy(self.dir.join("owner"), dir.join("owner")))
            .and_then(|_| fs::rename(self.work_dir(), &snapshot))
            .cannot(format_args!("prepare {}", dir.display()))?;
        // Without it, every file counts as edited.
        let _ = fs::rename(self.manifest(), dir.join("manifest"));
        Ok(snapshot)
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn work_dir(&self) -> PathBuf {
        self.dir.join("snapshot")
    }

    pub fn scratch_dir(&self) -> PathBuf {
        self.dir.join("scratch")
    }

    /// The sandbox's home folder, which is kept like a cache.
    pub fn home_dir(&self) -> PathBuf {
        self.dir.join("home")
    }

    /// Says which installation and which caches it holds.
    pub fn installed(&self) -> PathBuf {
        self.dir.join("installed")
    }

    /// Lists what was added to the installation for files that the setup has not seen.
    pub fn added(&self) -> PathBuf {
        self.dir.join("added")
    }

    /// Says under which attributes and filters the files were written.
    pub fn conversion(&self) -> PathBuf {
        self.dir.join("conversion")
    }

    pub fn manifest(&self) -> PathBuf {
        self.dir.join("manifest")
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if !self.keep
            || interrupt::raised()
            || fs::rename(self.work_dir(), self.dir.join("parked")).is_err()
        {
            let _ = discard(&self.work_dir());
            let _ = fs::remove_file(self.manifest());
        }
        if !self.keep {
            let _ = discard(&self.home_dir());
            let _ = fs::remove_file(self.installed());
        }
        let _ = os::remove_all(&self.scratch_dir());
    }
}

/// Removes the slots of repositories that are gone or idle.
fn clear_abandoned(pool: &Path) {
    for dir in slots(pool) {
        let owner = dir.join("owner");
        let gone = !fs::read(&owner).is_ok_and(|path| os::path_of(&path).exists());
        if (gone || files::is_older(&owner, IDLE))
            && let Ok(Some(_lock)) = files::try_lock(&dir.join("lock"))
        {
            let _ = discard(&dir);
        }
    }
}
