//! npm, pnpm, yarn or bun: which one a project uses, and how it installs and runs things.

use super::package::Package;
use crate::base::shell_word;
use crate::rules::test_policy::Variables;

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    Npm,
    Pnpm,
    Yarn,
    /// Yarn 2 and later.
    Berry,
    Bun,
}

/// The first that is there counts. One of npm's is often left over beside another.
const LOCKS: [(Tool, &str); 4] = [
    (Tool::Pnpm, "pnpm-lock.yaml"),
    (Tool::Bun, "bun.lock bun.lockb"),
    (Tool::Yarn, "yarn.lock"),
    (Tool::Npm, "package-lock.json npm-shrinkwrap.json"),
];

impl Tool {
    pub fn name(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::Yarn | Self::Berry => "yarn",
            Self::Bun => "bun",
        }
    }
}

pub struct Manager {
    pub tool: Tool,
    is_locked: bool,
    /// A whole version, or only its first number. `None` where any will do.
    version: Option<String>,
    /// The commit holds yarn itself, to which any other yarn hands over.
    is_committed: bool,
}

impl Manager {
    pub fn of(root: &Package<'_>) -> Self {
        let folder = &root.folder;
        let named = named_in(root);
        let locked = |tool| {
            LOCKS
                .iter()
                .any(|(own, locks)| *own == tool && folder.has_any(locks))
        };
        let by_lock = LOCKS
            .iter()
            .map(|(tool, _)| *tool)
            .find(|tool| locked(*tool));
        let tool = match (&named, by_lock) {
            (Some((tool, _)), _) => *tool,
            (None, Some(tool)) => tool,
            (None, None) if folder.has("pnpm-workspace.yaml") => Tool::Pnpm,
            (None, None) if folder.has("bunfig.toml") => Tool::Bun,
            (None, None) => Tool::Npm,
        };
        let version = match named {
            Some((_, version)) => Some(version),
            None => version_for_lock(tool, root).map(str::to_owned),
        };
        let is_berry = tool == Tool::Yarn
            && match &version {
                Some(version) => !version.starts_with("1."),
                None => folder.has(".yarnrc.yml"),
            };
        Self {
            tool: if is_berry { Tool::Berry } else { tool },
            is_locked: locked(tool),
            version,
            is_committed: is_berry && folder.text(".yarnrc.yml").contains("yarnPath:"),
        }
    }

    pub fn setup(&self) -> String {
        let arguments = match (self.tool, self.is_locked) {
            // With CI set, it would refuse to write a lock file.
            (Tool::Berry, false) => "install --no-immutable",
            (_, false) => "install",
            (Tool::Npm, true) => "ci",
            (Tool::Berry, true) => "install --immutable",
            (Tool::Pnpm | Tool::Yarn | Tool::Bun, true) => "install --frozen-lockfile",
        };
        let install = format!("{} {arguments}", self.tool.name());
        match self.provide() {
            Some(provide) => format!("{provide} && {install}"),
            None => install,
        }
    }

    /// The version that the machine's own program must have to be of use.
    fn required(&self) -> Option<&str> {
        // The others read what an earlier version of them locked.
        let is_strict = matches!(self.tool, Tool::Pnpm | Tool::Berry) && !self.is_committed;
        self.version.as_deref().filter(|_| is_strict)
    }

    /// The setup asks, not we, since it may be saved for other machines.
    fn provide(&self) -> Option<String> {
        let name = self.tool.name();
        let (package, usual) = match self.tool {
            Tool::Npm => return None,
            Tool::Berry if !self.is_committed => ("@yarnpkg/cli-dist", "4"),
            Tool::Berry | Tool::Yarn => ("yarn", "1"),
            // Later ones refuse a project that has not said which of its dependencies may build.
            Tool::Pnpm => ("pnpm", "10"),
            Tool::Bun => ("bun", "1"),
        };
        let version = self.version.as_deref().filter(|_| !self.is_committed);
        let version = version.unwrap_or(usual);
        let install = format!("npm install --global --prefix \"$HOME/tools\" {package}@{version}");
        Some(match self.required() {
            // Without `hash -r`, the shell would go on to use the program that it has just asked.
            Some(version) => format!(
                "{{ {name} --version 2>/dev/null | grep -qw '^{version}' || {install}; }} && hash -r"
            ),
            None => format!("{{ command -v {name} >/dev/null || {install}; }}"),
        })
    }

    pub fn env(&self) -> Variables {
        let mut env = Variables::new();
        if self.required().is_some() {
            // The machine's own may have another version.
            env.insert("PATH".into(), "$HOME/tools/bin:$PATH".into());
        }
        if self.tool == Tool::Berry {
            // Yarn finds its cache by a relative path, which holds in a copy only if it stays inside the project.
            env.insert("YARN_ENABLE_GLOBAL_CACHE".into(), "false".into());
        }
        env
    }

    pub fn run(&self, script: &str) -> String {
        format!("{} run {}", self.tool.name(), shell_word(script))
    }

    /// A step of a script, so that it finds its programs. Yarn 2 and later make no `node_modules/.bin`.
    pub fn step(&self, step: &str) -> String {
        let first = step.split(' ').next().unwrap_or(step);
        if self.tool != Tool::Berry || matches!(first, "cd" | "export" | "yarn") {
            step.to_owned()
        } else if step.contains(['|', ';', '(', '`']) {
            format!("yarn exec {}", shell_word(step))
        } else if first.contains('=') {
            format!("yarn exec env {step}")
        } else {
            format!("yarn exec {step}")
        }
    }
}

/// From `"packageManager": "pnpm@10.7.1+sha512.2d92"`.
fn named_in(root: &Package<'_>) -> Option<(Tool, String)> {
    let (name, rest) = root.json["packageManager"].as_str()?.split_once('@')?;
    let (tool, _) = LOCKS.into_iter().find(|(tool, _)| tool.name() == name)?;
    let version = rest.trim_start_matches(['^', '~']).split('+').next()?;
    let is_a_version = version.starts_with(|c: char| c.is_ascii_digit())
        && version
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    is_a_version.then(|| (tool, version.to_owned()))
}

/// Where a later version would refuse the lock file, or want to write it anew.
fn version_for_lock(tool: Tool, root: &Package<'_>) -> Option<&'static str> {
    let format = |file, key| {
        let text = root.folder.text(file);
        let (_, rest) = text.split_once(key)?;
        let mut numbers = rest.split(|c: char| !c.is_ascii_digit());
        numbers.find_map(|number| number.parse::<u32>().ok())
    };
    match tool {
        Tool::Pnpm => match format("pnpm-lock.yaml", "lockfileVersion:")? {
            5 => Some("7"),
            6 => Some("8"),
            _ => None,
        },
        Tool::Yarn => match format("yarn.lock", "__metadata:")? {
            ..=4 => Some("2"),
            5 | 6 => Some("3"),
            7 | 8 => Some("4.9.4"),
            _ => Some("4"),
        },
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::super::super::tests::{detected, of_files};

    fn package(manager: &str) -> String {
        format!(r#"{{"packageManager": "{manager}", "scripts": {{"test": "jest"}}}}"#)
    }

    #[test]
    fn the_manager_is_installed_in_the_version_that_the_project_needs() {
        let berry = "__metadata:\n  version: 6\n";
        for (named, file, text, expected) in [
            ("", "package-lock.json", "", ".: npm ci |"),
            (
                "",
                "yarn.lock",
                "",
                "yarn@1; } && yarn install --frozen-lockfile |",
            ),
            (
                "",
                "yarn.lock",
                berry,
                "@yarnpkg/cli-dist@3; } && hash -r && yarn install --immutable |",
            ),
            ("yarn@4.1.0", "yarn.lock", "", "@yarnpkg/cli-dist@4.1.0; }"),
            (
                "yarn@4.1.0",
                ".yarnrc.yml",
                "yarnPath: y.cjs",
                " yarn@1; } && yarn install --no-immutable | yarn exec",
            ),
            (
                "",
                "bun.lock",
                "",
                "bun@1; } && bun install --frozen-lockfile |",
            ),
            ("", "bun.lockb", "", "bun install --frozen-lockfile |"),
            ("", "pnpm-lock.yaml", "lockfileVersion: '9.0'", "pnpm@10; }"),
            ("", "pnpm-lock.yaml", "lockfileVersion: '6.0'", "pnpm@8; }"),
            ("pnpm@9.1.0+sha1.ab", "pnpm-lock.yaml", "", "pnpm@9.1.0; }"),
            ("npm@10.0.0", "yarn.lock", "", ".: npm install |"),
            ("pnpm@1;false", "README", "", ".: npm install |"),
        ] {
            let found = detected(&[("package.json", &package(named)), (file, text)]);
            assert!(found.contains(expected), "{named} {file}: {found}");
        }
    }

    #[test]
    fn only_a_required_version_comes_before_the_machines_own() {
        let env = |named| {
            of_files(&[("package.json", &package(named))])
                .unwrap()
                .test
                .env
        };
        assert_eq!(env("pnpm@9.1.0")["PATH"], "$HOME/tools/bin:$PATH");
        assert!(env("yarn@1.22.0").is_empty());
    }

    #[test]
    fn each_step_goes_through_yarn_from_its_second_version_on() {
        let package = r#"{"packageManager": "yarn@4.1.0",
            "scripts": {"test": "yarn build && gen | tee a && tsc && TZ=UTC jest"}}"#;
        let found = detected(&[("package.json", package)]);
        let expected = "| yarn build && yarn exec 'gen | tee a' && yarn exec tsc && yarn exec env TZ=UTC jest --json";
        assert!(found.contains(expected), "{found}");
    }
}
