//! Where an agent's requests go, and with which key.

use ureq::http::Uri;

use super::{AgentEntry, Api, Failure, Vendor, bearer, client};
use crate::backend::own_config;

pub struct Endpoint {
    pub api: &'static dyn Api,
    pub uri: Uri,
    pub headers: Vec<(&'static str, String)>,
    key: Option<String>,
}

impl Vendor {
    pub(super) fn endpoint(&self, entry: &AgentEntry) -> Result<Endpoint, Failure> {
        let from_variable = own_config::variable(entry, self.url_variable)
            .map(|value| (self.complete_url)(value.trim()));
        let vendors_url = from_variable
            .as_deref()
            .unwrap_or(self.default_url)
            .trim_end_matches('/');
        let base = entry
            .url
            .as_deref()
            .unwrap_or(vendors_url)
            .trim_end_matches('/');
        let unusable = || {
            let place = if entry.url.is_some() {
                "its url"
            } else {
                self.url_variable
            };
            Failure::Final(format!(
                "cannot use {place}; write one like {}, with no password or query",
                self.default_url
            ))
        };
        if !client::is_plain_url(base) {
            return Err(unusable());
        }
        let api = (self.api)(base);
        let uri = with_path(base, api.path());

        // A vendor's key goes unasked only where the vendor's SDK would send it. A server of one's own may need none.
        let is_the_vendor = uri == with_path(self.default_url, api.path());
        let is_usable =
            |name: &&str| base == vendors_url && own_config::variable(entry, name).is_some();
        let key = entry
            .api_key_env
            .as_deref()
            .or(self.key_variable.filter(is_usable));
        let token = self
            .token_variable
            .filter(|name| key.is_none() && is_usable(name))
            .map(key_in)
            .transpose()?;
        let key = key
            .or(self
                .key_variable
                .filter(|_| is_the_vendor && token.is_none()))
            .map(key_in)
            .transpose()?;
        let mut headers = api.headers(key.as_deref());
        headers.extend(token.as_deref().map(bearer));
        Ok(Endpoint {
            api,
            uri: uri.parse().map_err(|_| unusable())?,
            headers,
            key: key.or(token),
        })
    }
}

impl Endpoint {
    /// A server may echo the key. A short one is a placeholder such as `none`, and hiding that would garble a report.
    pub fn without_key(&self, text: String) -> String {
        let Some(key) = self.key.as_ref().filter(|key| key.len() >= 8) else {
            return text;
        };
        text.replace(key, "[key]")
            .replace(&key.replace('/', "\\/"), "[key]")
    }
}

/// People also write the whole address, or part of its path.
fn with_path(base: &str, path: &str) -> String {
    let given = (0..=path.len())
        .rev()
        .find(|&at| base.ends_with(&path[..at]))
        .unwrap_or(0);
    let rest = Some(&path[given..])
        .filter(|rest| rest.is_empty() || rest.starts_with('/'))
        .unwrap_or(path);
    format!("{base}{rest}")
}

fn key_in(variable: &str) -> Result<String, Failure> {
    match std::env::var(variable).unwrap_or_default().trim() {
        // Some keys look like a variable's name, and people paste them into api_key_env.
        "" if variable.contains(char::is_lowercase) && variable.len() > 20 => Err(Failure::Final(
            "needs a key, and the variable that its api_key_env names is not set".into(),
        )),
        "" => Err(Failure::Final(format!(
            "needs a key in {variable}, which is not set"
        ))),
        key if key.chars().all(|c| c.is_ascii_graphic()) => Ok(key.to_owned()),
        _ => Err(Failure::Final(format!(
            "cannot send the key in {variable}: it holds a space or an odd character"
        ))),
    }
}
