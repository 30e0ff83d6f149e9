//! What the user has chosen for opencode, and our own agent would override: the effort, and the files it may not read.

use std::path::PathBuf;

use serde_json::Value;

use super::CONFIG;
use crate::backend::denied::Rule;
use crate::backend::{AgentEntry, Denied, Failure, Project, own_config, program};

const FILES: [&str; 2] = ["opencode.json", "opencode.jsonc"];

/// The user's own, the weakest first.
fn configs(entry: &AgentEntry) -> Result<Vec<Value>, Failure> {
    let folder = own_config::folder(entry, "XDG_CONFIG_HOME", ".config").join("opencode");
    let named = own_config::variable(entry, "OPENCODE_CONFIG").map(PathBuf::from);
    let mut configs = Vec::new();
    for file in FILES.iter().map(|name| folder.join(name)).chain(named) {
        configs.push(own_config::read(&file, own_config::jsonc)?);
    }
    configs
        .extend(own_config::variable(entry, CONFIG).and_then(|text| own_config::jsonc(&text).ok()));
    Ok(configs)
}

pub fn denied(entry: &AgentEntry, project: &dyn Project) -> Result<Denied, Failure> {
    let mut configs = configs(entry)?;
    for folder in ["", ".opencode/"] {
        for file in FILES
            .iter()
            .flat_map(|name| project.files(&format!("{folder}{name}")))
        {
            configs.push(own_config::read(&file.path, own_config::jsonc).unwrap_or_default());
        }
    }
    let rule = |(pattern, action): (&String, &Value)| {
        let denies = action == "deny";
        if pattern.starts_with(['/', '~']) {
            Rule::absolute(pattern, denies, project.roots())
        } else {
            Rule::wildcard(pattern, denies)
        }
    };
    let mut denied = Denied::default();
    for rules in configs
        .iter()
        .filter_map(|config| config["permission"]["read"].as_object())
    {
        denied.add(Denied::of(rules.iter().filter_map(rule)));
    }
    Ok(denied)
}

pub enum Effort {
    /// To be asked for with `--variant`.
    Variant(String),
    /// The entry's `command`, or the model's options, already ask for it.
    Chosen(Option<String>),
}

pub fn effort(entry: &AgentEntry) -> Result<Effort, Failure> {
    if let Some(flag) = program::values_of(entry, "opencode", &["--variant"]).pop() {
        return Ok(Effort::Chosen(Some(flag.to_owned())));
    }
    let name = entry.model.as_deref().unwrap_or_default();
    // What was last picked in its interface.
    let state =
        own_config::folder(entry, "XDG_STATE_HOME", ".local/state").join("opencode/model.json");
    let state = own_config::read(&state, own_config::jsonc).unwrap_or_default();
    let picked = state["variant"][name]
        .as_str()
        .filter(|picked| *picked != "default");
    let (provider, model) = name.split_once('/').unwrap_or_default();
    if entry.effort.is_none() && picked.is_none() {
        for config in configs(entry)?.iter().rev() {
            let options = &config["provider"][provider]["models"][model]["options"];
            let mut chosen = ["reasoningEffort", "effort", "thinking", "thinkingConfig"].iter();
            if let Some(option) = chosen.find_map(|name| options.get(name)) {
                return Ok(Effort::Chosen(option.as_str().map(str::to_owned)));
            }
        }
    }
    Ok(Effort::Variant(entry.effort_or(picked)))
}
