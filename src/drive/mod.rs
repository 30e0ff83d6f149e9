//! What runs next: the commands that string reviews and fixes together.

mod aside;
pub mod audit;
pub mod eval;
pub mod fixing;
mod ledger;
pub mod looping;
pub mod second_opinion;
pub mod stats;
