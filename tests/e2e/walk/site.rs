//! A sealed home, a remote and a clone with the hook. They are set up once, and copied for each episode.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use tempfile::TempDir;

use super::code::{TEST, TEST_TEXT, Tree};
use super::{author, reviewer};
use crate::support::{Run, programs};

const GIT_CONFIG: &str = "[user]\nname = Dev\nemail = dev@example.invalid\n[init]\ndefaultBranch = main\n\
    [core]\nfsync = none\ncompression = 0\nlogAllRefUpdates = false\n[gc]\nauto = 0\n[maintenance]\nauto = false\n\
    [receive]\nautoGc = false\n[pack]\nthreads = 1\n";

pub struct Site {
    pub root: PathBuf,
    /// An earlier release has no `dismiss --undo`.
    pub can_undo: bool,
    _folder: TempDir,
}

impl Site {
    fn empty() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            root: folder.path().canonicalize().unwrap(),
            can_undo: false,
            _folder: folder,
        }
    }

    /// On branch `work`, off a published `main`.
    pub fn template() -> Self {
        let mut site = Self::empty();
        for folder in ["bin", "home/.config/git-redteam", "repo", "tmp"] {
            fs::create_dir_all(site.root.join(folder)).unwrap();
        }
        let binary =
            env::var_os("REDTEAM_WALK_BIN").unwrap_or(env!("CARGO_BIN_EXE_git-redteam").into());
        let binary = fs::canonicalize(binary).expect("REDTEAM_WALK_BIN names a file");
        std::os::unix::fs::symlink(binary, site.root.join("bin/git-redteam")).unwrap();
        let agent = format!("[agents.walk]\ncommand = {}\n", reviewer::command());
        let config = format!("{agent}[roles]\nadversary = ['walk']\n[gate]\nunattended = true\n");
        fs::write(
            site.root.join("home/.config/git-redteam/config.toml"),
            config,
        )
        .unwrap();
        fs::write(site.root.join("home/.gitconfig"), GIT_CONFIG).unwrap();
        author::first_tree().write(&site.root.join("repo"), &Tree::default());
        fs::write(site.root.join("repo").join(TEST), TEST_TEXT).unwrap();
        for line in [
            "git init -q --template= --bare ../remote.git",
            "git init -q --template=",
            "git remote add origin ../remote.git",
            "git add .",
            "git commit -qm Start",
            "git push -qu origin main",
            "git remote set-head origin main",
            "git redteam init",
            "git switch -qc work",
        ] {
            Run::of(line, &mut site.command(line, 0)).ok();
        }
        let help = "git redteam dismiss --help";
        site.can_undo = Run::of(help, &mut site.command(help, 0))
            .ok()
            .stdout
            .contains("--undo");
        site
    }

    pub fn copy(&self) -> Self {
        let site = Self {
            can_undo: self.can_undo,
            ..Self::empty()
        };
        copy_folder(&self.root, &site.root);
        site
    }

    /// A git command line, to be run in the clone with no shell. `time` makes commit ids the same in every run.
    pub fn command(&self, line: &str, time: usize) -> Command {
        let words = shlex::split(line).unwrap();
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let (program, arguments) = match &words[..] {
            ["git", "redteam", arguments @ ..] => (self.root.join("bin/git-redteam"), arguments),
            ["git", arguments @ ..] => (programs().join("git"), arguments),
            _ => panic!("not a git command: {line}"),
        };
        let date = format!("{} +0000", 1_700_000_000 + time);
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(self.root.join("repo"))
            .stdin(Stdio::null())
            .env_clear();
        command.env(
            "PATH",
            env::join_paths([&self.root.join("bin"), programs()]).unwrap(),
        );
        command
            .env("HOME", self.root.join("home"))
            .env("TMPDIR", self.root.join("tmp"));
        command
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_EDITOR", ":");
        command
            .env("GIT_AUTHOR_DATE", &date)
            .env("GIT_COMMITTER_DATE", &date);
        command
    }

    /// The remote's own word, not the tracking refs'. Nothing packs its refs.
    pub fn remote_tip(&self, branch: &str) -> Option<String> {
        let text = fs::read_to_string(self.root.join("remote.git/refs/heads").join(branch)).ok()?;
        Some(text.trim().into())
    }

    pub fn current_branch(&self) -> String {
        let head = fs::read_to_string(self.root.join("repo/.git/HEAD")).unwrap();
        head.trim().strip_prefix("ref: refs/heads/").unwrap().into()
    }
}

fn copy_folder(from: &Path, to: &Path) {
    for entry in walkdir::WalkDir::new(from).min_depth(1) {
        let entry = entry.unwrap();
        let target = to.join(entry.path().strip_prefix(from).unwrap());
        if entry.file_type().is_dir() {
            fs::create_dir(target).unwrap();
        } else if entry.file_type().is_symlink() {
            std::os::unix::fs::symlink(fs::read_link(entry.path()).unwrap(), target).unwrap();
        } else {
            fs::copy(entry.path(), target).unwrap();
        }
    }
}
