//! Running a command that a model wrote, or code that a model changed, on a tree.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, fs, io};

use super::mechanism::{Mechanism, user};
use super::{Environment, installed};
use crate::base::{Context, RepoPath, Result, TreeId, interrupt, os};
use crate::config::{SandboxSettings, Settings};
use crate::git::Repo;
use crate::rules::{Entry, Mode, TestPolicy};
use crate::snapshot;
use crate::snapshot::{Form, Snapshot, pool_dir};

const TIMEOUT_SECS: u64 = 900;
const CACHES: &str = "node_modules .venv venv .tox .nox target .gradle vendor _build deps";
const LARGEST_REPORT: u64 = 512 << 20;

pub struct Sandbox {
    repo: Repo,
    settings: SandboxSettings,
    test: TestPolicy,
    trusted: Option<TreeId>,
    mechanism: OnceLock<Result<Mechanism, String>>,
    /// A setup that has failed is not tried again by the same command.
    broken_setup: OnceLock<String>,
}

/// A shell command line, and what goes in and comes out.
pub struct SandboxCommand<'a> {
    pub line: &'a str,
    pub stdin: &'a [u8],
    /// A file that it writes. One that was there before it ran is removed first.
    pub report: Option<&'a RepoPath>,
}

impl<'a> SandboxCommand<'a> {
    pub fn of(line: &'a str) -> Self {
        Self { line, stdin: &[], report: None }
    }
}

/// A command that ran to its end.
pub struct Finished {
    /// The folder that it ran in, which may show in its output.
    pub dir: PathBuf,
    pub code: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub report: Option<Vec<u8>>,
}

/// The error says why the command could not run. That is neither a pass nor a failure.
pub type RunResult = Result<Finished, String>;

impl Sandbox {
    /// `trusted` is the published tree on which `[test] setup` may run with the network.
    pub fn new(repo: &Repo, settings: &Settings, test: &TestPolicy, trusted: Option<TreeId>) -> Self {
        let repo = repo.clone();
        let settings = settings.sandbox.clone();
        let test = test.clone();
        Self { repo, settings, test, trusted, mechanism: OnceLock::new(), broken_setup: OnceLock::new() }
    }

    /// Runs the commands in order, in one exact copy of `tree`.
    pub fn run_all(&self, tree: TreeId, commands: &[SandboxCommand<'_>]) -> Result<Vec<RunResult>> {
        self.run_in("test-", tree, commands)
    }

    pub fn run(&self, tree: TreeId, command: SandboxCommand<'_>) -> Result<RunResult> {
        Ok(self.run_all(tree, &[command])?.swap_remove(0))
    }

    /// A model wrote the line itself, so it gets other caches than those with which the tests judge a fix.
    pub fn run_repro(&self, tree: TreeId, line: &str) -> Result<RunResult> {
        Ok(self.run_in("repro-", tree, &[SandboxCommand::of(line)])?.swap_remove(0))
    }

    fn run_in(&self, lane: &str, tree: TreeId, commands: &[SandboxCommand<'_>]) -> Result<Vec<RunResult>> {
        let none_ran = |why: String| Ok(commands.iter().map(|_| Err(why.clone())).collect());
        if self.settings.off {
            return none_ran("sandbox.off is set".into());
        }
        let mechanism = match self.mechanism.get_or_init(|| Mechanism::find(self.settings.mechanism)) {
            Ok(mechanism) => *mechanism,
            Err(why) => return none_ran(format!("{why}; install bubblewrap, or see docs/sandbox.md")),
        };
        if let Some(why) = self.broken_setup.get() {
            return none_ran(why.clone());
        }
        let copy = Snapshot::take(&self.repo, lane)?;
        if let Err(why) = self.prepare(mechanism, &copy, tree)? {
            return none_ran(self.broken_setup.get_or_init(|| why).clone());
        }
        let environment = self.environment(&copy, false)?;
        let run = |command| {
            let result = execute(mechanism, &environment, command);
            interrupt::check().map(|()| result)
        };
        commands.iter().map(run).collect()
    }

    /// Leaves `tree` in the copy, with what the setup installs.
    fn prepare(&self, mechanism: Mechanism, copy: &Snapshot, tree: TreeId) -> Result<Result<(), String>> {
        let setup = match (&self.test.setup, self.trusted) {
            (Some(_), None) => return Ok(Err("test.setup runs only on a published commit, and there is none".into())),
            (setup, trusted) => setup.as_deref().zip(trusted),
        };
        let files = self.files(tree)?;
        let links = self.home_links();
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
        let what = "prepare the sandbox";
        let home = copy.slot.home_dir();
        os::remove_all(&copy.slot.installed()).and_then(|()| make_home(&home, &links)).cannot(what)?;
        let bare = Form::Exact { is_cache: &|_| false };
        if let Some((line, trusted)) = setup {
            copy.fill(&self.repo, &self.files(trusted)?, bare)?;
            let outcome = mechanism.run(&self.environment(copy, true)?, line, &[]);
            interrupt::check()?;
            match outcome {
                Ok(output) if output.status.success() => copy.fill(&self.repo, &files, form)?,
                Ok(output) => return Ok(Err(format!("test.setup {}", output.describe_failure()))),
                Err(why) => return Ok(Err(format!("test.setup could not run: {why}"))),
            };
        } else {
            copy.fill(&self.repo, &files, bare)?;
        }
        fs::write(copy.slot.installed(), state).cannot(what).map(Ok)
    }

    fn files(&self, tree: TreeId) -> Result<BTreeMap<RepoPath, Entry>> {
        let files = self.repo.files(tree)?.into_iter();
        Ok(files.filter(|(path, entry)| entry.mode != Mode::Submodule && snapshot::is_safe(path)).collect())
    }

    fn is_cache(&self, path: &RepoPath) -> bool {
        let usual = |part: &[u8]| part.ends_with(b".egg-info") || CACHES.split(' ').any(|name| name.as_bytes() == part);
        self.test.caches.as_ref().map_or_else(|| path.components().any(usual), |caches| caches.matches(path))
    }

    /// What the sandbox's home folder borrows from the user's. A setup downloads its own packages.
    fn home_links(&self) -> BTreeMap<PathBuf, PathBuf> {
        let at_home = |path: &PathBuf| Some((path.strip_prefix(env::home_dir()?).ok()?.to_owned(), path.clone()));
        let extra = self.settings.read.iter().chain(&self.settings.write).filter_map(at_home);
        let links = user::toolchains(self.test.setup.is_none()).into_iter().chain(extra);
        links.filter(|(name, _)| name.file_name().is_some()).collect()
    }

    fn environment(&self, copy: &Snapshot, network: bool) -> Result<Environment> {
        let mut private = vec![pool_dir()?, self.repo.common_dir().to_owned(), self.repo.top().to_owned()];
        private.extend(self.repo.worktrees()?.into_iter().map(|worktree| worktree.path));
        let root = copy.root().to_owned();
        let home = copy.slot.home_dir();
        let temporary = copy.scratch();
        let mut access = user::access(&private, &self.settings.read, self.test.setup.is_none());
        access.allow_writing([&root, &home, &temporary].into_iter().chain(&self.settings.write));
        access.network = network;

        let mut env =
            vec![("HOME".into(), home.into()), ("TMPDIR".into(), temporary.into()), ("CI".into(), "1".into())];
        if !network {
            env.push(("CARGO_NET_OFFLINE".into(), "true".into()));
        }
        env.extend(user::variables(&self.settings.env, network));
        let deadline = Duration::from_secs(self.test.timeout_secs.map_or(TIMEOUT_SECS, NonZeroU64::get));
        Ok(Environment { dir: root, access, env, deadline })
    }
}

fn make_home(home: &Path, links: &BTreeMap<PathBuf, PathBuf>) -> io::Result<()> {
    os::make_empty_dir(home)?;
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

fn execute(mechanism: Mechanism, environment: &Environment, command: &SandboxCommand<'_>) -> RunResult {
    let place = || without_links(&environment.dir, os::path_of(command.report?.as_bytes()));
    if let Some(old) = place() {
        os::remove_all(&old).map_err(|cause| format!("an old report is in the way: {cause}"))?;
    }
    let output = mechanism.run(environment, command.line, command.stdin)?;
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
    Ok(Finished { dir: environment.dir.clone(), code, stdout: output.stdout, stderr: output.stderr, report })
}
