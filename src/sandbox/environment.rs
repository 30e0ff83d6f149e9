//! All that a command is given: its folders, its variables and its time.

use std::env;
use std::ffi::OsString;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::cargo_config::CargoConfig;
use super::home::UV_CACHE;
use super::mechanism::{Environment, Mechanism, user};
use super::{Sandbox, history};
use crate::base::{CommitId, Context, Digest, Result, os};
use crate::rules::test_policy::Step;
use crate::snapshot::{Snapshot, pool_dir};

const TIMEOUT_SECS: u64 = 900;
/// In the home folder. A setup installs there what this machine lacks.
const TOOLS: &str = "tools/bin";

const ALWAYS: [(&str, &str); 4] = [
    ("CI", "1"),
    // They would name an environment in the home folder after the path of the copy, which differs from lane to lane.
    ("POETRY_VIRTUALENVS_IN_PROJECT", "true"),
    ("PIPENV_VENV_IN_PROJECT", "1"),
    // `pnpm run` would first try to install, for minutes when it is offline.
    ("pnpm_config_verify_deps_before_run", "false"),
];
const OFFLINE: [(&str, &str); 2] = [("CARGO_NET_OFFLINE", "true"), ("UV_OFFLINE", "1")];

pub fn deadline(step: &Step) -> Duration {
    Duration::from_secs(step.timeout_secs.map_or(TIMEOUT_SECS, NonZeroU64::get))
}

/// A command's `TMPDIR`, which goes when this does.
pub struct Temporary(PathBuf);

impl Temporary {
    /// A socket must fit in it, so it lies in `/tmp`, wherever the copy does.
    pub fn of(copy: &Snapshot) -> Result<Self> {
        let dir = match os::short_dir() {
            Ok(parent) => parent.join(format!("{:.8}", Digest::of(&[os::bytes_of(copy.root())]))),
            Err(_) => copy.scratch(),
        };
        os::make_empty_dir(&dir).cannot(format_args!("create {}", dir.display()))?;
        Ok(Self(dir))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        let _ = os::remove_all(&self.0);
    }
}

impl Sandbox {
    /// `head` is the commit that git finds checked out there, if git is to work.
    pub(super) fn environment(
        &self,
        mechanism: Mechanism,
        copy: &Snapshot,
        temporary: &Temporary,
        head: Option<CommitId>,
        network: bool,
    ) -> Result<Environment> {
        let mut private = vec![
            pool_dir()?,
            self.repo.common_dir().to_owned(),
            self.repo.top().to_owned(),
        ];
        private.extend(
            self.repo
                .worktrees()?
                .into_iter()
                .map(|worktree| worktree.path),
        );
        let root = copy.root().to_owned();
        let home = copy.slot.home_dir();
        let mut readable = self.settings.read.clone();
        if let Some(head) = head {
            let published = self.commits.published;
            readable.extend(history::lend(&self.repo, &root, head, published)?);
        }
        let mut access = user::access(&private, &readable, !self.test.has_a_setup());
        access.allow_writing(
            [&root, &home, &temporary.0]
                .into_iter()
                .chain(&self.settings.write),
        );
        access.network = network;
        access.loopback = self.settings.loopback;
        Ok(Environment {
            dir: root,
            access,
            env: self.variables(mechanism, &home, &temporary.0, network),
            deadline: Duration::from_secs(TIMEOUT_SECS),
        })
    }

    fn variables(
        &self,
        mechanism: Mechanism,
        home: &Path,
        temporary: &Path,
        network: bool,
    ) -> Vec<(OsString, OsString)> {
        let mut variables = Vec::new();
        let mut set = |name: &str, value: &dyn AsRef<std::ffi::OsStr>| {
            variables.push((name.into(), value.as_ref().to_owned()))
        };
        for (name, value) in ALWAYS {
            set(name, &value);
        }
        set("HOME", &home);
        set("TMPDIR", &temporary);
        // Without these, yarn as root keeps its files in /usr/local.
        set("XDG_CACHE_HOME", &home.join(".cache"));
        set("XDG_DATA_HOME", &home.join(".local/share"));
        set("PNPM_HOME", &home.join(".local/share/pnpm"));
        set("GRADLE_USER_HOME", &home.join(".gradle"));

        // Java asks the system for these two folders, and not the environment.
        let for_java = format!(
            "-Duser.home={} -Djava.io.tmpdir={}",
            home.display(),
            temporary.display()
        );
        set("MAVEN_OPTS", &for_java);
        set("GRADLE_OPTS", &for_java);
        // This one reaches every JVM, but each then prints a line about it. Bubblewrap has a /tmp of its own.
        if mechanism != Mechanism::Bubblewrap {
            set("JAVA_TOOL_OPTIONS", &for_java);
        }
        if os::IS_MACOS {
            // Otherwise xcrun keeps its cache in the user's temporary folder, which holds the other snapshots.
            set("xcrun_db", &home.join(".xcrun_db"));
            // Cargo's own git asks the keychain's service for TLS, which stays closed.
            set("CARGO_NET_GIT_FETCH_WITH_CLI", &"true");
        }
        if !network {
            for (name, value) in OFFLINE {
                set(name, &value);
            }
            // `uv run` would install the project again, for which it needs its cache.
            if self.idle_downloads().contains(&UV_CACHE) {
                set("UV_NO_SYNC", &"1");
            }
        } else if let Some(proxy) = CargoConfig::of_the_user().proxy {
            set("CARGO_HTTP_PROXY", &proxy);
        }

        variables.extend(user::variables(&self.settings.env, network));
        if mechanism.disguises_root() {
            variables.extend(["USER", "LOGNAME"].map(|name| (name.into(), "nobody".into())));
        }
        let path = env::var_os("PATH").unwrap_or_default();
        let with_tools = env::join_paths(env::split_paths(&path).chain([home.join(TOOLS)]));
        variables.push(("PATH".into(), with_tools.unwrap_or(path)));
        variables
    }
}
