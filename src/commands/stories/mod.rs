//! What happens between stories: one is built on another, or they meet on the trunk.

pub mod stacked;
pub mod together;
