//! What we pass on from the user's config of Codex, which `--ignore-user-config` hides, profiles and all.

use std::path::{Path, PathBuf};

use toml::{Table, Value};

use crate::backend::{AgentEntry, Failure, own_config, program};
use crate::base::Command;

/// Besides the provider: who is asked, as whom, and who else is told.
const KEPT: &str = "model model_provider model_reasoning_effort model_context_window oss_provider openai_base_url \
    chatgpt_base_url cli_auth_credentials_store analytics feedback check_for_update_on_startup";

pub struct Config {
    folder: PathBuf,
    values: Table,
}

impl Config {
    /// `config.toml`, under the profile and the `-c` flags that the entry's `command` has.
    pub fn read(entry: &AgentEntry) -> Result<Self, Failure> {
        let folder = own_config::folder(entry, "CODEX_HOME", ".codex");
        // The whole error would quote the line, which may hold a key.
        let read = |path: &Path| {
            own_config::read(path, |text| {
                text.parse::<Table>()
                    .map_err(|error| error.message().to_owned())
            })
        };
        let mut values = read(&folder.join("config.toml"))?;

        let flag = program::values_of(entry, "codex", &["--profile", "-p"]).pop();
        if let Some(name) = flag.or_else(|| values.get("profile")?.as_str()) {
            let file = folder.join(format!("{name}.config.toml"));
            // Earlier versions keep their profiles in the main file.
            let profile = match values
                .get("profiles")
                .and_then(|profiles| profiles.get(name)?.as_table())
            {
                _ if file.is_file() => read(&file)?,
                Some(table) => table.clone(),
                None => {
                    return Err(Failure::Final(format!(
                        "was not asked, since its profile {} is missing",
                        file.display()
                    )));
                }
            };
            merge(&mut values, profile);
        }
        for setting in program::values_of(entry, "codex", &["--config", "-c"]) {
            // What is no TOML value is a string.
            let as_text = || {
                let (key, text) = setting.split_once('=')?;
                format!("{key}={}", Value::from(text)).parse().ok()
            };
            merge(
                &mut values,
                setting.parse().ok().or_else(as_text).unwrap_or_default(),
            );
        }
        Ok(Self { folder, values })
    }

    pub fn provider_name(&self) -> &str {
        self.values
            .get("model_provider")
            .and_then(Value::as_str)
            .unwrap_or("openai")
    }

    fn provider(&self) -> Option<&Table> {
        self.values
            .get("model_providers")?
            .get(self.provider_name())?
            .as_table()
    }

    pub fn base_url(&self) -> Option<&str> {
        match self.provider_name() {
            "openai" => self.values.get("openai_base_url")?.as_str(),
            _ => self.provider()?.get("base_url")?.as_str(),
        }
    }

    pub fn pass_to(&self, mut command: Command) -> Command {
        for (key, value) in KEPT
            .split_whitespace()
            .filter_map(|key| self.values.get_key_value(key))
        {
            command = command.arg("-c").arg(format!("{key}={value}"));
        }
        let Some(mut provider) = self.provider().cloned() else {
            return command;
        };
        // Every user of the machine can read arguments, so what may be secret travels in the environment.
        if let Some(Value::String(token)) = provider.remove("experimental_bearer_token") {
            command = command.env("REDTEAM_CODEX_TOKEN", token);
            provider
                .entry("env_key")
                .or_insert("REDTEAM_CODEX_TOKEN".into());
        }
        if let Some(Value::Table(headers)) = provider.remove("http_headers")
            && let Value::Table(variables) = provider
                .entry("env_http_headers")
                .or_insert(Table::new().into())
        {
            for (index, (header, value)) in headers.iter().enumerate() {
                let variable = format!("REDTEAM_CODEX_HEADER_{index}");
                command = command.env(&variable, value.as_str().unwrap_or_default());
                variables.entry(header).or_insert(variable.into());
            }
        }
        // In the snapshot, a relative `auth.command` would be a program from the change under review.
        if let Some(Value::Table(auth)) = provider.get_mut("auth") {
            let given = auth.get("cwd").and_then(Value::as_str).unwrap_or_default();
            let cwd = crate::base::os::in_home(given).unwrap_or_else(|| self.folder.join(given));
            auth.insert("cwd".into(), cwd.to_string_lossy().into_owned().into());
        }
        let providers = Value::Table(Table::from_iter([(
            self.provider_name().to_owned(),
            provider.into(),
        )]));
        command
            .arg("-c")
            .arg(format!("model_providers={providers}"))
    }
}

fn merge(base: &mut Table, layer: Table) {
    for (key, value) in layer {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(below)), Value::Table(above)) => merge(below, above),
            (_, value) => _ = base.insert(key, value),
        }
    }
}
