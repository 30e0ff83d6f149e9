//! What a command can reach, as lists of real paths that every mechanism can enforce.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// As many links in a row as Linux follows.
const MOST_LINKS: usize = 40;

#[derive(Clone, Default)]
pub struct Access {
    pub(super) read: BTreeSet<PathBuf>,
    pub(super) write: BTreeSet<PathBuf>,
    /// The links on the way to those, each with its target.
    pub(super) links: BTreeMap<PathBuf, PathBuf>,
    pub network: bool,
    /// The machine's own loopback, for a mechanism that cannot give a command another.
    pub loopback: bool,
}

impl Access {
    /// Each of `paths` that exists, less whatever of the real paths in `hidden` lies below it.
    pub fn allow_reading(
        &mut self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
        hidden: &[PathBuf],
    ) {
        for path in paths {
            if let Some(real) = self.follow(path.as_ref()) {
                self.carve(real, hidden);
            }
        }
    }

    pub fn allow_writing(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) {
        for path in paths {
            if let Some(real) = self.follow(path.as_ref()) {
                self.write.insert(real);
            }
        }
    }

    pub(super) fn is_readable(&self, real: &Path) -> bool {
        real.ancestors().any(|above| self.read.contains(above))
    }

    /// The links that a new root lacks, since no folder that is bound there holds them.
    pub(super) fn unbound_links(&self) -> impl Iterator<Item = (&PathBuf, &PathBuf)> {
        self.links.iter().filter(|(link, _)| {
            !self.is_readable(link) && !link.ancestors().any(|above| self.write.contains(above))
        })
    }

    /// Landlock can only allow, so a folder that holds something hidden is allowed entry by entry.
    fn carve(&mut self, real: PathBuf, hidden: &[PathBuf]) {
        if self.is_readable(&real) {
            return;
        }
        if !hidden
            .iter()
            .any(|secret| secret.starts_with(&real) && *secret != real)
        {
            self.read.insert(real);
            return;
        }
        for path in fs::read_dir(&real)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
        {
            match fs::read_link(&path) {
                Ok(target) => drop(self.links.insert(path, target)),
                Err(_) if hidden.contains(&path) => {}
                Err(_) => self.carve(path, hidden),
            }
        }
    }

    fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        let real = path.canonicalize().ok()?;
        let mut path = path.to_owned();
        for _ in 0..MOST_LINKS {
            let Some(link) = path.ancestors().filter(|above| above.is_symlink()).last() else {
                break;
            };
            let folder = link.parent()?.canonicalize().ok()?;
            let target = fs::read_link(link).ok()?;
            self.links
                .insert(folder.join(link.file_name()?), target.clone());
            path = folder
                .join(target)
                .components()
                .chain(path.strip_prefix(link).ok()?.components())
                .collect();
        }
        Some(real)
    }
}
