//! The parts of a review. Each takes the commit as an argument; `commands/` strings them together.

pub mod change;
mod context;
pub mod findings;
pub mod handover;
pub mod identity;
pub mod lookup;
pub mod pass;
mod pass_file;
pub mod plan;
pub mod preview;
pub mod prompt;
pub mod retest;
pub mod shown;
mod target;
pub mod verify;

pub use change::documents::Documents;
pub use change::excerpt::describe;
pub use change::scope::Scope;
pub use change::{Change, ChangedFile};
pub use context::{Options, ReviewContext};
pub use findings::ask::{Panel, ReceivedReport};
pub use findings::locate::Scrubber;
pub use identity::{Identity, Subject, SubjectOptions};
pub use lookup::Named;
pub use pass::{FinishedPass, OnConfirmed, PassRun};
pub use plan::Plan;
pub use preview::Preview;
pub use prompt::briefing::Briefing;
pub use prompt::template::render;
pub use shown::{EvidenceKind, LinkKind, ShownFinding, ShownGap, ShownLink};
pub use target::Target;
pub use verify::{Drafts, Goal, Verifier};
