//! Removing a large folder without making anybody wait for it.

use std::path::Path;
use std::{fs, io};

use walkdir::WalkDir;

use super::pool::pool_dir;
use crate::base::{Command, Error, os};
use crate::store::random_hex;

pub const FOLDER: &str = "trash";
/// Up to this many files are gone sooner than a program is started.
const FEW: usize = 200;
/// It also takes what an earlier one was kept from finishing. Go makes the folders of its downloads read-only.
const EMPTY_IT: &str =
    "(trap '' HUP INT; chmod -R u+rwX ./*; rm -rf ./*) </dev/null >/dev/null 2>&1 &";

/// When this returns, nothing is at `path`, which lies in the pool.
pub fn discard(path: &Path) -> io::Result<()> {
    let is_large = WalkDir::new(path)
        .follow_root_links(false)
        .into_iter()
        .nth(FEW)
        .is_some();
    if !is_large {
        return os::remove_all(path);
    }
    let failure = |error: Error| io::Error::other(error.message);
    let trash = pool_dir().map_err(failure)?.join(FOLDER);
    fs::create_dir_all(&trash)?;
    fs::rename(path, trash.join(random_hex(8).map_err(failure)?))?;
    let _ = Command::new("/bin/sh", &trash).args(["-c", EMPTY_IT]).run();
    Ok(())
}
