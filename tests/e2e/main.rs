//! The binary from outside, with real git and real pushes. One test program, so that it is linked once.

mod agents;
mod caller;
mod carry;
mod coding_agents;
mod config;
mod context;
mod cost;
mod fixes;
mod gate;
mod hooks;
mod http;
mod identity;
mod init;
mod layers;
mod loops;
mod on_request;
mod owner;
mod records;
mod repositories;
mod review;
mod stories;
mod support;
mod usage;
mod waiting;
mod walk;
mod with_tools;
