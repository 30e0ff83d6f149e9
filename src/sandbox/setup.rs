//! Running the setup: once for all lanes and stories, in a slot where nothing that a model wrote has ever run.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError};

use itertools::Itertools;

use super::checkout::Checkout;
use super::copy::{Copy, Lane};
use super::environment::{Temporary, deadline};
use super::inputs::{Inputs, manifests};
use super::installation::{Installation, Recipe};
use super::mechanism::Mechanism;
use super::{Commits, NotRun, Sandbox, WITHHELD, script};
use crate::base::{
    CommitId, Context, Digest, Notify, Output, RepoPath, Result, TreeId, clip_line, decode_lossy,
    interrupt, os, tail,
};
use crate::checks::mask;
use crate::rules::cause;
use crate::rules::test_policy::Step;
use crate::snapshot::{Snapshot, discard, slot_dir};

/// What was installed for one of these fails under another.
const INTERPRETERS: [&str; 4] = ["node", "python3", "ruby", "php"];

/// Which installation will do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// One with the right packages. Its setup may have read other files as they were on an earlier commit.
    Usable,
    /// One that the setup would leave now.
    Current,
}

/// What one command has learned of its setups.
#[derive(Default)]
pub struct Setups {
    /// By commit, and by whether the lane has filters and lacks denied files: the installation, and what it is known to meet.
    in_use: HashMap<(CommitId, bool, bool), (Arc<Installation>, Need)>,
    /// They are not tried again. By commit, and by whether it failed only without the denied files.
    failed: HashMap<(CommitId, bool), NotRun>,
}

/// The setup, on the commit where it may run.
struct Setup<'a> {
    sandbox: &'a Sandbox,
    commit: CommitId,
    checkout: Checkout,
    /// What it leaves may then hold secrets, and is for the tests alone.
    decrypts: bool,
    /// The files that it does not get, since a model's commands get what it leaves.
    withheld: Vec<RepoPath>,
}

impl Sandbox {
    /// The commit whose setup is for `tree`. The code before a change gets the packages that it had, or whatever an
    /// upgrade breaks would seem to have failed before.
    pub(super) fn setup_for(&self, tree: TreeId) -> Result<Option<CommitId>> {
        let Commits {
            published, setup, ..
        } = self.commits;
        let Some((old, new)) = published
            .zip(setup)
            .filter(|(old, new)| old != new && self.test.has_a_setup())
        else {
            return Ok(setup);
        };
        let [old_tree, new_tree] = [self.repo.commit(old)?.tree, self.repo.commit(new)?.tree];
        let is_old = tree == old_tree
            || (!self.differ_in_manifests(old_tree, tree)?
                && self.differ_in_manifests(new_tree, tree)?);
        Ok(Some(if is_old { old } else { new }))
    }

    pub fn differ_in_manifests(&self, one: TreeId, other: TreeId) -> Result<bool> {
        let setups = self.test.setups();
        Ok(!setups.is_empty()
            && manifests(&self.repo, one, &setups)? != manifests(&self.repo, other, &setups)?)
    }

    /// Runs the setup if need be. `None` where there is no setup.
    pub(super) fn installation(
        &self,
        copy: &Copy,
        need: Need,
        notify: Option<&dyn Notify>,
    ) -> Result<Result<Option<Arc<Installation>>, NotRun>> {
        if !self.test.has_a_setup() {
            return Ok(Ok(None));
        }
        let Some(commit) = copy.setup else {
            return Ok(Err(NotRun::NothingPublished));
        };
        let lane = copy.lane;
        let withholds = self.withholds_from(lane);
        let key = (commit, lane.has_filters(), withholds);
        let mut known = self.setups.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(why) = known
            .failed
            .get(&(commit, false))
            .or(known.failed.get(&(commit, withholds)))
        {
            return Ok(Err(why.clone()));
        }
        if let Some((installation, meets)) = known.in_use.get(&key)
            && (need == Need::Usable || *meets == Need::Current)
            && installation.dir.exists()
        {
            return Ok(Ok(Some(installation.clone())));
        }
        let mut setup = Setup::of(self, commit, lane)?;
        let denied = setup
            .checkout
            .files
            .keys()
            .filter(|path| withholds && self.denied.matches(path));
        let denied = Vec::from_iter(denied.cloned());
        if self.is_a_models {
            setup.withhold(&denied);
        }
        let mut found = setup.find_or_run(copy.mechanism, need, notify)?;
        // What it left may hold what it has read.
        if found
            .as_ref()
            .is_ok_and(|own| denied.iter().any(|path| own.inputs.has(path)))
        {
            setup.withhold(&denied);
            found = setup.find_or_run(copy.mechanism, need, notify)?;
        }
        Ok(match found.map(Arc::new) {
            Ok(installation) => {
                known.in_use.insert(key, (installation.clone(), need));
                Ok(Some(installation))
            }
            Err(why) => {
                let is_for_models = !setup.withheld.is_empty() && !self.is_a_models;
                self.is_broken.fetch_or(
                    Some(commit) == self.commits.setup && !is_for_models,
                    Relaxed,
                );
                known.failed.insert((commit, is_for_models), why.clone());
                Err(why)
            }
        })
    }

    /// Text that differs whenever the setup's manifests at that commit do.
    pub(super) fn describe_manifests(&self, commit: Option<CommitId>) -> Result<String> {
        let Some(commit) = commit.filter(|_| self.test.has_a_setup()) else {
            return Ok(String::new());
        };
        let manifests = manifests(
            &self.repo,
            self.repo.commit(commit)?.tree,
            &self.test.setups(),
        )?;
        Ok(manifests
            .iter()
            .map(|(path, id)| format!("{id} {path}"))
            .join("\n"))
    }
}

impl<'a> Setup<'a> {
    fn of(sandbox: &'a Sandbox, commit: CommitId, lane: Lane) -> Result<Self> {
        let checkout = Checkout::of(&sandbox.repo, sandbox.repo.commit(commit)?.tree)?;
        Ok(Self {
            sandbox,
            commit,
            decrypts: !lane.decrypted(&checkout)?.is_empty(),
            withheld: Vec::new(),
            checkout,
        })
    }

    fn withhold(&mut self, denied: &[RepoPath]) {
        self.checkout.files.retain(|path, _| !denied.contains(path));
        self.withheld = denied.to_vec();
    }

    /// Each has its own downloads. The names are as long as a lane's.
    fn lane(&self) -> &'static str {
        match (self.decrypts, self.withheld.is_empty()) {
            (true, _) => "crypt-",
            (false, false) => "model-",
            (false, true) => "setup-",
        }
    }

    fn recipe(&self) -> Result<Recipe> {
        let sandbox = self.sandbox;
        let steps = sandbox.test.setups();
        let steps = Vec::from_iter(steps.iter().map(|step| (&step.line, &step.scopes)));
        let interpreters = INTERPRETERS.map(|name| {
            let program = os::find_program(name)?.canonicalize().ok()?;
            Some((program.metadata().ok()?.len(), program))
        });
        let manifests = sandbox.describe_manifests(Some(self.commit))?;
        let ingredients = (
            manifests,
            &self.withheld,
            interpreters,
            sandbox.home(),
            sandbox.idle_downloads(),
        );
        Ok(Recipe {
            commands: Digest::of(&[format!("{steps:?}").as_bytes()]),
            ingredients: Digest::of(&[format!("{ingredients:?}").as_bytes()]),
        })
    }

    /// What was generated from another story's files must not be in this one's tests.
    fn comes_after(&self, earlier: CommitId) -> bool {
        self.sandbox
            .repo
            .is_ancestor(earlier, self.commit)
            .unwrap_or(false)
    }

    fn find_or_run(
        &self,
        mechanism: Mechanism,
        need: Need,
        notify: Option<&dyn Notify>,
    ) -> Result<Result<Installation, NotRun>> {
        let sandbox = self.sandbox;
        let recipe = self.recipe()?;
        let slot = slot_dir(&sandbox.repo, self.lane())?;
        let find = || {
            let mut all = Vec::from_iter(Installation::all(&slot, recipe));
            let current = all.iter().position(|own| own.inputs.are_in(&self.checkout));
            let usable = || {
                all.iter()
                    .position(|own| need == Need::Usable && self.comes_after(own.commit))
            };
            let found = all.swap_remove(current.or_else(usable)?);
            found.mark_as_used();
            Some(found)
        };
        if let Some(found) = find() {
            return Ok(Ok(found));
        }

        let copy = Snapshot::wait_for(&sandbox.repo, self.lane(), 1, notify)?;
        // Another story may have run it meanwhile.
        if let Some(found) = find() {
            return Ok(Ok(found));
        }
        let mut failure = self.run(mechanism, &copy, notify)?;
        if matches!(&failure, Some((_, Ok(output))) if cause::is_a_failed_download(&last_words(output)))
        {
            failure = self.run(mechanism, &copy, notify)?;
        }
        let kept = match failure {
            None => Ok(Installation::keep(
                &copy,
                &self.checkout,
                self.commit,
                recipe,
                &sandbox.idle_downloads(),
            )?),
            Some((step, Ok(output))) => Err(self.failed(&step, output)),
            Some((_, Err(why))) => Err(NotRun::NoSetup(why.into())),
        };
        discard(copy.root()).cannot("clear up after the setup")?;
        Ok(kept)
    }

    /// From a clean checkout. Returns the first step that failed, and how.
    fn run(
        &self,
        mechanism: Mechanism,
        copy: &Snapshot,
        notify: Option<&dyn Notify>,
    ) -> Result<Option<(Step, Result<Output, NotRun>)>> {
        let sandbox = self.sandbox;
        discard(copy.root())
            .and_then(|()| sandbox.home().make_for_a_setup(copy))
            .cannot("prepare the sandbox")?;
        self.checkout.fill(copy, &|_, _| false, self.decrypts)?;
        let temporary = Temporary::of(copy)?;
        let head = (sandbox.lends_history && self.withheld.is_empty()).then_some(self.commit);
        let mut environment = sandbox.environment(mechanism, copy, &temporary, head, true)?;
        Inputs::watch(copy.root(), &self.checkout);
        for step in sandbox.test.setups() {
            // The change may be what brings that project.
            if !copy.root().join(&step.dir).is_dir() {
                continue;
            }
            let label = format!("running the setup: {}", clip_line(&step.as_typed(), 200));
            let _working = notify.map(|notify| notify.working(&label));
            environment.deadline = deadline(&step);
            let line = [script::PREAMBLE, &script::exec(&step, "-c")].concat();
            let ended = mechanism.run(
                &environment,
                &line,
                &[],
                Some(sandbox.open_log(&step.as_typed())?),
            );
            interrupt::check()?;
            if !ended.as_ref().is_ok_and(|output| output.status.success()) {
                return Ok(Some((step, ended)));
            }
        }
        Ok(None)
    }

    fn failed(&self, step: &Step, mut output: Output) -> NotRun {
        if let Some(cure) = cause::cure_for_a_setup(&last_words(&output)) {
            let _ = self.sandbox.setup_cure.set(cure);
        }
        if self.decrypts {
            output.stderr = WITHHELD.into();
        }
        let failure = mask(&output.describe_failure()).into_owned();
        NotRun::SetupFailed(match step.dir.as_str() {
            "" => failure,
            dir => format!("in {dir} {failure}"),
        })
    }
}

fn last_words(output: &Output) -> String {
    [&output.stdout, &output.stderr]
        .map(|bytes| tail(&decode_lossy(bytes), 4000).into_owned())
        .join("\n")
}
