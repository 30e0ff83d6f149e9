//! Git's config as it is now, includes and all, and changes to the clone's own file.

use super::Repo;
use crate::model::error::Result;

impl Repo {
    /// Every value of `key`, the weakest first. Git prints keys in lower case.
    pub fn config_values(&self, key: &str) -> Result<Vec<String>> {
        let (all, key) = (self.git(["config", "--list", "-z"])?, key.to_lowercase());
        let entries = all.split('\0').filter_map(|entry| entry.split_once('\n'));
        Ok(entries.filter(|(name, _)| *name == key).map(|(_, value)| value.to_owned()).collect())
    }

    pub fn add_config(&self, key: &str, value: &str) -> Result<()> {
        self.git(["config", "--local", "--add", key, value]).map(drop)
    }

    pub fn remove_config(&self, key: &str, value: &str) -> Result<()> {
        self.git(["config", "--local", "--fixed-value", "--unset-all", key, value]).map(drop)
    }
}
