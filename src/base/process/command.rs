//! Running one program to its end: with a deadline, a cap on its output, and no process left behind.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, Child, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};
use std::{env, thread};

use rustix::process::{Pid, Signal, kill_process_group};

use super::Stopwatch;
use super::interrupt;
use crate::base::tail;

/// How often a wait looks up to see whether we were interrupted.
const TICK: Duration = Duration::from_millis(50);
/// How long output may go on after the program has ended, from a child that left its group.
const LINGER: Duration = Duration::from_millis(500);

/// What `git rev-parse --local-env-vars` lists, config aside, and what a server's hooks get besides.
/// In a hook these point at the repository, and a child's `git init` would write there.
const REPOSITORY_VARIABLES: &str = "GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_COMMON_DIR GIT_DIR GIT_GRAFT_FILE \
    GIT_IMPLICIT_WORK_TREE GIT_INDEX_FILE GIT_NO_REPLACE_OBJECTS GIT_OBJECT_DIRECTORY GIT_PREFIX \
    GIT_QUARANTINE_PATH GIT_REPLACE_REF_BASE GIT_SHALLOW_FILE GIT_WORK_TREE";

#[must_use]
pub struct Command {
    inner: process::Command,
    stdin: Vec<u8>,
    /// The deadline and the most output, for a program that we do not trust to stop.
    bounds: Option<(Duration, usize)>,
    watcher: Option<Watcher>,
    excused: Stopwatch,
}

type Watcher = Box<dyn FnMut(&[u8]) + Send>;

#[derive(Debug)]
pub struct Output {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

#[derive(Debug, derive_more::Display)]
pub enum Failure {
    #[display("could not be started: {_0}")]
    NotStarted(io::Error),
    #[display("did not finish within {} s", deadline.as_secs())]
    TimedOut { deadline: Duration, stdout: Vec<u8> },
    #[display("printed more than the limit of {} MB", _0 >> 20)]
    Flooded(usize),
    #[display("was interrupted")]
    Interrupted,
}

enum Message {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    Ended(io::Result<ExitStatus>),
}

impl Command {
    pub fn new(program: impl AsRef<OsStr>, dir: &Path) -> Self {
        let mut inner = process::Command::new(program);
        // Some programs, such as opencode, believe PWD over the folder that they start in.
        inner.current_dir(dir).env("PWD", dir).env_remove("OLDPWD");
        for name in REPOSITORY_VARIABLES.split_whitespace() {
            inner.env_remove(name);
        }
        Self {
            inner,
            stdin: Vec::new(),
            bounds: None,
            watcher: None,
            excused: Stopwatch::default(),
        }
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.inner.arg(arg);
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.inner.args(args);
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.inner.env(name, value);
        self
    }

    /// It inherits no variable, and has only these.
    pub fn only_env(mut self, variables: &[(OsString, OsString)]) -> Self {
        self.inner.env_clear().envs(variables.iter().cloned());
        self
    }

    /// Drops each inherited variable whose name `unwanted` picks.
    pub fn without_env(mut self, unwanted: impl Fn(&str) -> bool) -> Self {
        for (name, _) in env::vars_os().filter(|(name, _)| unwanted(&name.to_string_lossy())) {
            self.inner.env_remove(name);
        }
        self
    }

    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = bytes.into();
        self
    }

    /// Runs it in a process group of its own, which ends when it does, at the deadline, or when we die.
    pub fn bounded(mut self, deadline: Duration, most_output: usize) -> Self {
        self.bounds = Some((deadline, most_output));
        self
    }

    /// The time on `excused` does not count against the deadline.
    pub fn excusing(self, excused: &Stopwatch) -> Self {
        Self {
            excused: excused.clone(),
            ..self
        }
    }

    /// `watcher` is given all that it prints, as it comes, so that none is lost with a deadline.
    pub fn watched(self, watcher: impl FnMut(&[u8]) + Send + 'static) -> Self {
        Self {
            watcher: Some(Box::new(watcher)),
            ..self
        }
    }

    /// Starts it and lets it outlive us. `held` is its standard input, so a lock on that lasts as long as it does.
    pub fn detach(mut self, held: std::fs::File, log: std::fs::File) -> io::Result<()> {
        self.inner
            .stdin(held)
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()
            .map(drop)
    }

    pub fn run(mut self) -> Result<Output, Failure> {
        tracing::debug!(program = ?self.inner.get_program(), "starting");
        let mut group = self
            .bounds
            .map(|_| Group::new())
            .transpose()
            .map_err(Failure::NotStarted)?;
        if let Some(group) = &group {
            self.inner.process_group(group.0.id() as i32);
        }
        let piped = self
            .inner
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let messages = attend(piped.spawn().map_err(Failure::NotStarted)?, self.stdin)
            .map_err(Failure::NotStarted)?;

        let started = Instant::now();
        let mut ended = None;
        let mut stdout = Vec::new();
        let mut stderr = Vec::new();
        loop {
            let message = messages.recv_timeout(TICK);
            if let (Some(watcher), Ok(Message::Stdout(bytes) | Message::Stderr(bytes))) =
                (&mut self.watcher, &message)
            {
                watcher(bytes);
            }
            match message {
                Ok(Message::Stdout(bytes)) => stdout.extend(bytes),
                Ok(Message::Stderr(bytes)) => stderr.extend(bytes),
                Ok(Message::Ended(status)) => {
                    ended = Some((status.map_err(Failure::NotStarted)?, Instant::now()));
                    drop(group.take());
                }
                Err(RecvTimeoutError::Timeout)
                    if ended.is_some_and(|(_, at)| at.elapsed() > LINGER) =>
                {
                    break;
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            match self.bounds {
                Some(_) if interrupt::raised() => return Err(Failure::Interrupted),
                Some((deadline, _))
                    if started.elapsed().saturating_sub(self.excused.elapsed()) > deadline =>
                {
                    return Err(Failure::TimedOut { deadline, stdout });
                }
                Some((_, most)) if stdout.len() + stderr.len() > most => {
                    return Err(Failure::Flooded(most));
                }
                _ => {}
            }
        }
        ended
            .map(|(status, _)| Output {
                status,
                stdout,
                stderr,
            })
            .ok_or(Failure::Interrupted)
    }
}

/// Feeds, drains and awaits a child, each on a thread, so that no full pipe can stall the others.
fn attend(mut child: Child, input: Vec<u8>) -> io::Result<mpsc::Receiver<Message>> {
    fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
        thread::Builder::new()
            .stack_size(128 << 10)
            .spawn(work)
            .map(drop)
    }
    fn drain(mut pipe: impl Read, wrap: fn(Vec<u8>) -> Message, sender: &SyncSender<Message>) {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = pipe.read(&mut buffer) {
            if sender.send(wrap(buffer[..length].to_vec())).is_err() {
                break;
            }
        }
    }
    let (sender, receiver) = mpsc::sync_channel(16);
    if let Some(mut pipe) = child.stdin.take().filter(|_| !input.is_empty()) {
        // A program may end without reading; what it prints decides whether that was a failure.
        spawn(move || drop(pipe.write_all(&input)))?;
    }
    if let (Some(stdout), Some(stderr)) = (child.stdout.take(), child.stderr.take()) {
        let one = sender.clone();
        let other = sender.clone();
        spawn(move || drain(stdout, Message::Stdout, &one))?;
        spawn(move || drain(stderr, Message::Stderr, &other))?;
    }
    spawn(move || drop(sender.send(Message::Ended(child.wait()))))?;
    Ok(receiver)
}

/// A process group, led by a shell that waits on a pipe from us. However we die, even by
/// SIGKILL, the pipe closes and the shell ends the group.
struct Group(Child);

impl Group {
    fn new() -> io::Result<Self> {
        let mut leader = process::Command::new("/bin/sh");
        leader
            .args(["-c", "trap '' INT TERM HUP; read -r _; kill -s KILL 0"])
            .env_clear()
            .current_dir("/");
        leader
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .map(Self)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        let _ = self.0.wait();
    }
}

impl Output {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    /// How it ended, with the last lines that it printed.
    pub fn describe_failure(&self) -> String {
        let said = if self.stderr.trim_ascii().is_empty() {
            &self.stdout
        } else {
            &self.stderr
        };
        let said = String::from_utf8_lossy(said);
        let said = tail(&said, 600);
        let ending = self
            .status
            .code()
            .map_or("was killed by a signal".into(), |code| {
                format!("exited with {code}")
            });
        if said.is_empty() {
            ending
        } else {
            format!("{ending}: {said}")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sh(script: &str) -> Command {
        Command::new("/bin/sh", Path::new("/"))
            .args(["-c", script])
            .bounded(Duration::from_secs(60), 4 << 20)
    }

    #[test]
    fn large_input_and_output_do_not_stall_each_other() {
        let output = sh("cat; echo done >&2; exit 3")
            .stdin(vec![b'x'; 1 << 20])
            .run()
            .unwrap();
        assert_eq!(
            (output.stdout.len(), output.describe_failure().as_str()),
            (1 << 20, "exited with 3: done")
        );
    }

    #[test]
    fn a_child_that_holds_the_pipe_does_not_hold_us() {
        assert_eq!(
            sh("sleep 1000 & echo early").run().unwrap().text(),
            "early\n"
        );
    }

    #[test]
    fn a_flood_and_a_hang_are_stopped() {
        assert!(matches!(sh("yes").run(), Err(Failure::Flooded(_))));
        assert!(matches!(
            sh("sleep 1000").bounded(Duration::ZERO, 1).run(),
            Err(Failure::TimedOut { .. })
        ));
    }
}
