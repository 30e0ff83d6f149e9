//! Starting and finishing a story, each in its own worktree.

pub mod done;
pub mod new;
