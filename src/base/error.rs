//! The one error type: what went wrong, which exit code it earns, and what to do about it.

use std::fmt::Display;

use super::Reason;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The command line or the config is at fault.
    Usage,
    /// A file, a repository or a program could not be read, written or run.
    Io,
    /// The identity of what is to be reviewed could not be established.
    Preflight,
    /// An agent failed.
    Agent,
    /// An agent failed because its model ran out of context.
    Overflow,
    /// A person must decide.
    Escalated(Reason),
    Interrupted,
}

#[derive(Clone, Debug, derive_more::Display)]
#[display("{message}")]
pub struct Error {
    pub kind: Kind,
    pub message: String,
    pub hint: Option<String>,
}

impl Error {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            hint: None,
        }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(Kind::Usage, message)
    }

    pub fn io(message: impl Into<String>) -> Self {
        Self::new(Kind::Io, message)
    }

    pub fn escalated(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(Kind::Escalated(reason), message)
    }

    pub fn preflight(message: impl Into<String>) -> Self {
        Self::new(Kind::Preflight, message)
    }

    pub fn interrupted() -> Self {
        Self::new(
            Kind::Interrupted,
            "interrupted; nothing more was signed off",
        )
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// The same error, with `context` before its message.
    #[must_use]
    pub fn after(self, context: impl Display) -> Self {
        Self {
            message: format!("{context}: {}", self.message),
            ..self
        }
    }

    /// A full disk can stop any step, so its cure takes the place of that step's own.
    #[must_use]
    pub fn with_hint_for_a_full_disk(self) -> Self {
        let signs = [
            "No space left on device",
            "Out of diskspace",
            "Disk quota exceeded",
        ];
        if !signs.iter().any(|sign| self.message.contains(sign)) {
            return self;
        }
        self.hint(
            "free some space on that disk, and run this again; what was recorded so far is kept",
        )
    }

    pub fn exit_code(&self) -> u8 {
        match self.kind {
            Kind::Usage | Kind::Io | Kind::Preflight => 2,
            Kind::Escalated(_) => 3,
            Kind::Agent | Kind::Overflow => 4,
            Kind::Interrupted => 130,
        }
    }
}

/// Turns a foreign error into ours, saying what we were trying to do.
pub trait Context<T> {
    fn cannot(self, what: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn cannot(self, what: impl Display) -> Result<T> {
        self.map_err(|cause| Error::io(format!("cannot {what}: {cause:#}")))
    }
}
