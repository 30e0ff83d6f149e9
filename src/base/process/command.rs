//! Running one program to its end: with a deadline, a cap on its output, and no process left behind.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, Child, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{env, thread};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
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
                    ended = Some(status.map_err(Failure::NotStarted)?);
                    drop(group.take());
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
            .map(|status| Output {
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
    let (sender, receiver) = mpsc::sync_channel(16);
    let ended = Arc::new(OnceLock::new());
    if let Some(mut pipe) = child.stdin.take().filter(|_| !input.is_empty()) {
        // A program may end without reading; what it prints decides whether that was a failure.
        spawn(move || drop(pipe.write_all(&input)))?;
    }
    if let (Some(stdout), Some(stderr)) = (child.stdout.take(), child.stderr.take()) {
        let drain = Drain {
            sender: sender.clone(),
            ended: ended.clone(),
        };
        let other = drain.clone();
        spawn(move || drain.empty(stdout, Message::Stdout))?;
        spawn(move || other.empty(stderr, Message::Stderr))?;
    }
    spawn(move || {
        let status = child.wait();
        ended.get_or_init(Instant::now);
        let _ = sender.send(Message::Ended(status));
    })?;
    Ok(receiver)
}

#[derive(Clone)]
struct Drain {
    sender: SyncSender<Message>,
    ended: Arc<OnceLock<Instant>>,
}

impl Drain {
    /// Only a pipe that is seen to be empty is given up, so a thread that was slow to run loses nothing.
    fn empty(&self, mut pipe: impl Read + AsFd, wrap: fn(Vec<u8>) -> Message) {
        let tick = Timespec::try_from(TICK).ok();
        let mut buffer = vec![0; 64 << 10];
        loop {
            let is_late = self.ended.get().is_some_and(|at| at.elapsed() > LINGER);
            match poll(&mut [PollFd::new(&pipe, PollFlags::IN)], tick.as_ref()) {
                Ok(0) if is_late => return,
                Ok(0) | Err(Errno::INTR) => continue,
                _ => {}
            }
            let Ok(length @ 1..) = pipe.read(&mut buffer) else {
                return;
            };
            if self.sender.send(wrap(buffer[..length].to_vec())).is_err() {
                return;
            }
        }
    }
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
    fn output_that_is_read_long_after_the_end_is_whole_though_the_pipe_stays_open() {
        let (reader, mut writer) = io::pipe().unwrap();
        writer.write_all(b"all of it").unwrap();
        let (sender, receiver) = mpsc::sync_channel(1);
        let ended = Arc::new(OnceLock::from(Instant::now() - LINGER * 2));
        Drain { sender, ended }.empty(reader, Message::Stdout);
        assert!(matches!(receiver.recv(), Ok(Message::Stdout(bytes)) if bytes == b"all of it"));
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
