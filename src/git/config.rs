//! Git's config as it is now, includes and all, and changes to the clone's own file.

use super::Repo;
use crate::base::Result;

impl Repo {
    /// Every value of `key`, the weakest first. Git prints keys in lower case.
    pub fn config_values(&self, key: &str) -> Result<Vec<String>> {
        let all = self.git(["config", "--list", "-z"])?;
        let key = key.to_lowercase();
        let entries = all.split('\0').filter_map(|entry| entry.split_once('\n'));
        Ok(entries.filter(|(name, _)| *name == key).map(|(_, value)| value.to_owned()).collect())
    }

    /// The pager that git would use, unless it is turned off. With `pager.redteam` on, git has started it already.
    pub fn pager(&self) -> Option<String> {
        let is_off = self.disk.config_snapshot().boolean("pager.redteam") == Some(false);
        self.git(["var", "GIT_PAGER"]).ok().filter(|pager| !is_off && !matches!(pager.as_str(), "" | "cat"))
    }

    pub fn add_config(&self, key: &str, value: &str) -> Result<()> {
        self.git(["config", "--local", "--add", key, value]).map(drop)
    }

    pub fn remove_config(&self, key: &str, value: &str) -> Result<()> {
        self.git(["config", "--local", "--fixed-value", "--unset-all", key, value]).map(drop)
    }
}
