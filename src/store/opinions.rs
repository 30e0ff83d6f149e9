//! Second opinions: a file for each sampled tree, kept apart from the records so that no verdict can rest on one.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::files;
use crate::base::{CommitId, Context, Result, TreeId};
use crate::rules::{CallCost, Finding};

#[derive(Serialize, Deserialize)]
pub struct Opinion {
    #[serde(default)]
    pub v: u32,
    pub head: CommitId,
    pub base_tree: TreeId,
    pub tree: TreeId,
    /// The committed policy that was in force.
    pub policy: Option<String>,
    /// Who signed it off.
    pub first: Vec<String>,
    pub second: String,
    /// What the first reviewers raised, which is no news.
    pub known: Vec<Finding>,
    /// What the second would have blocked for. `None` until it has answered.
    pub objections: Option<Vec<Finding>>,
    pub calls: Vec<CallCost>,
}

pub struct Opinions(pub PathBuf);

const UNSEEN: &str = "unseen";

impl Opinions {
    pub fn of(state_dir: &Path) -> Self {
        Self(state_dir.join("opinions"))
    }

    /// The lock and the log for the run that is to give it. `None` if the tree has had its turn.
    pub fn claim(&self, opinion: &Opinion) -> Result<Option<(File, File)>> {
        let path = |extension: &str| self.0.join(format!("{}.{extension}", opinion.tree));
        let Some(lock) = files::try_lock(&path("lock"))? else {
            return Ok(None);
        };
        if path("json").exists() {
            return Ok(None);
        }
        self.save(opinion)?;
        Ok(Some((
            lock,
            File::create(path("log")).cannot("create a log")?,
        )))
    }

    pub fn get(&self, tree: TreeId) -> Option<Opinion> {
        files::read_json(&self.0.join(format!("{tree}.json")))
    }

    pub fn save(&self, opinion: &Opinion) -> Result<()> {
        let name = format!("{}.json", opinion.tree);
        let text = serde_json::to_vec(opinion).cannot("write an opinion")?;
        if opinion
            .objections
            .as_ref()
            .is_some_and(|objections| !objections.is_empty())
        {
            files::replace(&self.0.join(UNSEEN).join(&name), &text)?;
        }
        files::replace(&self.0.join(name), &text)
    }

    pub fn all(&self) -> Vec<Opinion> {
        files::json_in(&self.0)
            .filter_map(|path| files::read_json(&path))
            .collect()
    }

    /// The divergences that nobody has been shown. Of two commands at once, only one gets each.
    pub fn take_unseen(&self) -> Vec<Opinion> {
        let take =
            |path: PathBuf| files::read_json(&path).filter(|_| fs::remove_file(&path).is_ok());
        files::json_in(&self.0.join(UNSEEN))
            .filter_map(take)
            .collect()
    }
}
