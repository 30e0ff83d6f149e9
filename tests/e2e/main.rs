//! The binary from outside, with real git and real pushes. One test program, so that it is linked once.

mod agents;
mod config;
mod gate;
mod identity;
mod init;
mod layers;
mod owner;
mod records;
mod review;
mod support;
mod usage;
mod with_tools;
