//! What one run of the setup has left, kept where no command can reach it. Each lane works on a copy.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::checkout::Checkout;
use super::derived::{self, Derived};
use super::inputs::Inputs;
use super::listing::Listing;
use crate::base::{CommitId, Context, Digest, RepoPath, Result, os};
use crate::snapshot::{Snapshot, discard};
use crate::store::{files, random_hex};

/// Stories with different dependencies take turns.
const KEPT: usize = 4;
const FOLDER: &str = "installations";
/// Written last, and touched at each use.
const DESCRIPTION: &str = "installation.json";
const LISTING: &str = "listing.json";

/// Differs whenever the setup could install other packages.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recipe {
    pub commands: Digest,
    /// The manifests, and what it gets of this machine.
    pub ingredients: Digest,
}

#[derive(Serialize, Deserialize)]
pub struct Installation {
    pub dir: PathBuf,
    recipe: Recipe,
    /// Where the setup ran.
    pub commit: CommitId,
    pub inputs: Inputs,
    /// The untracked files and folders that the setup left in the project.
    pub generated: BTreeSet<RepoPath>,
    pub derived: Vec<Derived>,
}

impl Installation {
    /// Those that the setup's slot has for this recipe, the one that was used last first.
    pub fn all(slot: &Path, recipe: Recipe) -> impl Iterator<Item = Self> {
        by_use(slot)
            .into_iter()
            .filter_map(|dir| files::read_json::<Self>(&dir.join(DESCRIPTION)))
            .filter(move |installation| installation.recipe == recipe)
    }

    /// Takes what the setup has left in `copy`. `idle` are folders of its home that no command needs.
    pub fn keep(
        copy: &Snapshot,
        checkout: &Checkout,
        commit: CommitId,
        recipe: Recipe,
        idle: &[&str],
    ) -> Result<Self> {
        let what = "keep what the setup installed";
        let slot = copy.slot.dir();
        // What other commands installed is seldom wanted again, and can take gigabytes.
        let (alike, others): (Vec<_>, Vec<_>) = by_use(slot).into_iter().partition(|dir| {
            let old = files::read_json::<Self>(&dir.join(DESCRIPTION));
            old.is_some_and(|old| old.recipe.commands == recipe.commands)
        });
        for old in alike.iter().skip(KEPT - 1).chain(&others) {
            discard(old).cannot(what)?;
        }
        let mut installation = Self {
            dir: slot.join(FOLDER).join(random_hex(6)?),
            recipe,
            commit,
            // First, since we read the folders too.
            inputs: Inputs::seen(copy, checkout),
            generated: untracked(copy.root(), checkout).cannot(what)?,
            derived: Vec::new(),
        };
        let listing = installation.take_from(copy, checkout, idle).cannot(what)?;
        files::replace(
            &installation.dir.join(LISTING),
            &serde_json::to_vec(&listing).cannot(what)?,
        )?;
        files::replace(
            &installation.dir.join(DESCRIPTION),
            &serde_json::to_vec(&installation).cannot(what)?,
        )?;
        Ok(installation)
    }

    /// The home folder stays, for the downloads in it.
    fn take_from(
        &mut self,
        copy: &Snapshot,
        checkout: &Checkout,
        idle: &[&str],
    ) -> io::Result<Listing> {
        let slot = copy.slot.dir();
        let home = copy.slot.home_dir();
        let generated = self
            .generated
            .iter()
            .map(|path| copy.root().join(os::path_of(path.as_bytes())));
        let generated = Vec::from_iter(generated);
        let idle = Vec::from_iter(idle.iter().map(|name| home.join(name)));
        let listing = Listing::of(
            slot,
            &[&generated[..], std::slice::from_ref(&home)].concat(),
            &idle,
        )?;
        self.derived = derived::find(copy.root(), listing.project_files(), checkout, &self.inputs);
        listing.copy_part(slot, &home, &self.dir)?;
        for path in generated {
            let target = self
                .dir
                .join(path.strip_prefix(slot).map_err(io::Error::other)?);
            fs::create_dir_all(target.parent().unwrap_or(&self.dir))?;
            fs::rename(path, target)?;
        }
        Ok(listing)
    }

    pub fn listing(&self) -> Option<Listing> {
        files::read_json(&self.dir.join(LISTING))
    }

    /// In place of all that the copy and its home folder held. `NotFound` means that this has lost a file.
    pub fn copy_to(&self, copy: &Snapshot) -> io::Result<()> {
        let listing = self.listing().ok_or(io::ErrorKind::NotFound)?;
        discard(&copy.slot.home_dir())?;
        // Tracked files go too. They must be newer than what was built from others, or it would not be built again.
        discard(copy.root())?;
        fs::create_dir(copy.root())?;
        listing.copy_to(&self.dir, copy.slot.dir())
    }

    pub fn holds(&self, path: &RepoPath) -> bool {
        self.generated.contains(path)
            || path
                .ancestors()
                .any(|folder| self.generated.contains(&RepoPath::new(folder)))
    }

    pub fn mark_as_used(&self) {
        let _ = os::touch(&self.dir.join(DESCRIPTION));
    }
}

/// The one that was used last comes first.
fn by_use(slot: &Path) -> Vec<PathBuf> {
    let mut dirs = Vec::from_iter(files::paths_in(&slot.join(FOLDER)));
    dirs.sort_by_cached_key(|dir| {
        Reverse(
            dir.join(DESCRIPTION)
                .metadata()
                .and_then(|file| file.modified())
                .ok(),
        )
    });
    dirs
}

/// The outermost ones.
fn untracked(root: &Path, checkout: &Checkout) -> io::Result<BTreeSet<RepoPath>> {
    let folders = checkout.folders();
    let mut untracked = BTreeSet::new();
    let mut walk = WalkDir::new(root).min_depth(1).into_iter();
    while let Some(entry) = walk.next().transpose()? {
        let path = entry.path().strip_prefix(root).map_err(io::Error::other)?;
        let path = RepoPath::new(os::bytes_of(path));
        if folders.contains(path.as_bytes()) {
            continue;
        }
        if entry.file_type().is_dir() {
            walk.skip_current_dir();
        }
        if !checkout.files.contains_key(&path) && path.as_bytes() != b".git" {
            untracked.insert(path);
        }
    }
    Ok(untracked)
}
