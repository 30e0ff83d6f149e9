//! The sandbox: a shell line with no network, no credentials, and few places to write.

pub mod access;
mod bubblewrap;
mod installations;
#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod namespaces;
#[cfg(target_os = "linux")]
mod root;
mod seatbelt;
#[cfg(target_os = "linux")]
mod supervisor;
mod system;
pub mod user;

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

pub use access::Access;

use super::NotRun;
use crate::base::process::Failure;
use crate::base::{Output, os};
pub use crate::config::settings::Mechanism;

const MOST_OUTPUT: usize = 64 << 20;
/// Printed from inside, so that a sandbox which fails to start is never taken for a command that fails.
const STARTED: &str = "[sandbox started]\n";

const NOBODY: u32 = 65534;
const APPARMOR_CURE: &str = "AppArmor restricts user namespaces here. Install bubblewrap and apparmor-profiles, and load \
    its profile: `sudo apparmor_parser -r /usr/share/apparmor/extra-profiles/bwrap-userns-restrict`";

/// As on Ubuntu since 24.04.
fn is_held_back_by_apparmor() -> bool {
    let setting = std::fs::read_to_string("/proc/sys/kernel/apparmor_restrict_unprivileged_userns");
    setting.is_ok_and(|value| value.trim() == "1")
}

/// Where a line runs, and all that it is given.
pub struct Environment {
    pub dir: PathBuf,
    pub access: Access,
    pub env: Vec<(OsString, OsString)>,
    pub deadline: Duration,
}

impl Environment {
    /// Enough to start a shell.
    fn of_the_system() -> Self {
        let mut access = Access::default();
        access.allow_reading(system::FOLDERS.split_whitespace(), &[]);
        Self {
            dir: "/".into(),
            access,
            env: Vec::new(),
            deadline: Duration::from_secs(30),
        }
    }
}

/// Where this process was started to confine or supervise a command, it does so, runs the command and exits.
pub fn enter_if_asked() {
    #[cfg(target_os = "linux")]
    landlock::enter_if_asked();
    #[cfg(target_os = "linux")]
    supervisor::enter_if_asked();
}

impl Mechanism {
    /// The chosen one, or else the best, once it has been seen to work.
    pub fn find(chosen: Option<Self>) -> Result<Self, NotRun> {
        let native: &[Self] = if cfg!(target_os = "macos") {
            &[Self::SandboxExec]
        } else {
            &[Self::Bubblewrap, Self::Landlock]
        };
        let probe = Environment::of_the_system();
        let mut faults = Vec::new();
        for &mechanism in if chosen.is_some() {
            chosen.as_slice()
        } else {
            native
        } {
            match mechanism.run(&probe, ":", &[], None) {
                Ok(_) => return Ok(mechanism),
                Err(why) => faults.push(why),
            }
        }
        let cure = if os::IS_MACOS {
            "sandbox-exec cannot start inside another sandbox, such as an agent's; see docs/sandbox.md"
        } else if is_held_back_by_apparmor() {
            APPARMOR_CURE
        } else {
            "install bubblewrap, or see docs/sandbox.md"
        };
        Err(NotRun::NoSandbox(faults, cure))
    }

    /// Whether root's commands see themselves as `nobody`. PostgreSQL, for one, refuses to run as root.
    pub fn disguises_root(self) -> bool {
        os::user_id() == 0
            && match self {
                Self::Bubblewrap => *bubblewrap::HAS_USER_NAMESPACES,
                #[cfg(target_os = "linux")]
                Self::Landlock => *landlock::HAS_NAMESPACES,
                _ => false,
            }
    }

    /// What a test cannot do here that it can on the user's own machine, and the cure.
    pub fn shortcoming(self, has_loopback: bool) -> Option<String> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Landlock => landlock::shortcoming(),
            Self::SandboxExec if !has_loopback => Some(
                "under sandbox-exec, Gradle and a test that listens on a port fail. `loopback = true` under [sandbox] \
                allows that, and also opens this machine's own services to a model's code"
                    .into(),
            ),
            _ => None,
        }
    }

    /// The output of a line that came to its own end.
    pub fn run(
        self,
        environment: &Environment,
        line: &str,
        stdin: &[u8],
        log: Option<File>,
    ) -> Result<Output, NotRun> {
        let sandbox = match self {
            Self::Bubblewrap => {
                bubblewrap::command(environment).ok_or(NotRun::NotInstalled(self))?
            }
            #[cfg(target_os = "linux")]
            Self::Landlock => landlock::command(environment),
            #[cfg(not(target_os = "linux"))]
            Self::Landlock => return Err(NotRun::NotInstalled(self)),
            Self::SandboxExec => seatbelt::command(environment),
            #[cfg(target_os = "linux")]
            Self::None => supervisor::command(&environment.dir),
            #[cfg(not(target_os = "linux"))]
            Self::None => crate::base::Command::new("/usr/bin/env", &environment.dir),
        };
        let announce = format!("printf %s '{STARTED}' >&2; exec /bin/sh -c \"$1\"");
        let mut command = sandbox
            .args(["/bin/sh", "-c", &announce, "sh", line])
            .only_env(&environment.env)
            .stdin(stdin);
        if let Some(mut log) = log {
            command = command.watched(move |bytes| {
                drop(log.write_all(bytes.strip_prefix(STARTED.as_bytes()).unwrap_or(bytes)))
            });
        }
        let mut output = command
            .bounded(environment.deadline, MOST_OUTPUT)
            .run()
            .map_err(|failure| match failure {
                Failure::TimedOut { deadline, .. } => NotRun::TimedOut(deadline.as_secs()),
                Failure::NotStarted(_) => NotRun::NotStarted(self, failure.to_string()),
                _ => NotRun::Stopped(failure.to_string()),
            })?;
        let Some(at) = memchr::memmem::find(&output.stderr, STARTED.as_bytes()) else {
            return Err(NotRun::NotStarted(self, output.describe_failure()));
        };
        output.stderr.drain(..at + STARTED.len());
        match output.status.code() {
            None => Err(NotRun::Killed(None)),
            // How shells and bubblewrap pass on a death by a signal.
            Some(code @ 129..=159) => Err(NotRun::Killed(Some(code - 128))),
            Some(_) => Ok(output),
        }
    }
}
