//! Exchanging one ref with a remote, and reading what a push has brought to a server.

use std::path::PathBuf;
use std::time::Duration;

use tempfile::TempDir;

use super::{Command, Repo, finish};
use crate::base::{CommitId, Context, Error, Result, os};

/// Git repeats an address in its complaints, password and all.
fn unreachable(error: &Error, remote: &str) -> Error {
    let name = remote.rsplit('@').next().unwrap_or(remote);
    Error::io(format!(
        "cannot exchange records with {name}: {}",
        error.message.replace(remote, name)
    ))
    .hint("every record is still here; check the remote with `git ls-remote`, then run this again")
}

/// It must end in that `time`, and without asking for a login.
fn unattended(command: Command, time: Duration) -> Command {
    command
        .env("GIT_TERMINAL_PROMPT", "0")
        .env("SSH_ASKPASS_REQUIRE", "force")
        .env("SSH_ASKPASS", "false")
        .env("GIT_ASKPASS", "false")
        .bounded(time, 1 << 16)
}

impl Repo {
    /// Fetches the remote's `name` as `holder`. `None` if the remote has no such ref. With a time limit, it asks for no login.
    pub fn fetch_ref(
        &self,
        remote: &str,
        name: &str,
        holder: &str,
        within: Option<Duration>,
    ) -> Result<Option<CommitId>> {
        let options = "fetch --quiet --no-tags --no-write-fetch-head --no-auto-gc --no-filter --no-prune --recurse-submodules=no --refmap= --";
        let fetch = self
            .git_with(options)
            .env("LC_ALL", "C")
            .arg(remote)
            .arg(format!("+{name}:{holder}"));
        let fetch = match within {
            Some(time) => unattended(fetch, time),
            None => fetch,
        };
        match finish(fetch, "fetch") {
            Err(error) if error.message.contains("couldn't find remote ref") => Ok(None),
            Err(error) => Err(unreachable(&error, remote)),
            Ok(_) => self.commit_at(holder),
        }
    }

    /// Where the remote's `name` is, if it has one.
    pub fn ref_on(&self, remote: &str, name: &str, within: Duration) -> Result<Option<CommitId>> {
        let listed = self
            .list_within(&["--", remote, name], within)
            .map_err(|error| unreachable(&error, remote))?;
        Ok(listed.split_whitespace().next().and_then(CommitId::parse))
    }

    pub(super) fn list_within(&self, args: &[&str], time: Duration) -> Result<String> {
        let list = self.git_command(["ls-remote"]).args(args);
        finish(unattended(list, time), "ls-remote")
    }

    /// Never forced. Our own hook is skipped, since it may be what is calling.
    pub fn push_ref(&self, remote: &str, commit: CommitId, name: &str) -> Result<()> {
        let options = "push --quiet --no-verify --no-follow-tags --recurse-submodules=no --";
        let push = self
            .git_with(options)
            .arg(remote)
            .arg(format!("{commit}:{name}"));
        finish(push, "push")
            .map(drop)
            .map_err(|error| unreachable(&error, remote))
    }

    /// The same repository, seeing also the objects that git holds in quarantine during pre-receive.
    /// It reads them through the folder that comes with it.
    pub fn with_quarantine(self) -> Result<(Self, Option<TempDir>)> {
        let Some(quarantine) = std::env::var_os("GIT_QUARANTINE_PATH").map(PathBuf::from) else {
            return Ok((self, None));
        };
        let what = "read the pushed objects";
        let folder = tempfile::tempdir().cannot(what)?;
        let quarantine = quarantine.canonicalize().cannot(what)?;
        let objects = self.common_dir.join("objects");
        let alternates = [
            os::bytes_of(&quarantine),
            b"\n",
            os::bytes_of(&objects),
            b"\n",
        ]
        .concat();
        std::fs::create_dir(folder.path().join("info")).cannot(what)?;
        std::fs::write(folder.path().join("info/alternates"), alternates).cannot(what)?;
        let mut disk = self.disk.clone();
        let hash = self.disk.object_hash();
        let objects = gix::odb::at(folder.path(), hash).cannot(what)?;
        disk.objects = gix::odb::memory::Proxy::new(objects, hash).with_write_passthrough();
        Ok((Self::of(disk)?, Some(folder)))
    }
}
