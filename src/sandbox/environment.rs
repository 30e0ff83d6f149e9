//! All that a command is given: its folders, its variables and its time.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use super::cargo_config::{self, CargoConfig};
use super::mechanism::{Environment, user};
use super::outputs::without_links;
use super::{Sandbox, history};
use crate::base::{CommitId, Context, Digest, Result, os};
use crate::snapshot::{Snapshot, pool_dir};

const TIMEOUT_SECS: u64 = 900;
/// Where a project's own programs are installed. They come first on PATH.
const OWN_PROGRAMS: [&str; 3] = [".venv/bin", "venv/bin", "node_modules/.bin"];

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
        let mut access = user::access(&private, &readable, self.test.setup.is_none());
        access.allow_writing(
            [&root, &home, &temporary.0]
                .into_iter()
                .chain(&self.settings.write),
        );
        access.network = network;

        let programs = OWN_PROGRAMS.map(|folder| root.join(folder));
        let path = env::var_os("PATH").unwrap_or_default();
        let path =
            env::join_paths(programs.into_iter().chain(env::split_paths(&path))).unwrap_or(path);
        // Java asks the system for these two folders, and not the environment.
        let for_java = format!(
            "-Duser.home={} -Djava.io.tmpdir={}",
            home.display(),
            temporary.0.display()
        );
        let mut env: Vec<(OsString, OsString)> = vec![
            ("HOME".into(), home.clone().into()),
            ("TMPDIR".into(), temporary.0.clone().into()),
            ("CI".into(), "1".into()),
            // Without these, yarn as root keeps its files in /usr/local.
            ("XDG_CACHE_HOME".into(), home.join(".cache").into()),
            ("XDG_DATA_HOME".into(), home.join(".local/share").into()),
            ("MAVEN_OPTS".into(), for_java.clone().into()),
            ("GRADLE_OPTS".into(), for_java.into()),
            ("GRADLE_USER_HOME".into(), home.join(".gradle").into()),
        ];
        if os::IS_MACOS {
            // Otherwise xcrun keeps its cache in the user's temporary folder, which holds the other snapshots.
            env.push(("xcrun_db".into(), home.join(".xcrun_db").into()));
        }
        if !network {
            env.push(("CARGO_NET_OFFLINE".into(), "true".into()));
        } else if let Some(proxy) = CargoConfig::of_the_user().proxy {
            env.push(("CARGO_HTTP_PROXY".into(), proxy.into()));
        }
        env.extend(user::variables(&self.settings.env, network));
        env.push(("PATH".into(), path));
        let deadline =
            Duration::from_secs(self.test.timeout_secs.map_or(TIMEOUT_SECS, NonZeroU64::get));
        Ok(Environment {
            dir: root,
            access,
            env,
            deadline,
        })
    }

    /// What the sandbox's home folder borrows from the user's. A setup downloads its own packages.
    pub(super) fn home_links(&self) -> BTreeMap<PathBuf, PathBuf> {
        let at_home = |path: &PathBuf| {
            Some((
                path.strip_prefix(env::home_dir()?).ok()?.to_owned(),
                path.clone(),
            ))
        };
        let extra = self
            .settings
            .read
            .iter()
            .chain(&self.settings.write)
            .filter_map(at_home);
        let links = user::toolchains(self.test.setup.is_none())
            .into_iter()
            .chain(extra);
        links
            .filter(|(name, _)| name.file_name().is_some())
            .collect()
    }
}

pub fn make_home(
    home: &Path,
    links: &BTreeMap<PathBuf, PathBuf>,
    cargo: Option<&str>,
) -> io::Result<()> {
    os::make_empty_dir(home)?;
    for (name, target) in links {
        // Below another link it is there already.
        if let Some(link) = without_links(home, name) {
            link.parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| os::symlink(target, &link))?;
        }
    }
    // The user may have lent their own file.
    if let Some(config) = cargo
        && let Some(path) = without_links(home, cargo_config::PATH.as_ref())
        && !path.is_symlink()
    {
        fs::create_dir_all(home.join(".cargo"))?;
        fs::write(path, config)?;
    }
    Ok(())
}
