//! How findings come about: from adversaries and analysers, each located in the code.

pub mod analysers;
pub mod ask;
pub mod locate;
