//! Setting a clone up: hooks, config, and a worktree for each story.

pub mod agent_hooks;
pub mod config_file;
pub mod doctor;
mod exclude;
pub mod hooks;
pub mod init;
pub mod story;
pub mod test_calls;
