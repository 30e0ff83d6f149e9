//! Installing a hook without losing the one that was there.

use std::fs;
use std::path::{Path, PathBuf};

use crate::model::error::{Context, Error, Result};
use crate::store::files;

const MARK: &[u8] = b"# Installed by git-redteam";

pub struct Hook {
    name: &'static str,
    script: &'static str,
}

pub const PRE_PUSH: Hook = Hook { name: "pre-push", script: include_str!("../../hooks/pre-push") };

pub struct Installed {
    pub path: PathBuf,
    /// The hook that was there before.
    pub kept: Option<PathBuf>,
}

fn is_there(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok()
}

fn is_ours(path: &Path) -> bool {
    fs::read(path)
        .is_ok_and(|script| script.split(|&byte| byte == b'\n').nth(1).is_some_and(|line| line.starts_with(MARK)))
}

impl Hook {
    fn paths(&self, dir: &Path) -> (PathBuf, PathBuf) {
        (dir.join(self.name), dir.join(format!("{}.before-redteam", self.name)))
    }

    pub fn install(&self, dir: &Path) -> Result<Installed> {
        let (path, kept) = self.paths(dir);
        if is_there(&path) && !is_ours(&path) {
            if is_there(&kept) && fs::read(&kept).ok() != fs::read(&path).ok() {
                return Err(Error::usage(format!(
                    "{} has replaced our hook, and an earlier hook is still kept as {}",
                    path.display(),
                    kept.display()
                ))
                .hint("merge the two by hand, or delete the one that you no longer need; then run this again"));
            }
            fs::rename(&path, &kept).cannot(format_args!("move {} aside", path.display()))?;
        }
        let binary = std::env::current_exe().cannot("find this program's own path")?;
        let script = self.script.replace("@BINARY@", &binary.to_string_lossy().replace('\'', r"'\''"));
        files::replace_as(&path, script.as_bytes(), true)?;
        Ok(Installed { path, kept: is_there(&kept).then_some(kept) })
    }

    /// `None` if ours was not there.
    pub fn uninstall(&self, dir: &Path) -> Result<Option<Installed>> {
        let (path, kept) = self.paths(dir);
        if !is_ours(&path) {
            return Ok(None);
        }
        let restored = is_there(&kept);
        if restored { fs::rename(&kept, &path) } else { fs::remove_file(&path) }
            .cannot(format_args!("remove {}", path.display()))?;
        Ok(Some(Installed { path, kept: restored.then_some(kept) }))
    }
}
