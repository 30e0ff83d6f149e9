//! Past commits with their messages, and a throwaway repository in which to replay them.

use std::fs;
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Hash, Repo, finish};
use crate::base::RepoPath;
use crate::base::{Command, CommitId, Context, Result, os};

pub struct Logged {
    pub commit: CommitId,
    pub subject: String,
    pub body: String,
}

/// A line, counted from 0, in the commit that wrote it.
#[derive(Serialize, Deserialize)]
pub struct Origin {
    pub commit: CommitId,
    pub path: RepoPath,
    pub line: u32,
}

impl Repo {
    /// The latest `most` commits that have one parent.
    pub fn log(&self, tip: CommitId, most: usize) -> Result<Vec<Logged>> {
        let options = "log -z --min-parents=1 --max-parents=1 --no-show-signature --encoding=UTF-8 --format=%H%n%s%n%b";
        let command =
            self.git_with(options)
                .args([format!("-{most}"), tip.to_string(), "--".into()]);
        let logged = |entry: &str| {
            let mut lines = entry.splitn(3, '\n');
            let commit = CommitId::parse(lines.next()?)?;
            let subject = lines.next()?.to_owned();
            Some(Logged {
                commit,
                subject,
                body: lines.next().unwrap_or_default().to_owned(),
            })
        };
        Ok(finish(command, "log")?
            .split('\0')
            .filter_map(logged)
            .collect())
    }

    /// The commits at which a shallow clone ends.
    pub fn shallow_ends(&self) -> Result<Vec<CommitId>> {
        let ends = self.disk.shallow_commits();
        let ends = ends.cannot("read the list of shallow commits")?;
        Ok(ends
            .iter()
            .flat_map(|ends| ends.iter())
            .map(CommitId::ours)
            .collect())
    }

    /// Where each of `lines`, counted from 0, of a file in `commit` was written. Spacing and moves within it do not count.
    pub fn blame(
        &self,
        commit: CommitId,
        path: &RepoPath,
        lines: &[Range<u32>],
    ) -> Result<Vec<Origin>> {
        let ranges = lines
            .iter()
            .map(|lines| format!("-L{},{}", lines.start + 1, lines.end));
        let command = self
            .git_with("-c core.quotePath=false blame --line-porcelain -w -M --no-textconv --ignore-revs-file=")
            .args(ranges);
        let listed = finish(
            command
                .args([commit.to_string(), "--".into()])
                .arg(os::path_of(path.as_bytes())),
            "blame",
        )?;
        let mut origins = Vec::new();
        let mut written = None;
        for row in listed.lines() {
            let (word, rest) = row.split_once(' ').unwrap_or_default();
            if let Some(commit) = CommitId::parse(word) {
                written = rest
                    .split(' ')
                    .next()
                    .and_then(|line| line.parse::<u32>().ok())
                    .map(|line| (commit, line - 1));
            } else if word == "filename"
                && let Some((commit, line)) = written.take()
            {
                origins.push(Origin {
                    commit,
                    path: RepoPath::new(rest),
                    line,
                });
            }
        }
        Ok(origins)
    }

    /// Makes the empty folder `dir` a bare repository that reads our objects, and writes only to itself.
    pub fn lend_to(&self, dir: &Path) -> Result<Self> {
        let format = self
            .config("extensions.objectFormat")
            .unwrap_or_else(|| "sha1".into());
        let init = Command::new("git", dir).env("GIT_DIR", dir).args([
            "init",
            "--quiet",
            "--bare",
            "--template=",
        ]);
        finish(init.arg(format!("--object-format={format}")), "init")?;
        let line = [os::bytes_of(&self.common_dir.join("objects")), b"\n"].concat();
        fs::write(dir.join("objects/info/alternates"), line)
            .cannot(format_args!("prepare {}", dir.display()))?;
        Self::open(dir)
    }
}
