//! Our entries in Claude Code's settings, beside whatever else is there.

use serde_json::{Map, Value, json};

use crate::base::shell_word;

pub type Settings = Map<String, Value>;

const CALL: &str = "git redteam hook ";

pub struct Hook {
    event: &'static str,
    name: &'static str,
    matcher: Option<&'static str>,
}

pub const GUARD: Hook = Hook { event: "PreToolUse", name: "claude-pre-tool-use", matcher: Some("Bash|Monitor") };
pub const STOP: Hook = Hook { event: "Stop", name: "claude-stop", matcher: None };

impl Hook {
    fn is(&self, handler: &Value) -> bool {
        handler["command"].as_str().is_some_and(|command| command.ends_with(&self.call()))
    }

    /// Exit 2 means "block" to Claude Code, so a failure of ours would deny every command, or never let it stop.
    fn call(&self) -> String {
        format!("{CALL}{} || exit 1", self.name)
    }

    /// `fallback` is where our program is, should PATH lack it. `None` if `hooks` has a shape that we do not know.
    pub fn add(&self, settings: &mut Settings, fallback: &str) -> Option<()> {
        let command = json!(format!("PATH=\"$PATH\":{} {}", shell_word(fallback), self.call()));
        let events = settings.entry("hooks").or_insert(json!({})).as_object_mut()?;
        let groups = events.entry(self.event).or_insert(json!([])).as_array_mut()?;
        if let Some(ours) = groups.iter_mut().filter_map(handlers).flatten().find(|handler| self.is(handler)) {
            ours["command"] = command;
        } else {
            let mut group = Map::from_iter(self.matcher.map(|tools| ("matcher".into(), tools.into())));
            group.insert("hooks".into(), json!([{"type": "command", "command": command}]));
            groups.push(group.into());
        }
        Some(())
    }

    /// Whatever this leaves empty goes too.
    pub fn remove(&self, settings: &mut Settings) {
        let Some(Value::Object(events)) = settings.get_mut("hooks") else { return };
        let Some(Value::Array(groups)) = events.get_mut(self.event) else { return };
        let before = groups.len();
        groups.retain_mut(|group| {
            handlers(group).filter(|handlers| !handlers.is_empty()).is_none_or(|handlers| {
                handlers.retain(|handler| !self.is(handler));
                !handlers.is_empty()
            })
        });
        if groups.is_empty() && before > 0 {
            events.shift_remove(self.event);
            if events.is_empty() {
                settings.shift_remove("hooks");
            }
        }
    }
}

fn handlers(group: &mut Value) -> Option<&mut Vec<Value>> {
    group.get_mut("hooks")?.as_array_mut()
}
