//! The files that are read back from the copy once a command has ended. None is reached through a link.

use std::fs;
use std::path::{Path, PathBuf};

use super::NotRun;
use super::checkout::Checkout;
use crate::base::{RepoPath, os, reports_matching};

const LARGEST: u64 = 512 << 20;

#[derive(Clone, Copy)]
pub enum Outputs<'a> {
    None,
    /// A file, a folder or a glob. What is there before the command runs is removed.
    Reports(&'a RepoPath),
    /// Files of the tree.
    Files(&'a [RepoPath]),
}

impl Outputs<'_> {
    pub(super) fn clear(self, root: &Path, checkout: &Checkout) -> Result<(), NotRun> {
        if let Self::Reports(_) = self {
            for (_, old) in self.places(root, checkout) {
                os::remove_all(&old).map_err(|cause| NotRun::OldReport(cause.to_string()))?;
            }
        }
        Ok(())
    }

    pub(super) fn read(
        self,
        root: &Path,
        checkout: &Checkout,
    ) -> Result<Vec<(RepoPath, Vec<u8>)>, NotRun> {
        let mut files = Vec::new();
        let mut size = 0;
        for (name, path) in self.places(root, checkout) {
            let Some(file) = fs::symlink_metadata(&path)
                .ok()
                .filter(fs::Metadata::is_file)
            else {
                continue;
            };
            size += file.len();
            if size > LARGEST {
                return Err(NotRun::LargeReport(LARGEST >> 20));
            }
            let bytes = fs::read(path)
                .map_err(|cause| NotRun::Unreadable(name.clone(), cause.to_string()))?;
            files.push((name, bytes));
        }
        Ok(files)
    }

    fn places(self, root: &Path, checkout: &Checkout) -> Vec<(RepoPath, PathBuf)> {
        let names = match self {
            Self::None => Vec::new(),
            Self::Files(paths) => paths.to_vec(),
            Self::Reports(pattern) => match reports_matching(root, os::path_of(pattern.as_bytes()))
            {
                None => vec![pattern.clone()],
                Some(paths) => {
                    let names = paths.iter().filter_map(|path| {
                        Some(RepoPath::new(os::bytes_of(path.strip_prefix(root).ok()?)))
                    });
                    // A pattern may also fit a fixture, or the project's own `pom.xml`.
                    names
                        .filter(|name| !checkout.files.contains_key(name))
                        .collect()
                }
            },
        };
        let placed = |name: RepoPath| {
            without_links(root, os::path_of(name.as_bytes())).map(|path| (name, path))
        };
        names.into_iter().filter_map(placed).collect()
    }
}

/// `relative` under `root`, unless the way there leads out or through a link.
pub(super) fn without_links(root: &Path, relative: &Path) -> Option<PathBuf> {
    let inside = relative.is_relative()
        && relative.file_name().is_some()
        && relative.iter().all(|part| part != "..");
    let direct = relative
        .ancestors()
        .skip(1)
        .all(|folder| !root.join(folder).is_symlink());
    (inside && direct).then(|| root.join(relative))
}
