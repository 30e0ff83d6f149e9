//! A lane's copy of a tree, with what the setup has installed.

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::checkout::Checkout;
use super::derived::{self, Derived, OldBuilds};
use super::installation::Installation;
use super::listing::PROJECT;
use super::mechanism::Mechanism;
use super::setup::Need;
use super::{NotRun, Sandbox};
use crate::base::{CommitId, Context, Digest, Notify, RepoPath, Result, TreeId, interrupt, os};
use crate::snapshot::{KEPT, Snapshot, discard};
use crate::store::files;

const PREPARE: &str = "prepare the sandbox";

/// Each has its own copies and caches, so that a line which a model wrote cannot change what the tests see.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    Tests,
    Repros,
    Agents,
}

impl Lane {
    /// All have one length, which `listing` relies on.
    fn name(self) -> &'static str {
        match self {
            Self::Tests => "tests-",
            Self::Repros => "repro-",
            Self::Agents => "agent-",
        }
    }

    /// What a model wrote gets files as they are stored.
    pub fn has_filters(self) -> bool {
        self == Self::Tests
    }

    pub fn decrypted(self, checkout: &Checkout) -> Result<Vec<RepoPath>> {
        if self.has_filters() {
            checkout.decrypted()
        } else {
            Ok(Vec::new())
        }
    }
}

pub struct Copy {
    pub mechanism: Mechanism,
    pub lane: Lane,
    pub snapshot: Snapshot,
    pub checkout: Checkout,
    /// Where its setup runs.
    pub setup: Option<CommitId>,
    installation: Option<Arc<Installation>>,
    /// Whether an earlier command has run in it.
    was_used: bool,
}

impl Sandbox {
    /// Does `work` on a copy of `tree`. A failure is the code's only under a sound setup, so one that is old or damaged
    /// is then made anew, and the work is done again.
    pub(super) fn on_a_copy<T>(
        &self,
        lane: Lane,
        tree: TreeId,
        work: impl Fn(&Copy) -> Result<T>,
        has_failed: impl Fn(&T) -> bool,
    ) -> Result<Result<T, NotRun>> {
        let mut copy = match self.copy_of(lane, tree, None)? {
            Ok(copy) => copy,
            Err(why) => return Ok(Err(why)),
        };
        let done = work(&copy)?;
        let Some(used) = copy.installation.clone().filter(|_| has_failed(&done)) else {
            return Ok(Ok(done));
        };
        let current = match self.installation(&copy, Need::Current, None)? {
            Ok(current) => current,
            Err(why) => return Ok(Err(why)),
        };
        let flaw = if current.is_some_and(|current| current.dir != used.dir) {
            "files that the setup reads have changed".to_owned()
        } else if let Some(path) = copy.damage() {
            format!("{path} was changed or removed since the setup")
        } else {
            return Ok(Ok(done));
        };
        self.open_log(&format!("# Once more, since {flaw}"))?;
        os::remove_all(&copy.snapshot.slot.installed()).cannot(PREPARE)?;
        Ok(match self.prepare(&mut copy, None)? {
            Ok(()) => Ok(work(&copy)?),
            Err(why) => Err(why),
        })
    }

    pub(super) fn copy_of(
        &self,
        lane: Lane,
        tree: TreeId,
        notify: Option<&dyn Notify>,
    ) -> Result<Result<Copy, NotRun>> {
        let mechanism = match self.mechanism() {
            Ok(mechanism) => mechanism,
            Err(why) => return Ok(Err(why)),
        };
        let mut checkout = Checkout::of(&self.repo, tree)?;
        if self.withholds_from(lane) {
            checkout.files.retain(|path, _| !self.denied.matches(path));
        }
        let snapshot = match lane {
            // Their number has a limit of its own, and their time runs while they wait.
            Lane::Agents => Snapshot::take(&self.repo, lane.name())?,
            // However many stories ask, no more run at once than keep their copies.
            Lane::Tests | Lane::Repros => {
                Snapshot::wait_for(&self.repo, lane.name(), KEPT, notify)?
            }
        };
        let mut copy = Copy {
            mechanism,
            lane,
            snapshot,
            checkout,
            setup: self.setup_for(tree)?,
            installation: None,
            was_used: false,
        };
        Ok(self.prepare(&mut copy, notify)?.map(|()| copy))
    }

    fn prepare(&self, copy: &mut Copy, notify: Option<&dyn Notify>) -> Result<Result<(), NotRun>> {
        let mut is_redone = false;
        loop {
            copy.installation = match self.installation(copy, Need::Usable, notify)? {
                Ok(installation) => installation,
                Err(why) => return Ok(Err(why)),
            };
            let state = self.state_for(copy);
            let marker = copy.snapshot.slot.installed();
            if files::read_json(&marker) == Some(state) {
                self.fill(copy)?;
                // Filling removes it, if it had to start from nothing.
                copy.was_used = marker.exists();
                if copy.was_used {
                    return Ok(Ok(()));
                }
            }

            os::remove_all(&marker)
                .and_then(|()| os::remove_all(&copy.snapshot.slot.added()))
                .cannot(PREPARE)?;
            if let Some(installation) = &copy.installation {
                let _working =
                    notify.map(|notify| notify.working("copying what the setup installed"));
                let copied = installation.copy_to(&copy.snapshot);
                interrupt::check()?;
                if !is_redone
                    && copied
                        .as_ref()
                        .is_err_and(|error| error.kind() == ErrorKind::NotFound)
                {
                    discard(&installation.dir).cannot(PREPARE)?;
                    is_redone = true;
                    continue;
                }
                copied.cannot("copy what the setup installed")?;
                self.fill(copy)?;
            } else {
                self.home()
                    .make(&copy.snapshot.slot.home_dir())
                    .cannot(PREPARE)?;
                copy.checkout
                    .fill(&copy.snapshot, &|_, _| false, copy.lane.has_filters())?;
            }
            copy.was_used = false;
            return files::replace(&marker, &serde_json::to_vec(&state).cannot(PREPARE)?).map(Ok);
        }
    }

    fn fill(&self, copy: &Copy) -> Result<()> {
        let keeps = |path: &RepoPath, is_folder| {
            (is_folder && self.test.is_cache(path))
                || copy.was_installed(path)
                || copy.is_a_type_checkers_cache(path)
        };
        copy.checkout
            .fill(&copy.snapshot, &keeps, copy.lane.has_filters())?;
        let Some(installation) = copy
            .installation
            .as_ref()
            .filter(|own| !own.derived.is_empty())
        else {
            return Ok(());
        };
        let seen = Checkout::of(&self.repo, self.repo.commit(installation.commit)?.tree)?
            .files
            .into_keys();
        let added = derived::of_new_files(&installation.derived, &seen.collect(), &copy.checkout);
        let list = copy.snapshot.slot.added();
        let earlier: Vec<Derived> = files::read_json(&list).unwrap_or_default();
        for derived in earlier.iter().chain(&installation.derived).chain(&added) {
            derived
                .follow(copy.snapshot.root(), &copy.checkout)
                .cannot(PREPARE)?;
        }
        files::replace(&list, &serde_json::to_vec(&added).cannot(PREPARE)?)
    }

    /// A copy serves for another tree only while this stays the same. Filling does not look into a folder that it keeps,
    /// where a tracked file would linger, and it removes what was installed in a folder that a tree lacks.
    fn state_for(&self, copy: &Copy) -> Digest {
        let mut folders = copy.checkout.folders();
        let generated = copy.installation.iter().flat_map(|own| &own.generated);
        let homeless =
            generated.filter(|path| path.ancestors().any(|folder| !folders.contains(folder)));
        let homeless = Vec::from_iter(homeless);

        folders.retain(|folder| self.test.is_cache(&RepoPath::new(*folder)));
        let in_kept_places = copy.checkout.files.keys().filter(|path| {
            copy.was_installed(path) || path.ancestors().any(|folder| folders.contains(folder))
        });
        let caches = self
            .test
            .suites
            .values()
            .map(|suite| &suite.caches)
            .chain([&self.test.caches]);
        let state = (
            copy.installation.as_ref().map(|own| &own.dir),
            self.home(),
            Vec::from_iter(caches.flatten().cloned().map(Vec::<String>::from)),
            Vec::from_iter(in_kept_places),
            homeless,
        );
        Digest::of(&[format!("{state:?}").as_bytes()])
    }
}

impl Copy {
    pub fn watch_old_builds(&self) -> OldBuilds<'_> {
        let derived = self
            .installation
            .as_ref()
            .map_or(&[][..], |own| &own.derived);
        OldBuilds::watch(
            derived,
            self.snapshot.root(),
            &self.checkout,
            &self.snapshot.slot.installed(),
        )
    }

    /// One that cannot vouch for a file which is no longer there as it was.
    fn is_a_type_checkers_cache(&self, path: &RepoPath) -> bool {
        if path.file_name() == ".mypy_cache" {
            // mypy tells a changed file by its size and the second of its time.
            return files::is_older(&self.snapshot.slot.manifest(), Duration::from_secs(1));
        }
        // Once tsc has written its output, it would take that for up to date, though we have removed it.
        let file = self.snapshot.root().join(os::path_of(path.as_bytes()));
        path.has_extension("tsbuildinfo")
            && file.symlink_metadata().is_ok_and(|own| own.is_file())
            && fs::read_to_string(file)
                .is_ok_and(|text| text.contains("\"affectedFilesPendingEmit\""))
    }

    fn was_installed(&self, path: &RepoPath) -> bool {
        self.installation
            .as_ref()
            .is_some_and(|own| own.holds(path))
    }

    /// An installed file that was no longer as the setup left it when this copy was taken.
    fn damage(&self) -> Option<RepoPath> {
        let installation = self.installation.as_ref().filter(|_| self.was_used)?;
        let slot = &self.snapshot.slot;
        let changed = |path: &Path| Some(os::stamp(&path.metadata().ok()?)[0]);
        let span = changed(&slot.installed())? + 1..changed(&slot.scratch_dir())?;
        let ours = installation
            .derived
            .iter()
            .filter(|own| own.may_differ(&self.checkout));
        let ours: HashSet<_> = ours
            .map(|own| [PROJECT.as_bytes(), own.path.as_bytes()].concat())
            .collect();
        let listing = installation.listing()?;
        listing
            .damage_in(slot.dir(), &span)
            .into_iter()
            .find(|path| !ours.contains(path.as_bytes()))
            .cloned()
    }
}
