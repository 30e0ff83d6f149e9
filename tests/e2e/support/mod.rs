//! A sealed world for each test: a home, a bare remote, a clone with the hook, and the scripted agent.

mod hints;
pub mod mock;
mod run;
mod system;
pub mod vendors;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::Ordering::Relaxed;

pub use run::Run;
use serde_json::{Value, json};
pub use system::{eventually, is_running, npm_platform, programs, tools};

pub struct World {
    pub root: PathBuf,
    /// Where commands run.
    pub repo: PathBuf,
    pub remote: PathBuf,
    pub env: Vec<(String, String)>,
    /// Shared with each view that `at` gives.
    folder: std::sync::Arc<tempfile::TempDir>,
    pub hints: std::sync::Arc<hints::Hints>,
}

/// Shaped like a GitHub token; made up.
pub fn fake_secret() -> String {
    ["ghp", "_", "Tn4wQ8xLk2Vb7RzYc5Hd", "9JmF3sGa6PeU1oNi"].concat()
}

/// Numbered lines, far enough apart for edits to merge.
pub fn lines(name: &str, count: usize) -> String {
    (0..count).map(|n| format!("{name}_{n} = {n}\n")).collect()
}

impl World {
    /// On branch `work`, off a published `main`.
    pub fn new() -> Self {
        Self::with(&[], &[])
    }

    /// `flags` go to `git init`, and `files` are in the published commit.
    pub fn with(flags: &[&str], files: &[(&str, &str)]) -> Self {
        let world = Self::without_hook(flags, files);
        world.rt("init").ok();
        world.git("switch -c work");
        world
    }

    /// On a published `main`, before `init`.
    pub fn without_hook(flags: &[&str], files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for dir in ["bin", "calls", "home", "repo", "tmp"] {
            fs::create_dir(root.join(dir)).unwrap();
        }
        std::os::unix::fs::symlink(
            env!("CARGO_BIN_EXE_git-redteam"),
            root.join("bin/git-redteam"),
        )
        .unwrap();
        let at = |dir: &str| root.join(dir).display().to_string();
        let path = format!("{}:{}", at("bin"), system::programs().display());
        let env = [
            ("PATH", path),
            ("HOME", at("home")),
            ("TMPDIR", at("tmp")),
            ("LANG", "C.UTF-8".into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            ("GIT_EDITOR", "true".into()),
        ];
        let env = env.map(|(name, value)| (name.to_owned(), value)).into();
        let world = Self {
            repo: root.join("repo"),
            remote: root.join("remote.git"),
            root,
            env,
            folder: folder.into(),
            hints: Default::default(),
        };
        world.write(
            "../home/.gitconfig",
            "[user]\nname = Dev\nemail = dev@example.invalid\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n",
        );
        world.agent("");
        world.plan(json!({}));
        world.git(&format!("init {} --bare ../remote.git", flags.join(" ")));
        world.git(&format!("init {}", flags.join(" ")));
        world.git(&format!("remote add origin {}", world.remote.display()));
        world.commit(&[&[("README.md", "A project.\n")], files].concat());
        world.git("push -u origin main");
        world.git("remote set-head origin main");
        world
    }

    /// The same, with the hook managers of `.ci/tools` on PATH.
    pub fn with_hook_managers(files: &[(&str, &str)]) -> Self {
        let mut w = Self::without_hook(&[], files);
        let path = &mut w.env.iter_mut().find(|(name, _)| name == "PATH").unwrap().1;
        let node = std::env::split_paths(&std::env::var_os("PATH").unwrap())
            .map(|dir| dir.join("node"))
            .find(|p| p.exists());
        std::os::unix::fs::symlink(node.unwrap(), w.root.join("bin/node")).unwrap();
        *path += &format!(
            ":{0}/hook-managers/bin:{0}/husky/node_modules/.bin",
            tools().display()
        );
        w
    }

    /// The same world, seen from a folder under its root.
    pub fn at(&self, dir: impl AsRef<Path>) -> Self {
        Self {
            repo: self.root.join(dir),
            root: self.root.clone(),
            remote: self.remote.clone(),
            env: self.env.clone(),
            folder: self.folder.clone(),
            hints: self.hints.clone(),
        }
    }

    /// The config of an agent that is the scripted one.
    pub fn scripted(&self, name: &str) -> String {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/support/agent.py");
        format!(
            "[agents.{name}]\ncommand = {}\n",
            json!(["python3", "-IS", script, self.root.join("calls")])
        )
    }

    /// Makes the scripted agent the reviewer, with more `settings` of its own.
    pub fn agent(&self, settings: &str) {
        self.user_config(&format!(
            "{}{settings}\n[roles]\nadversary = ['scripted']\n",
            self.scripted("scripted")
        ));
    }

    pub fn user_config(&self, text: &str) {
        self.hints.is_busy.fetch_or(text.contains("://"), Relaxed);
        self.write(self.root.join("home/.config/git-redteam/config.toml"), text);
    }

    pub fn clone_config(&self, text: &str) {
        self.write(self.root.join("repo/.git/redteam/config.toml"), text);
    }

    /// Tells the scripted agent how to behave from now on.
    pub fn plan(&self, plan: Value) {
        self.hints.is_busy.fetch_or(
            ["hang", "wait"]
                .iter()
                .any(|manner| plan.to_string().contains(manner)),
            Relaxed,
        );
        self.write(self.root.join("calls/plan.json"), plan.to_string());
    }

    /// The calls that the scripted agent has had for a role or a part; for `""`, all.
    pub fn calls(&self, part: &str) -> Vec<Value> {
        let mut paths: Vec<PathBuf> = fs::read_dir(self.root.join("calls"))
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect();
        paths.retain(|path| {
            path.extension()
                .is_some_and(|extension| extension == "call")
        });
        paths.sort();
        let calls = paths
            .iter()
            .map(|path| serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap());
        calls
            .filter(|call| part.is_empty() || call["role"] == part || call["part"] == part)
            .collect()
    }

    pub fn last_brief(&self, part: &str) -> String {
        self.calls(part).last().expect("no such call")["brief"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.repo.join(&path))
            .unwrap_or_else(|error| panic!("{}: {error}", path.as_ref().display()))
    }

    /// A shell command line, ready to be started.
    pub fn command(&self, line: &str) -> Command {
        self.hints.is_busy.store(true, Relaxed);
        self.shell(line)
    }

    fn shell(&self, line: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", line])
            .current_dir(&self.repo)
            .env_clear()
            .envs(self.env.clone())
            .stdin(Stdio::null());
        command
    }

    fn run(&self, line: &str) -> Run {
        Run::of(line, &mut self.shell(line))
    }

    pub fn sh(&self, line: &str) -> Run {
        let run = self.run(line);
        self.follow_hints(line, &run);
        run
    }

    /// It must succeed. Returns what it printed, trimmed.
    pub fn git(&self, args: &str) -> String {
        self.sh(&format!("git {args}"))
            .ok()
            .stdout
            .trim()
            .to_owned()
    }

    pub fn rt(&self, args: &str) -> Run {
        self.sh(&format!("git redteam {args}"))
    }

    pub fn json(&self, args: &str, exit: i32) -> Value {
        self.rt(&format!("{args} --json")).exits(exit).json()
    }

    /// One of the owner's decisions, with a terminal on standard input.
    pub fn owner(&self, args: &str) -> Run {
        let with_terminal = "import os, subprocess, sys; sys.exit(subprocess.call(sys.argv[1:], stdin=os.openpty()[1]))";
        self.sh(&format!(
            "python3 -ISc '{with_terminal}' git redteam {args} --reason 'I have looked at it.'"
        ))
    }

    /// A shell line on a terminal of its own, at which `typed` is typed. All that it shows is in `stdout`.
    pub fn at_terminal(&self, line: &str, typed: &str) -> Run {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/support/terminal.py");
        self.sh(&shlex::try_join(["python3", "-IS", script, line, typed]).unwrap())
    }

    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        files
            .iter()
            .for_each(|(path, content)| self.write(path, content));
        let paths = shlex::try_join(files.iter().map(|(path, _)| *path)).unwrap();
        self.git(&format!(
            "--literal-pathspecs add -f -- {paths} && git commit -qm Change && git rev-parse HEAD"
        ))
    }

    /// Commits a sound change and has it signed off.
    pub fn reviewed(&self, files: &[(&str, &str)]) -> String {
        let commit = self.commit(files);
        assert_eq!(self.json("review", 0)["outcome"], "signed-off");
        commit
    }

    /// Commits a flawed change and reviews it. Returns the id of the first finding.
    pub fn blocked(&self, files: &[(&str, &str)]) -> String {
        self.commit(files);
        self.json("review", 1)["findings"][0]["id"]
            .as_str()
            .expect("a finding")
            .to_owned()
    }

    /// A colleague lands a commit on main, and we fetch it.
    pub fn advance_main(&self, files: &[(&str, &str)]) {
        let colleague = self.at("colleague");
        self.at("")
            .sh("rm -rf colleague && git clone -q remote.git colleague")
            .ok();
        colleague.commit(files);
        colleague.git("push");
        self.git("fetch origin");
    }

    pub fn pushes(&self, refs: &str) {
        self.git(&format!("push origin {refs}"));
    }

    /// The push fails and changes nothing on the remote.
    pub fn refused(&self, refs: &str) -> Run {
        let on_remote = || {
            self.at(&self.remote)
                .git("for-each-ref refs/heads refs/tags")
        };
        let before = on_remote();
        let run = self.sh(&format!("git push origin {refs}")).exits(1);
        assert_eq!(on_remote(), before);
        assert!(
            !run.next_lines().is_empty(),
            "a refusal with no next line: {}",
            run.stderr
        );
        run
    }

    /// The push is refused, each command that it prints is run as printed, and then it goes through.
    pub fn clears(&self, refs: &str) {
        for command in self.refused(refs).next_lines() {
            self.sh(&command).ok();
        }
        self.pushes(refs);
    }
}
