//! What runs next: the commands that string reviews and fixes together.

pub mod audit;
pub mod decide;
pub mod eval;
pub mod fixing;
mod ledger;
pub mod looping;
pub mod replay;
pub mod review;
pub mod scratch_repo;
pub mod second_opinion;
pub mod stats;
pub mod testing;
