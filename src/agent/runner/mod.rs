//! Running an agent's commands: in the sandbox, on its folder as it stands, within a count and a time.

pub mod mcp;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::backend::run_tool::{SERVER, TOOL};
use crate::backend::{Offer, RunOutput, RunRequest};
use crate::base::{Context, Result, TreeId, decode_lossy, shell_word, socket};
use crate::checks;
use crate::sandbox::{NotRun, Sandbox};
use crate::snapshot::Folder;
use crate::store::files;

/// For one call to an agent.
const MOST_COMMANDS: usize = 30;
/// The bytes that are kept of the start of a long output, and of its end.
const KEPT: (usize, usize) = (4000, 12_000);
/// Bytes that the section on running commands adds to a brief.
pub const ROOM: usize = 800;

pub const CANNOT_RUN: &str = "\n## Running commands\n\nYou cannot run anything here. Decide by reading, and never describe a run that you did not make.\n";

/// What a task's commands run on.
#[derive(Clone)]
pub struct Runs {
    /// Agents take turns, so that one copy with the setup done serves them all.
    pub sandbox: Arc<Mutex<Sandbox>>,
    /// The code before the change.
    pub before: TreeId,
    /// Where the story starts, which is earlier where the change is a fix.
    pub base: TreeId,
    /// The history holds a file that this agent must not see.
    pub hides_history: bool,
}

impl Runs {
    fn sandbox(&self) -> MutexGuard<'_, Sandbox> {
        self.sandbox.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The section of a brief that tells of the runner. `program` is given where no variable names it.
pub fn instructions(offer: Offer, program: Option<&Path>) -> String {
    let how = match offer {
        Offer::Program => {
            let program = program.map_or("\"$REDTEAM_RUN\"".into(), |path| {
                shell_word(&path.to_string_lossy()).into_owned()
            });
            format!("`{program} 'COMMAND'`, and in no other way. With `--before` ahead of it")
        }
        Offer::Tool => format!("the tool `{TOOL}`. With `before`"),
        Offer::Server => format!(
            "the tool `{TOOL}` of the MCP server `{SERVER}`, and in no other way. With `before`"
        ),
    };
    format!(
        "\n## Running commands\n\nRun shell commands with {how}, a command runs on the code as it was before the change. \
         Each starts in a sandbox with no network, at the root of a fresh copy of your folder as it then stands, with \
         the project's dependencies installed. It gets no standard input, and what it writes is gone afterwards, so put a script in the command, as \
         a here-document. You have {MOST_COMMANDS} commands.\n"
    )
}

/// The commands of one call.
pub struct Session<'a> {
    pub runs: &'a Runs,
    pub folder: Folder,
    /// What the folder was made from.
    pub tree: TreeId,
    pub used: AtomicUsize,
}

impl Session<'_> {
    /// A fault of ours is an answer too: the agent can go on by reading.
    pub fn run(&self, request: &RunRequest, time_left: Duration) -> RunOutput {
        if self.used.fetch_add(1, Relaxed) >= MOST_COMMANDS {
            return RunOutput::failed(
                "",
                format_args!("all {MOST_COMMANDS} commands are used; give your report"),
            );
        }
        tracing::info!(command = ?checks::mask(&request.command), "running");
        match self.in_sandbox(request, time_left) {
            Ok((Ok(exit), printed)) => RunOutput {
                exit,
                output: capped(&printed),
            },
            Ok((Err(why), printed)) => {
                RunOutput::failed(&capped(&printed), checks::mask(&why.to_string()))
            }
            Err(error) => RunOutput::failed("", checks::mask(&error.message)),
        }
    }

    fn in_sandbox(
        &self,
        request: &RunRequest,
        time_left: Duration,
    ) -> Result<(Result<i32, NotRun>, Vec<u8>)> {
        let mut sandbox = self.runs.sandbox();
        sandbox.lends_history = !self.runs.hides_history;
        let mut left_out = String::new();
        let tree = match (request.base, request.before) {
            (Some(true), _) => self.runs.base,
            (_, Some(true)) => self.runs.before,
            _ => {
                let edits = self.folder.edits(&sandbox.repo, self.tree)?;
                for refused in &edits.refused {
                    left_out +=
                        &format!("[This copy lacks a change that cannot be kept: {refused}]\n");
                }
                sandbox.repo.edited(self.tree, &edits.files)?
            }
        };
        let (exit, printed) = sandbox.run_for_agent(tree, &request.command, time_left)?;
        Ok((exit, [left_out.into_bytes(), printed].concat()))
    }
}

/// Secrets are masked first, since one that was cut in two would not be known.
fn capped(printed: &[u8]) -> String {
    let (head, tail) = KEPT;
    let text = anstream::adapter::strip_str(&decode_lossy(printed)).to_string();
    let text = checks::mask(&text);
    if text.len() <= head + tail {
        return text.into_owned();
    }
    let start = &text[..text.floor_char_boundary(head)];
    let end = &text[text.ceil_char_boundary(text.len() - tail)..];
    format!(
        "{start}\n[{} bytes are left out here]\n{end}",
        text.len() - start.len() - end.len()
    )
}

/// Writes the program that an agent starts, into `dir`. It is this one, with `arguments` before the agent's own.
pub fn write_program(dir: &Path, arguments: &[&OsStr]) -> Result<PathBuf> {
    let own = std::env::current_exe().cannot("find this program's own path")?;
    let words = [own.as_os_str(), "hook".as_ref(), "run".as_ref()]
        .into_iter()
        .chain(arguments.iter().copied());
    let words: Vec<String> = words
        .map(|word| shell_word(&word.to_string_lossy()).into_owned())
        .collect();
    let path = dir.join("run");
    files::replace_as(
        &path,
        format!("#!/bin/sh\nexec {} \"$@\"\n", words.join(" ")).as_bytes(),
        true,
    )?;
    Ok(path)
}

/// While `work` runs, the program that it is given has its commands answered by `run`.
pub fn serve<T>(
    dir: &Path,
    run: impl Fn(&RunRequest) -> RunOutput + Sync,
    work: impl FnOnce(&Path) -> T,
) -> Result<T> {
    let answer = |request: &[u8]| {
        let output = serde_json::from_slice(request)
            .map_or_else(|why| RunOutput::failed("", why), |request| run(&request));
        serde_json::to_vec(&output).unwrap_or_default()
    };
    socket::serve(answer, |socket| {
        Ok(work(&write_program(
            dir,
            &["--socket".as_ref(), socket.as_os_str()],
        )?))
    })
}

/// In the program that the agent has started.
pub fn ask(socket: &Path, request: &RunRequest) -> RunOutput {
    let ask = || -> std::io::Result<RunOutput> {
        Ok(serde_json::from_slice(&socket::ask(
            socket,
            &serde_json::to_vec(request)?,
        )?)?)
    };
    ask().unwrap_or_else(|why| {
        RunOutput::failed("", format_args!("git-redteam did not answer: {why}"))
    })
}
