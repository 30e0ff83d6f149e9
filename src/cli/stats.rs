//! `stats`.

use serde_json::json;

use super::Done;
use crate::drive::stats;
use crate::model::error::Result;
use crate::render;
use crate::repo::Repo;

pub fn run() -> Result<Done> {
    let reviewers = stats::of(&Repo::discover()?)?;
    Done::new(0, &json!({"reviewers": reviewers}), render::stats::text(&reviewers))
}
