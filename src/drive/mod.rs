//! What runs next: the commands that string reviews and fixes together.

pub mod fixing;
mod ledger;
pub mod looping;
