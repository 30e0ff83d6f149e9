//! Git's config as it is now, includes and all, and changes to the clone's own file.

use super::Repo;
use crate::base::Result;

impl Repo {
    /// Every key with its value, the weakest first. Git prints sections and names in lower case.
    pub(super) fn config_entries(&self) -> Result<Vec<(String, String)>> {
        let all = self.git(["config", "--list", "-z"])?;
        let entries = all
            .split('\0')
            .map(|entry| entry.split_once('\n').unwrap_or((entry, "")));
        Ok(entries
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect())
    }

    /// Every value of `key`, the weakest first.
    pub fn config_values(&self, key: &str) -> Result<Vec<String>> {
        let entries = self.config_entries()?.into_iter();
        Ok(entries
            .filter(|(name, _)| name.eq_ignore_ascii_case(key))
            .map(|(_, value)| value)
            .collect())
    }

    /// The pager that git would use, unless it is turned off. With `pager.redteam` on, git has started it already.
    pub fn pager(&self) -> Option<String> {
        let is_off = self.disk.config_snapshot().boolean("pager.redteam") == Some(false);
        self.git(["var", "GIT_PAGER"])
            .ok()
            .filter(|pager| !is_off && !matches!(pager.as_str(), "" | "cat"))
    }

    pub fn add_config(&self, key: &str, value: &str) -> Result<()> {
        self.git(["config", "--local", "--add", key, value])
            .map(drop)
    }

    pub fn remove_config(&self, key: &str, value: &str) -> Result<()> {
        self.git([
            "config",
            "--local",
            "--fixed-value",
            "--unset-all",
            key,
            value,
        ])
        .map(drop)
    }
}
