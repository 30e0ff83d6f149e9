//! A `package.json`: its scripts, what it offers, and the workspace that it belongs to.

use serde::Deserialize;
use serde_json::Value;

use super::super::folder::{Folder, is_named, strings_in};

/// Scripts that call scripts, before we give up on finding the runner.
const DEEPEST: usize = 4;

#[derive(Clone)]
pub struct Package<'a> {
    pub folder: Folder<'a>,
    pub json: Value,
}

#[derive(Deserialize)]
struct PnpmWorkspace {
    packages: Vec<String>,
}

impl<'a> Package<'a> {
    pub fn at(folder: &Folder<'a>) -> Option<Self> {
        let json = match folder.text("package.json").as_str() {
            // The root of a pnpm workspace needs none.
            "" if folder.has("pnpm-workspace.yaml") => Value::Null,
            text => serde_json::from_str(text).ok()?,
        };
        Some(Self {
            folder: folder.clone(),
            json,
        })
    }

    pub fn name(&self) -> Option<&str> {
        self.json["name"].as_str()
    }

    pub fn script(&self, name: &str) -> Option<&str> {
        self.json["scripts"][name].as_str()
    }

    /// The commands that a script comes to, its `pre` script first.
    pub fn steps(&self, name: &str) -> Vec<String> {
        self.steps_at(name, 0)
    }

    fn steps_at(&self, name: &str, depth: usize) -> Vec<String> {
        let Some(script) = self.script(name).filter(|_| depth < DEEPEST) else {
            return Vec::new();
        };
        let mut steps = self.steps_at(&format!("pre{name}"), depth + 1);
        let mut is_elsewhere = false;
        for step in script.split("&&").map(str::trim) {
            // After that, a script's name means another package's.
            is_elsewhere |= step.starts_with("cd ");
            match script_called(step) {
                Some(called) if !is_elsewhere && self.script(called).is_some() => {
                    steps.extend(self.steps_at(called, depth + 1));
                }
                _ => steps.push(step.to_owned()),
            }
        }
        steps
    }

    pub fn depends_on(&self, name: &str) -> bool {
        let kinds = [
            "dependencies",
            "devDependencies",
            "peerDependencies",
            "optionalDependencies",
        ];
        kinds.iter().any(|kind| !self.json[kind][name].is_null())
    }

    /// The files by which others load it that are not in the commit, and so come from a build.
    pub fn built_entries(&self) -> Vec<&str> {
        let is_there = |entry: &str| {
            let start = entry.split('*').next().unwrap_or(entry);
            self.folder.files().any(|file| file.starts_with(start))
        };
        ["main", "module", "exports", "bin"]
            .iter()
            .flat_map(|key| strings_in(&self.json[key]))
            .map(|entry| entry.trim_start_matches("./"))
            .filter(|entry| !is_there(entry))
            .collect()
    }

    /// Where it is installed: at the root of its workspace, or else in its own folder.
    pub fn root(&self) -> Self {
        let mut above = self
            .folder
            .and_above()
            .filter_map(|folder| Self::at(&folder));
        let root = above.find(|root| root.has_member(&self.folder));
        root.unwrap_or_else(|| self.clone())
    }

    pub fn has_member(&self, folder: &Folder<'_>) -> bool {
        let name = self.folder.name_of(folder);
        name.is_some_and(|name| is_a_member(name, &self.member_patterns()))
    }

    /// All of them, also those in which no tests are looked for.
    pub fn members(&self) -> Vec<Self> {
        let patterns = self.member_patterns();
        self.folder
            .files()
            .filter_map(|file| file.strip_suffix("/package.json"))
            .filter(|name| is_a_member(name, &patterns))
            .filter_map(|name| Self::at(&self.folder.child(name)))
            .collect()
    }

    fn member_patterns(&self) -> Vec<String> {
        let pnpm = self.folder.text("pnpm-workspace.yaml");
        if let Ok(workspace) = serde_saphyr::from_str::<PnpmWorkspace>(&pnpm) {
            return workspace.packages;
        }
        let workspaces = &self.json["workspaces"];
        let patterns = strings_in(workspaces.get("packages").unwrap_or(workspaces));
        patterns.into_iter().map(str::to_owned).collect()
    }
}

fn is_a_member(name: &str, patterns: &[String]) -> bool {
    let excluded = Vec::from_iter(
        patterns
            .iter()
            .filter_map(|pattern| pattern.strip_prefix('!')),
    );
    is_named(name, patterns) && !is_named(name, &excluded)
}

/// A build is left whole, so that it is known by its name.
fn script_called(step: &str) -> Option<&str> {
    let name = match step.split_whitespace().collect::<Vec<_>>()[..] {
        // This is bun's own runner.
        ["bun", "test"] => return None,
        ["npm" | "pnpm" | "yarn" | "bun", "run", name]
        | ["npm" | "pnpm" | "yarn" | "bun", name] => name,
        _ => return None,
    };
    (!name.contains("build")).then_some(name)
}
