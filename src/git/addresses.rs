//! A remote's addresses, and whether a push goes to the repository that its tracking refs were fetched from.

use std::path::PathBuf;

use super::Repo;

/// A repository on a forge.
pub struct Hosted {
    pub host: String,
    pub owner: String,
    pub name: String,
}

impl Hosted {
    fn at(address: &str) -> Option<Self> {
        let url = gix::Url::try_from(address).ok()?;
        let path = url.path.to_string();
        let (owner, name) = path
            .trim_matches('/')
            .trim_end_matches(".git")
            .split_once('/')?;
        Some(Self {
            host: url.host()?.into(),
            owner: owner.into(),
            name: name.into(),
        })
    }
}

impl Repo {
    /// Where a fetch from `remote` goes, if that is a forge.
    pub fn fetches_from(&self, remote: &str) -> Option<Hosted> {
        Hosted::at(&self.as_fetched(self.strings(&format!("remote.{remote}.url")).first()?))
    }

    /// The same for a push.
    pub fn pushes_to(&self, remote: &str) -> Option<Hosted> {
        Hosted::at(
            self.push_addresses(remote, &self.strings(&format!("remote.{remote}.url")))
                .first()?,
        )
    }

    /// Whether a push to `remote` reaches another repository than a fetch does. `address` is git's own word on
    /// where it goes; without that, any of the configured addresses counts.
    pub fn pushes_elsewhere(&self, remote: &str, address: Option<&str>) -> bool {
        let urls = self.strings(&format!("remote.{remote}.url"));
        let Some(fetch) = urls.first().map(|url| self.as_fetched(url)) else {
            return false;
        };
        let pushes = match address {
            Some(address) => vec![address.to_owned()],
            None => self.push_addresses(remote, &urls),
        };
        pushes
            .iter()
            .any(|push| !self.is_same_repository(&fetch, push))
    }

    /// Whether a fetch from `remote` reaches the repository at `address`.
    pub(super) fn is_fetched_from(&self, remote: &str, address: &str) -> bool {
        self.strings(&format!("remote.{remote}.url"))
            .first()
            .is_some_and(|url| self.is_same_repository(&self.as_fetched(url), address))
    }

    /// Where a push to `remote` goes first. What is no remote's name is an address itself.
    pub fn push_address(&self, remote: &str) -> String {
        self.push_addresses(remote, &self.strings(&format!("remote.{remote}.url")))
            .into_iter()
            .next()
            .unwrap_or_else(|| remote.into())
    }

    fn push_addresses(&self, remote: &str, urls: &[String]) -> Vec<String> {
        let explicit = self.strings(&format!("remote.{remote}.pushurl"));
        if !explicit.is_empty() {
            return explicit.iter().map(|url| self.as_fetched(url)).collect();
        }
        let rewritten: Vec<String> = urls
            .iter()
            .filter_map(|url| self.rewritten(url, "pushInsteadOf"))
            .collect();
        if rewritten.is_empty() {
            urls.iter().map(|url| self.as_fetched(url)).collect()
        } else {
            rewritten
        }
    }

    /// An empty value clears those before it.
    pub(super) fn strings(&self, key: &str) -> Vec<String> {
        let config = self.disk.config_snapshot();
        let values = Vec::from_iter(
            config
                .plumbing()
                .strings(key)
                .iter()
                .flatten()
                .map(ToString::to_string),
        );
        values
            .rsplit(String::is_empty)
            .next()
            .unwrap_or_default()
            .to_vec()
    }

    fn as_fetched(&self, url: &str) -> String {
        self.rewritten(url, "insteadOf")
            .unwrap_or_else(|| url.to_owned())
    }

    /// By the longest prefix that a `url.BASE.<key>` names.
    fn rewritten(&self, url: &str, key: &str) -> Option<String> {
        let config = self.disk.config_snapshot();
        let mut best: Option<(String, &str)> = None;
        for section in config
            .plumbing()
            .sections_by_name("url")
            .into_iter()
            .flatten()
        {
            let Some(base) = section.header().subsection_name() else {
                continue;
            };
            for prefix in section.values(key) {
                if let Some(rest) = url.strip_prefix(&prefix.to_string())
                    && best
                        .as_ref()
                        .is_none_or(|(_, known)| rest.len() < known.len())
                {
                    best = Some((base.to_string(), rest));
                }
            }
        }
        best.map(|(base, rest)| base + rest)
    }

    /// The protocol, the user and a final `.git` make no difference.
    pub(super) fn is_same_repository(&self, one: &str, other: &str) -> bool {
        if one == other {
            return true;
        }
        let (Ok(one), Ok(other)) = (gix::Url::try_from(one), gix::Url::try_from(other)) else {
            return false;
        };
        let path = |url: &gix::Url| {
            url.path
                .to_string()
                .trim_matches('/')
                .trim_end_matches(".git")
                .to_owned()
        };
        match (one.host(), other.host()) {
            (None, None) => self
                .folder_at(&one)
                .is_some_and(|folder| Some(folder) == self.folder_at(&other)),
            (Some(host), Some(other_host)) => {
                let is_other_server =
                    one.scheme == other.scheme && one.port_or_default() != other.port_or_default();
                host.eq_ignore_ascii_case(other_host)
                    && !is_other_server
                    && path(&one) == path(&other)
            }
            _ => false,
        }
    }

    /// The folder that git takes a local address for.
    fn folder_at(&self, url: &gix::Url) -> Option<PathBuf> {
        let path = url.path.to_string();
        let candidates =
            ["/.git", "", ".git"].map(|suffix| format!("{}{suffix}", path.trim_end_matches('/')));
        candidates
            .iter()
            .find_map(|candidate| self.top().join(candidate).canonicalize().ok())
    }
}
