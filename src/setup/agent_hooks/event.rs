//! What a coding agent tells a hook. The agents have different names for the same few facts.

use serde_json::Value;

pub struct Event(pub Value);

impl Event {
    /// The shell command that is about to run.
    pub fn command(&self) -> Option<String> {
        // Some releases of Copilot CLI give a tool's arguments as JSON inside a string.
        if let Some(arguments) = self.0["toolArgs"].as_str() {
            return Self(serde_json::from_str(arguments).ok()?).command();
        }
        self.first_of(&["/tool_input/command", "/toolArgs/command", "/command"])
            .map(str::to_owned)
    }

    pub fn session(&self) -> &str {
        self.first_of(&["/session_id", "/sessionId", "/conversation_id"])
            .unwrap_or_default()
    }

    pub fn folder(&self) -> Option<&str> {
        self.0["cwd"].as_str().filter(|folder| !folder.is_empty())
    }

    pub fn is_from_cursor(&self) -> bool {
        self.0["cursor_version"].is_string()
    }

    /// A hook has kept it going already, or the user or an error has stopped it.
    pub fn must_be_let_stop(&self) -> bool {
        self.0["stop_hook_active"] == true
            || self.0["loop_count"].as_u64().is_some_and(|count| count > 0)
            || matches!(self.0["status"].as_str(), Some("aborted" | "error"))
    }

    fn first_of(&self, pointers: &[&str]) -> Option<&str> {
        pointers
            .iter()
            .find_map(|pointer| self.0.pointer(pointer)?.as_str())
    }
}
