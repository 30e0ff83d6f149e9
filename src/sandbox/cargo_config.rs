//! The user's cargo config, as a command may have it: mirrors, linkers and flags, and no credential.

use std::fs;

use toml::{Table, Value};

use super::mechanism::user;
use crate::base::decode_lossy;

pub const PATH: &str = ".cargo/config.toml";
/// `env` may hold anything, and a proxy's address a password.
const PRIVATE_KEYS: [&str; 4] = ["token", "secret-key", "proxy", "env"];

#[derive(Debug, Default, PartialEq)]
pub struct CargoConfig {
    pub lent: Option<String>,
    /// For the setup alone.
    pub proxy: Option<String>,
}

impl CargoConfig {
    pub fn of_the_user() -> Self {
        let bytes = user::at_home(PATH).and_then(|path| fs::read(path).ok());
        bytes.map_or_else(Self::default, |bytes| Self::of(&decode_lossy(&bytes)))
    }

    fn of(text: &str) -> Self {
        let Ok(mut config) = text.parse::<Table>() else {
            return Self::default();
        };
        let proxy = config
            .get("http")
            .and_then(|http| Some(http.get("proxy")?.as_str()?.to_owned()));
        remove_private_keys(&mut config);
        // A folder that the user's builds share cannot be written in the sandbox.
        if let Some(Value::Table(build)) = config.get_mut("build") {
            build.remove("target-dir");
            build.remove("build-dir");
        }
        Self {
            lent: Some(config.to_string()),
            proxy,
        }
    }
}

fn remove_private_keys(table: &mut Table) {
    table.retain(|key, _| !PRIVATE_KEYS.contains(&key));
    for (_, value) in table {
        if let Value::Table(inner) = value {
            remove_private_keys(inner);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn builds_stay_in_the_copy() {
        let config =
            CargoConfig::of("[build]\ntarget-dir = '/shared'\nbuild-dir = '/shared'\njobs = 2\n");
        assert_eq!(config.lent.as_deref(), Some("[build]\njobs = 2\n"));
    }

    #[test]
    fn a_mirror_is_lent_without_its_token_or_the_proxy() {
        let config = CargoConfig::of(
            "http.proxy = 'me:pw@proxy:3128'\nenv.KEY = 'k'\n[registries.own]\nindex = 'sparse+x'\ntoken = 't'\n",
        );
        assert_eq!(config.proxy.as_deref(), Some("me:pw@proxy:3128"));
        assert_eq!(
            config.lent.as_deref(),
            Some("[http]\n\n[registries.own]\nindex = \"sparse+x\"\n")
        );
    }
}
