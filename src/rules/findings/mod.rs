//! A finding's life: where it applies, how it stands, and what is due for it.

pub mod anchor;
pub mod due;
pub mod edits;
pub mod finding;
pub mod flood;
pub mod follow;
pub mod open;
pub mod origin;
pub mod rulings;
pub mod run;
pub mod state;
