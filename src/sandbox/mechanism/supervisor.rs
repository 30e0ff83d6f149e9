//! The process that a command runs under where bubblewrap does not. It ends whatever the command leaves behind.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{self, Command, ExitStatus};
use std::{env, fs, io};

use rustix::process::{
    Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper,
    set_parent_process_death_signal, setsid, wait,
};
use signal_hook::consts::{SIGCHLD, SIGTERM};
use signal_hook::iterator::Signals;

/// This name holds even if the program is replaced while it runs.
pub const THIS_PROGRAM: &str = "/proc/self/exe";
const SUPERVISE: &str = "--supervise";

/// For a command that nothing confines.
pub fn command(dir: &Path) -> crate::base::Command {
    crate::base::Command::new(THIS_PROGRAM, dir).arg(SUPERVISE)
}

pub fn enter_if_asked() {
    let mut args = env::args_os().skip(1);
    if args.next().is_some_and(|first| first == SUPERVISE)
        && let Some(program) = args.next()
    {
        let ended = Supervisor::new()
            .and_then(|supervisor| supervisor.run(Command::new(program).args(args)));
        process::exit(ended.unwrap_or(2));
    }
}

pub struct Supervisor(Signals);

impl Supervisor {
    /// It leaves the process group, so that it outlives the kill at a deadline, and learns of that by its parent's death.
    pub fn new() -> io::Result<Self> {
        let signals = Signals::new([SIGCHLD, SIGTERM])?;
        set_child_subreaper(Some(getpid()))?;
        set_parent_process_death_signal(Some(Signal::TERM))?;
        setsid()?;
        Ok(Self(signals))
    }

    /// Returns the exit code to pass on.
    pub fn run(mut self, command: &mut Command) -> io::Result<i32> {
        let child = Pid::from_child(&command.process_group(0).spawn()?);
        let code = self.wait_for(child);
        // The kernel empties a PID namespace when its first process ends.
        if !getpid().is_init() {
            end_descendants()?;
        }
        code
    }

    fn wait_for(&mut self, child: Pid) -> io::Result<i32> {
        for signal in self.0.forever() {
            if signal == SIGTERM {
                break;
            }
            while let Some((ended, status)) = wait(WaitOptions::NOHANG)? {
                if ended == child {
                    return Ok(code_of(ExitStatus::from_raw(status.as_raw())));
                }
            }
        }
        Ok(128 + SIGTERM)
    }
}

/// As a shell passes it on.
pub fn code_of(status: ExitStatus) -> i32 {
    status
        .code()
        .unwrap_or_else(|| 128 + status.signal().unwrap_or_default())
}

/// Each orphan becomes our child, so this reaches them all.
fn end_descendants() -> io::Result<()> {
    let list = format!("/proc/self/task/{}/children", process::id());
    loop {
        let children = fs::read_to_string(&list)?;
        let children = children.split_whitespace().flat_map(str::parse);
        for child in children.filter_map(Pid::from_raw) {
            let _ = kill_process(child, Signal::KILL);
        }
        if wait(WaitOptions::empty()).is_err() {
            return Ok(());
        }
    }
}
