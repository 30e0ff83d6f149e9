//! Bringing a copy to a tree, with what `[test] setup` installs.

use std::cell::RefCell;
use std::collections::BTreeSet;

use itertools::Itertools;

use super::cargo_config::CargoConfig;
use super::copy::Checkout;
use super::environment::{Temporary, make_home};
use super::installed::{Installed, manifests};
use super::mechanism::Mechanism;
use super::not_run::ON_THE_CHANGE;
use super::run::Lane;
use super::{NotRun, Sandbox, WITHHELD};
use crate::base::{
    CommitId, Context, Notify, Output, RepoPath, Result, TreeId, decode_lossy, interrupt, os,
    some_of, tail,
};
use crate::config::SandboxSettings;
use crate::snapshot::Snapshot;
use crate::store::files;

const CACHES: &str = "node_modules .venv venv .tox .nox target .gradle vendor _build deps";

/// Words in a failed setup's output, and what to try then.
const CURES: [(&[&str], &str); 3] = [
    (
        &[
            "unauthorized",
            "forbidden",
            "certificate",
            "could not transfer",
            "could not resolve",
            "name resolution",
            "enotfound",
            "dial tcp",
        ],
        "it may need a registry, a proxy or a login that only your own files name. Lend such a file with sandbox.read \
        (as `~/.npmrc`, `~/.config/pip` or `~/.m2/settings.xml`), or a variable with sandbox.env",
    ),
    (
        &["permission denied", "read-only file system", "eacces"],
        "it reached for something outside the sandbox; allow that path with sandbox.read or sandbox.write",
    ),
    (
        &[": not found", "command not found"],
        "install the program that it lacks, or put it on PATH",
    ),
];

impl Sandbox {
    /// Leaves `checkout` in the copy.
    pub(super) fn prepare(
        &self,
        mechanism: Mechanism,
        lane: Lane,
        copy: &Snapshot,
        checkout: &Checkout,
        notify: Option<&dyn Notify>,
    ) -> Result<Result<(), NotRun>> {
        let setup = match (&self.test.setup, self.commits.setup) {
            (Some(_), None) => return Ok(Err(NotRun::NothingPublished)),
            (line, commit) => line.as_deref().zip(commit),
        };
        let filters = lane.has_filters();
        let fill = |installed: &Installed| {
            let keeps = |path: &RepoPath, is_folder| {
                (is_folder && self.is_cache(path)) || installed.holds(path)
            };
            checkout.fill(copy, &keeps, filters)
        };
        let installed: Installed = files::read_json(&copy.slot.installed()).unwrap_or_default();
        fill(&installed)?;

        let links = self.home_links();
        let cargo = CargoConfig::of_the_user().lent;
        let manifests = setup
            .map(|(line, commit)| manifests(&self.repo, self.repo.commit(commit)?.tree, line))
            .transpose()?;
        let manifests = manifests
            .iter()
            .flatten()
            .map(|(path, id)| format!("{id} {path}"))
            .join("\n");
        // A tracked file in a cache folder makes it an ordinary folder, which is swept.
        let tracked = Vec::from_iter(
            checkout
                .files
                .keys()
                .filter(|path| setup.is_some() && self.is_cache(path)),
        );
        let state = format!(
            "{:?}",
            (
                &self.test.setup,
                manifests,
                Vec::from(self.test.caches.clone().unwrap_or_default()),
                &links,
                &cargo,
                tracked
            )
        );
        // Filling removes the file, if it had to start from nothing.
        if installed.state == state && copy.slot.installed().exists() {
            return Ok(Ok(()));
        }

        // Nothing that a model's code has left behind may be there while the network is.
        let what = "prepare the sandbox";
        os::remove_all(&copy.slot.installed())
            .and_then(|()| make_home(&copy.slot.home_dir(), &links, cargo.as_deref()))
            .cannot(what)?;
        let mut installed = Installed {
            state,
            generated: BTreeSet::new(),
        };
        if let Some((line, commit)) = setup {
            let _working =
                notify.map(|notify| notify.working(&format!("running the setup: {line}")));
            match self.run_setup(mechanism, lane, copy, line, commit)? {
                Ok(generated) => installed.generated = generated,
                Err(why) => return Ok(Err(why)),
            }
            fill(&installed)?;
        } else {
            checkout.fill(copy, &|_, _| false, filters)?;
        }
        files::replace(
            &copy.slot.installed(),
            &serde_json::to_vec(&installed).cannot(what)?,
        )
        .map(Ok)
    }

    /// Returns what it has generated.
    fn run_setup(
        &self,
        mechanism: Mechanism,
        lane: Lane,
        copy: &Snapshot,
        line: &str,
        commit: CommitId,
    ) -> Result<Result<BTreeSet<RepoPath>, NotRun>> {
        let filters = lane.has_filters();
        let checkout = Checkout::of(&self.repo, self.repo.commit(commit)?.tree)?;
        checkout.fill(copy, &|_, _| false, filters)?;
        let temporary = Temporary::of(copy)?;
        let environment =
            self.environment(copy, &temporary, self.lends_history.then_some(commit), true)?;
        let outcome = mechanism.run(&environment, line, &[], self.open_log(lane, line)?);
        interrupt::check()?;
        match outcome {
            Ok(output) if output.status.success() => {}
            Ok(mut output) => {
                if let Some(cure) = cure(&output) {
                    let _ = self.setup_cure.set(cure);
                }
                if !lane.decrypted(&checkout)?.is_empty() {
                    output.stderr = WITHHELD.into();
                }
                return Ok(Err(NotRun::SetupFailed(output.describe_failure())));
            }
            Err(why) => return Ok(Err(NotRun::NoSetup(why.into()))),
        }

        let generated = RefCell::new(BTreeSet::new());
        let note = |path: &RepoPath, _| {
            path.as_bytes() != b".git" && generated.borrow_mut().insert(path.clone())
        };
        checkout.fill(copy, &note, filters)?;
        Ok(Ok(generated.into_inner()))
    }

    fn is_cache(&self, path: &RepoPath) -> bool {
        let is_usual = |part: &[u8]| {
            part.ends_with(b".egg-info")
                || part == b"__pycache__"
                || CACHES.split(' ').any(|name| name.as_bytes() == part)
        };
        self.test.caches.as_ref().map_or_else(
            || path.components().any(is_usual),
            |caches| caches.matches(path),
        )
    }

    /// Text that differs whenever a command could do something else on the same tree.
    pub fn describe(&self) -> Result<String> {
        let setup = self.test.setup.as_ref().zip(self.commits.setup);
        let manifests =
            setup.map(|(line, commit)| manifests(&self.repo, self.repo.commit(commit)?.tree, line));
        let manifests = manifests
            .transpose()?
            .iter()
            .flatten()
            .map(|(path, id)| format!("{id} {path}"))
            .join("\n");
        let test = serde_json::to_string(&self.test).cannot("describe the setup")?;
        let SandboxSettings {
            mechanism,
            off,
            read,
            write,
            env,
            setup_on: _,
        } = &self.settings;
        Ok(format!(
            "{:?}",
            (test, manifests, mechanism, off, read, write, env)
        ))
    }

    /// Whether a setup that runs on a copy's first use makes each further copy dear.
    pub fn has_a_setup(&self) -> bool {
        self.test.setup.is_some()
    }

    /// The manifests that `tree` has otherwise than the setup saw them, and than `before` has them.
    fn unseen_manifests(&self, before: Option<TreeId>, tree: TreeId) -> Result<Vec<RepoPath>> {
        let Some((line, commit)) = self.test.setup.as_ref().zip(self.commits.setup) else {
            return Ok(Vec::new());
        };
        let mut unseen = manifests(&self.repo, tree, line)?;
        // Most edits of a Makefile add no package.
        unseen.retain(|path, _| path.name() != "makefile" || line.contains("make"));
        for known in before.into_iter().chain([self.repo.commit(commit)?.tree]) {
            let known = manifests(&self.repo, known, line)?;
            unseen.retain(|path, id| known.get(path) != Some(id));
        }
        Ok(unseen.into_keys().collect())
    }

    /// Whether the change from `before` to `tree` may add a dependency that the setup has not installed.
    pub fn is_outgrown(&self, before: Option<TreeId>, tree: TreeId) -> Result<bool> {
        Ok(!self.unseen_manifests(before, tree)?.is_empty())
    }

    /// What to say where the change edits its dependencies, and the setup has not seen that.
    pub fn unseen_dependencies(&self) -> Result<Option<String>> {
        let edited = self.unseen_manifests(None, self.repo.commit(self.commits.head)?.tree)?;
        Ok((!edited.is_empty() && self.commits.setup == self.commits.published).then(|| {
            let edited = some_of(edited, 3);
            format!(
                "this change edits {edited}, and the setup ran on the published commit. To install what it adds, \
                {ON_THE_CHANGE}"
            )
        }))
    }

    /// What to try, once the setup or the tests could not run.
    pub fn advice(&self) -> Result<String> {
        let usual = "correct [test] setup or command, and try it with `git redteam test`";
        let cure = self.setup_cure.get().map(|cure| (*cure).to_owned());
        let cure = cure
            .or(self.unseen_dependencies()?)
            .unwrap_or_else(|| usual.to_owned());
        Ok(if self.log.exists() {
            format!("{cure}. The whole log is {}", self.log.display())
        } else {
            cure
        })
    }
}

fn cure(output: &Output) -> Option<&'static str> {
    let said = [&output.stdout, &output.stderr]
        .map(|bytes| tail(&decode_lossy(bytes), 4000).to_lowercase())
        .concat();
    CURES
        .iter()
        .find(|(signs, _)| signs.iter().any(|sign| said.contains(sign)))
        .map(|(_, cure)| *cure)
}
