//! What reviewers are told. The wording is in `templates/`.

pub mod background;
pub mod brief;
pub mod briefing;
pub mod guidelines;
pub mod rubric;
pub mod steering;
pub mod template;
pub mod threat;
