//! What runs next: the commands that string reviews and fixes together.

pub mod audit;
pub mod board;
pub mod decide;
pub mod eval;
pub mod fixing;
mod ledger;
pub mod looping;
pub mod next;
mod outcome;
pub mod replay;
pub mod review;
pub mod scratch_repo;
pub mod second_opinion;
pub mod stats;
pub mod stories;
mod summary;
pub mod testing;
mod writeup;

pub use outcome::{Ending, Outcome};
pub use summary::{Reviewed, Summary};
pub use writeup::Writeup;
