//! Running a command that a model wrote, or code that a model changed, on a tree.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, fs, io};

use super::manifest::Manifest;
use super::pool::{Slot, pool_dir};
use super::{Form, Snapshot, content, installed};
use crate::config::Settings;
use crate::config::settings::Sandbox;
use crate::model::error::{Context, Result};
use crate::model::history::{Entry, Mode};
use crate::model::id::TreeId;
use crate::model::path::RepoPath;
use crate::model::policy::TestPolicy;
use crate::process::sandbox::{Cell, Mechanism, user};
use crate::process::{interrupt, os};
use crate::repo::Repo;

const TIMEOUT_SECS: u64 = 900;
const CACHES: &str = "node_modules .venv venv .tox .nox target .gradle vendor _build deps";
const LARGEST_REPORT: u64 = 512 << 20;

pub struct Trials {
    repo: Repo,
    sandbox: Sandbox,
    test: TestPolicy,
    trusted: Option<TreeId>,
    mechanism: OnceLock<Result<Mechanism, String>>,
    /// A setup that has failed is not tried again by the same command.
    broken_setup: OnceLock<String>,
}

/// A shell command line, and what goes in and comes out.
#[derive(Default)]
pub struct Errand<'a> {
    pub line: &'a str,
    pub stdin: &'a [u8],
    /// A file that it writes. One that was there before it ran is removed first.
    pub report: Option<&'a RepoPath>,
}

/// A command that ran to its end.
pub struct Ran {
    /// The folder that it ran in, which may show in its output.
    pub dir: PathBuf,
    pub code: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub report: Option<Vec<u8>>,
}

/// The error says why the command could not run. That is neither a pass nor a failure.
pub type Trial = Result<Ran, String>;

impl Trials {
    /// `trusted` is the published tree on which `[test] setup` may run with the network.
    pub fn new(repo: &Repo, settings: &Settings, test: &TestPolicy, trusted: Option<TreeId>) -> Self {
        let (repo, sandbox, test) = (repo.clone(), settings.sandbox.clone(), test.clone());
        Self { repo, sandbox, test, trusted, mechanism: OnceLock::new(), broken_setup: OnceLock::new() }
    }

    /// Runs the errands in order, in one exact copy of `tree`.
    pub fn run_all(&self, tree: TreeId, errands: &[Errand<'_>]) -> Result<Vec<Trial>> {
        self.run_in("test-", tree, errands)
    }

    pub fn run(&self, tree: TreeId, errand: Errand<'_>) -> Result<Trial> {
        Ok(self.run_all(tree, &[errand])?.swap_remove(0))
    }

    /// A model wrote the line itself, so it gets other caches than those with which the tests judge a fix.
    pub fn run_repro(&self, tree: TreeId, line: &str) -> Result<Trial> {
        Ok(self.run_in("repro-", tree, &[Errand { line, ..Errand::default() }])?.swap_remove(0))
    }

    fn run_in(&self, lane: &str, tree: TreeId, errands: &[Errand<'_>]) -> Result<Vec<Trial>> {
        let none_ran = |why: String| Ok(errands.iter().map(|_| Err(why.clone())).collect());
        if self.sandbox.off {
            return none_ran("sandbox.off is set".into());
        }
        let mechanism = match self.mechanism.get_or_init(|| Mechanism::find(self.sandbox.mechanism)) {
            Ok(mechanism) => *mechanism,
            Err(why) => return none_ran(format!("{why}; install bubblewrap, or see docs/sandbox.md")),
        };
        if let Some(why) = self.broken_setup.get() {
            return none_ran(why.clone());
        }
        let slot = Slot::take(&self.repo, lane)?;
        let copy = Snapshot { root: slot.work_dir(), slot, written: Manifest::default() };
        if let Err(why) = self.prepare(mechanism, &copy, tree)? {
            return none_ran(self.broken_setup.get_or_init(|| why).clone());
        }
        let cell = self.cell(&copy, false)?;
        let run = |errand| {
            let trial = carry_out(mechanism, &cell, errand);
            interrupt::check().map(|()| trial)
        };
        errands.iter().map(run).collect()
    }

    /// Leaves `tree` in the copy, with what the setup installs.
    fn prepare(&self, mechanism: Mechanism, copy: &Snapshot, tree: TreeId) -> Result<Result<(), String>> {
        let setup = match (&self.test.setup, self.trusted) {
            (Some(_), None) => return Ok(Err("test.setup runs only on a published commit, and there is none".into())),
            (setup, trusted) => setup.as_deref().zip(trusted),
        };
        let (files, links) = (self.files(tree)?, self.home_links());
        let is_cache = |path: &RepoPath| self.is_cache(path);
        let form = Form::Exact { is_cache: &is_cache };
        copy.fill(&self.repo, &files, form)?;

        let dependencies = setup.map(|(line, tree)| installed::dependency_state(&self.repo, tree, line)).transpose()?;
        // A tracked file in a cache folder makes it an ordinary folder, which is swept.
        let tracked = Vec::from_iter(files.keys().filter(|path| setup.is_some() && is_cache(path)));
        let state = format!("{:?}", (dependencies, &self.test.caches, &links, tracked));
        if fs::read_to_string(copy.slot.installed()).is_ok_and(|known| known == state) {
            return Ok(Ok(()));
        }

        // Nothing that a model's code has left behind may be there while the network is.
        let (what, home) = ("prepare the sandbox", copy.slot.home_dir());
        os::remove_all(&copy.slot.installed()).and_then(|()| make_home(&home, &links)).cannot(what)?;
        let bare = Form::Exact { is_cache: &|_| false };
        if let Some((line, trusted)) = setup {
            copy.fill(&self.repo, &self.files(trusted)?, bare)?;
            let outcome = mechanism.run(&self.cell(copy, true)?, line, &[]);
            interrupt::check()?;
            match outcome {
                Ok(output) if output.status.success() => copy.fill(&self.repo, &files, form)?,
                Ok(output) => return Ok(Err(format!("test.setup {}", output.complaint()))),
                Err(why) => return Ok(Err(format!("test.setup could not run: {why}"))),
            };
        } else {
            copy.fill(&self.repo, &files, bare)?;
        }
        fs::write(copy.slot.installed(), state).cannot(what).map(Ok)
    }

    fn files(&self, tree: TreeId) -> Result<BTreeMap<RepoPath, Entry>> {
        let files = self.repo.files(tree)?.into_iter();
        Ok(files.filter(|(path, entry)| entry.mode != Mode::Submodule && content::is_safe(path)).collect())
    }

    fn is_cache(&self, path: &RepoPath) -> bool {
        let usual = |part: &[u8]| part.ends_with(b".egg-info") || CACHES.split(' ').any(|name| name.as_bytes() == part);
        self.test.caches.as_ref().map_or_else(|| path.components().any(usual), |caches| caches.matches(path))
    }

    /// What the sandbox's home folder borrows from the user's. A setup downloads its own packages.
    fn home_links(&self) -> BTreeMap<PathBuf, PathBuf> {
        let at_home = |path: &PathBuf| Some((path.strip_prefix(env::home_dir()?).ok()?.to_owned(), path.clone()));
        let extra = self.sandbox.read.iter().chain(&self.sandbox.write).filter_map(at_home);
        let links = user::toolchains(self.test.setup.is_none()).into_iter().chain(extra);
        links.filter(|(name, _)| name.file_name().is_some()).collect()
    }

    fn cell(&self, copy: &Snapshot, network: bool) -> Result<Cell> {
        let mut private = vec![pool_dir()?, self.repo.common_dir().to_owned(), self.repo.top().to_owned()];
        private.extend(self.repo.worktrees()?.into_iter().map(|worktree| worktree.path));
        let (home, temporary) = (copy.slot.home_dir(), copy.scratch());
        let mut reach = user::reach(&private, &self.sandbox.read, self.test.setup.is_none());
        reach.allow_writing([&copy.root, &home, &temporary].into_iter().chain(&self.sandbox.write));
        reach.network = network;

        let mut env =
            vec![("HOME".into(), home.into()), ("TMPDIR".into(), temporary.into()), ("CI".into(), "1".into())];
        env.extend((!network).then(|| ("CARGO_NET_OFFLINE".into(), "true".into())));
        env.extend(user::variables(&self.sandbox.env, network));
        let deadline = Duration::from_secs(self.test.timeout_secs.map_or(TIMEOUT_SECS, NonZeroU64::get));
        Ok(Cell { dir: copy.root.clone(), reach, env, deadline })
    }
}

fn make_home(home: &Path, links: &BTreeMap<PathBuf, PathBuf>) -> io::Result<()> {
    os::remove_all(home).and_then(|()| fs::create_dir(home))?;
    for (name, target) in links {
        // Below another link it is there already.
        if let Some(link) = without_links(home, name) {
            link.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| os::symlink(target, &link))?;
        }
    }
    Ok(())
}

/// `relative` under `root`, unless the way there leads out or through a link.
fn without_links(root: &Path, relative: &Path) -> Option<PathBuf> {
    let inside = relative.is_relative() && relative.file_name().is_some() && relative.iter().all(|part| part != "..");
    let direct = relative.ancestors().skip(1).all(|folder| !root.join(folder).is_symlink());
    (inside && direct).then(|| root.join(relative))
}

fn carry_out(mechanism: Mechanism, cell: &Cell, errand: &Errand<'_>) -> Trial {
    let place = || without_links(&cell.dir, os::path_of(errand.report?.as_bytes()));
    place()
        .map_or(Ok(()), |old| os::remove_all(&old))
        .map_err(|cause| format!("an old report is in the way: {cause}"))?;
    let output = mechanism.run(cell, errand.line, errand.stdin)?;
    let report = match place().and_then(|path| Some((fs::symlink_metadata(&path).ok()?, path))) {
        Some((file, _)) if file.len() > LARGEST_REPORT => {
            return Err(format!("its report is larger than {} MB", LARGEST_REPORT >> 20));
        }
        Some((file, path)) if file.is_file() => {
            Some(fs::read(path).map_err(|cause| format!("its report cannot be read: {cause}"))?)
        }
        _ => None,
    };
    let code = output.status.code().ok_or("it was killed by a signal")?;
    Ok(Ran { dir: cell.dir.clone(), code, stdout: output.stdout, stderr: output.stderr, report })
}
