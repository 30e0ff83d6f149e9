//! Results as people and programs read them.

pub mod actions;
pub mod audit;
pub mod board;
pub mod console;
pub mod eval;
pub mod finding;
pub mod fixes;
pub mod html;
pub mod log;
pub mod markdown;
pub mod preview;
mod progress;
pub mod refusal;
pub mod sarif;
mod specs;
pub mod stats;
pub mod style;
pub mod summary;
pub mod testing;
pub mod together;
pub mod writeup;

pub use console::Console;
pub use summary::Detail;
pub use writeup::Table;
