//! The outcome of a command, which is its exit code. It is decided here and nowhere else.

use schemars::JsonSchema;
use serde::Serialize;

use crate::base::{Reason, display_as_json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    SignedOff,
    Clean,
    Blocked,
    Deferred,
    Escalated,
}

display_as_json!(Outcome);

/// How a command's own work ended, whatever the gate says of the commit.
#[derive(Clone, Debug)]
pub enum Ending {
    /// It adds nothing to the gate's answer.
    Verdict,
    /// It did what it was asked, which need not amount to a sign-off.
    Done,
    /// The same, and open findings were not its business.
    DoneApartFromFindings,
    /// Something blocks that the verdict does not know of.
    Blocked(Option<String>),
    /// A review is still to come, from someone else.
    Deferred(Reason, Option<String>),
    /// A person must decide.
    Escalated(Reason, String),
}

impl Outcome {
    pub fn of(ending: &Ending, is_signed_off: bool, has_blockers: bool) -> Self {
        match ending {
            Ending::Escalated(..) => Self::Escalated,
            Ending::Deferred(..) => Self::Deferred,
            Ending::Blocked(_) => Self::Blocked,
            _ if is_signed_off => Self::SignedOff,
            Ending::DoneApartFromFindings => Self::Clean,
            Ending::Done if !has_blockers => Self::Clean,
            Ending::Done | Ending::Verdict => Self::Blocked,
        }
    }

    pub fn exit_code(self) -> u8 {
        match self {
            Self::SignedOff | Self::Clean => 0,
            Self::Blocked => 1,
            Self::Deferred | Self::Escalated => 3,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_gate_signs_off_and_a_stop_outweighs_it() {
        use Outcome::*;
        for (ending, when_signed_off, when_unreviewed, when_blocked) in [
            (Ending::Verdict, SignedOff, Blocked, Blocked),
            (Ending::Done, SignedOff, Clean, Blocked),
            (Ending::DoneApartFromFindings, SignedOff, Clean, Clean),
            (Ending::Blocked(None), Blocked, Blocked, Blocked),
            (
                Ending::Deferred(Reason::Caller, None),
                Deferred,
                Deferred,
                Deferred,
            ),
            (
                Ending::Escalated(Reason::Budget, String::new()),
                Escalated,
                Escalated,
                Escalated,
            ),
        ] {
            let outcomes = [(true, false), (false, false), (false, true)].map(
                |(is_signed_off, has_blockers)| Outcome::of(&ending, is_signed_off, has_blockers),
            );
            assert_eq!(
                outcomes,
                [when_signed_off, when_unreviewed, when_blocked],
                "{ending:?}"
            );
        }
    }
}
