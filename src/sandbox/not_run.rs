//! Why a command gave no result. That is neither a pass nor a failure.

use itertools::Itertools;

use super::mechanism::Mechanism;
use crate::base::RepoPath;

pub(super) const ON_THE_CHANGE: &str =
    "set `setup_on = \"change\"` under [sandbox] in your own config";

#[derive(Clone, Debug, derive_more::Display)]
pub enum NotRun {
    #[display("sandbox.off is set")]
    Off,
    /// With what is wrong with each mechanism, and the cure.
    #[display("there is no sandbox ({}); {_1}", _0.iter().join("; "))]
    NoSandbox(Vec<Self>, &'static str),
    #[display("{_0} is not installed")]
    NotInstalled(Mechanism),
    #[display("{_0} did not start: it {_1}")]
    NotStarted(Mechanism, String),
    #[display(
        "test.setup runs on a published commit, and there is none; push one, or {ON_THE_CHANGE}"
    )]
    NothingPublished,
    #[display("test.setup {_0}")]
    SetupFailed(String),
    #[display("test.setup could not run: {_0}")]
    NoSetup(Box<Self>),
    #[display("it loaded {_0} as test.setup built it, though {_1} has changed since")]
    OldBuild(RepoPath, RepoPath),
    #[display("test.start {_0}")]
    StartFailed(String),
    #[display("it did not finish within {_0} s (test.timeout_secs)")]
    TimedOut(u64),
    /// It printed too much, or was interrupted.
    #[display("it {_0}")]
    Stopped(String),
    #[display("it was killed by {}", _0.map_or("a signal".into(), |signal| format!("signal {signal}")))]
    Killed(Option<i32>),
    #[display("an old report is in the way: {_0}")]
    OldReport(String),
    #[display("its report is larger than {_0} MB")]
    LargeReport(u64),
    #[display("{_0} cannot be read: {_1}")]
    Unreadable(RepoPath, String),
}

impl NotRun {
    /// Whether the setup is at fault, which no fix of the code can mend.
    pub fn is_of_the_setup(&self) -> bool {
        matches!(
            self,
            Self::SetupFailed(_) | Self::NoSetup(_) | Self::OldBuild(..)
        )
    }
}
