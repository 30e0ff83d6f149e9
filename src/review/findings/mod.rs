//! How findings come about: from adversaries, analysers and the tests, each located in the code.

pub mod analysers;
pub mod ask;
pub mod locate;
pub mod tests;
