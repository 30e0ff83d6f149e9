//! The three config files, and which of them wins.

mod file;
pub mod settings;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub use file::{File, respelt};
pub use settings::{Limits, Roles, SandboxSettings, Settings, SetupOn};
use toml::{Table, Value};

use crate::base::{Context, Error, Result};
use crate::rules::{Policy, policy};

/// The tables that only a person's own files may hold.
const PERSONAL: [&str; 4] = ["agents", "roles", "limits", "sandbox"];

/// The user's file and the clone's, merged.
#[derive(Clone)]
pub struct Personal {
    table: Table,
    pub settings: Settings,
    /// The policy where no committed file says otherwise.
    pub policy: Policy,
    /// The files that exist, the weaker first.
    pub files: Vec<PathBuf>,
}

/// An XDG base folder: `variable` if that is an absolute path, else `fallback` under the home folder.
pub fn user_dir(variable: &str, fallback: &str) -> Option<PathBuf> {
    let named = std::env::var_os(variable)
        .map(PathBuf::from)
        .filter(|path| path.is_absolute());
    named.or_else(|| Some(std::env::home_dir()?.join(fallback)))
}

pub fn user_file() -> Option<PathBuf> {
    Some(user_dir("XDG_CONFIG_HOME", ".config")?.join("git-redteam/config.toml"))
}

/// `state_dir` is our folder in git's common directory.
pub fn clone_file(state_dir: &Path) -> PathBuf {
    state_dir.join("config.toml")
}

impl Personal {
    pub fn load(state_dir: &Path) -> Result<Self> {
        let mut table = Table::new();
        let mut files = Vec::new();
        for path in user_file().into_iter().chain([clone_file(state_dir)]) {
            match fs::read(&path) {
                Err(error)
                    if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
                bytes => {
                    let name = path.display().to_string();
                    overlay(
                        &mut table,
                        file::parse(&name, &bytes.cannot(format_args!("read {name}"))?)?,
                    );
                    files.push(path);
                }
            }
        }
        let (settings, policy) = File::of(table.clone())?.split();
        Ok(Self {
            table,
            settings,
            policy,
            files,
        })
    }

    /// For where no person's files may have a say.
    pub fn none() -> Self {
        Self {
            table: Table::new(),
            settings: Settings::default(),
            policy: Policy::default(),
            files: Vec::new(),
        }
    }

    /// The policy once the committed file has had its say.
    pub fn under(&self, committed: &[u8]) -> Result<Policy> {
        let mut table = self.table.clone();
        let committed = parse_committed(committed)?;
        // The team's suites take the place of a person's, which would mostly run the same tests again.
        let names = |key| {
            committed
                .get("test")
                .is_some_and(|test| test.get(key).is_some())
        };
        if (names("command") || names("suites"))
            && let Some(Value::Table(own)) = table.get_mut("test")
        {
            own.remove("command");
            own.remove("suites");
        }
        overlay(&mut table, committed);
        Ok(File::of(table)?.split().1)
    }
}

/// The policy of the committed file alone.
pub fn committed_alone(committed: &[u8]) -> Result<Policy> {
    Ok(File::of(parse_committed(committed)?)?.split().1)
}

/// The list of signers that a broken committed file most likely means, so that a typo does not switch signatures off.
pub fn signers_meant_by(broken: &[u8]) -> Option<String> {
    let text = crate::base::decode_lossy(broken).replace('\0', "");
    let names_it = |line: &str| line.to_ascii_lowercase().contains("allowed_sign");
    let line = text
        .lines()
        .find(|line| !line.trim_start().starts_with('#') && names_it(line))?;
    Some(
        line.split(['"', '\''])
            .nth(1)
            .unwrap_or(".redteam/allowed_signers")
            .to_owned(),
    )
}

fn parse_committed(bytes: &[u8]) -> Result<Table> {
    let table = file::parse(policy::FILE, bytes)?;
    match PERSONAL.iter().find(|name| table.contains_key(**name)) {
        Some(name) => Err(Error::usage(format!(
            "{}: [{name}] is personal, and cannot be committed",
            policy::FILE
        ))
        .hint("move it to your own config file: a repository never chooses a program to run")),
        None => Ok(table),
    }
}

/// Key by key, so that the stronger file need only name what it changes.
fn overlay(weaker: &mut Table, stronger: Table) {
    for (key, value) in stronger {
        match (weaker.get_mut(&key), value) {
            (Some(Value::Table(below)), Value::Table(above)) => overlay(below, above),
            (_, value) => drop(weaker.insert(key, value)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::policy::{CarryMode, GateMode};

    #[test]
    fn the_committed_file_wins_key_by_key() {
        let table = file::parse("mine", b"[gate]\nmode = 'warn'\ncarry = 'never'").unwrap();
        let personal = Personal {
            table,
            settings: Settings::default(),
            policy: Policy::default(),
            files: Vec::new(),
        };
        let gate = personal
            .under(b"\xef\xbb\xbf[gate]\r\nmode = 'block'\r\n")
            .unwrap()
            .gate;
        assert_eq!((gate.mode, gate.carry), (GateMode::Block, CarryMode::Never));
    }

    #[test]
    fn our_own_words_are_read_in_any_case_and_no_others() {
        let read = |text: &str| file::parse("c.toml", text.as_bytes());
        let typed = read(
            "Profile = 'Converge'\n[Gate]\nMODE = 'Warn'\nassurance = ['Human']\nowners = ['Dev']",
        );
        let clean = read(
            "profile = 'converge'\n[gate]\nmode = 'warn'\nassurance = ['human']\nowners = ['Dev']",
        );
        assert_eq!(typed.unwrap(), clean.unwrap());
        assert!(
            read("[gate]\nmode = 'block'\nMode = 'warn'")
                .unwrap_err()
                .message
                .contains("duplicate")
        );
        assert!(
            committed_alone(b"[Agents.a]\ncommand = ['x']")
                .unwrap_err()
                .message
                .contains("is personal")
        );
        assert_eq!(
            signers_meant_by(b"Allowed_Signers = 'Team'\n[").as_deref(),
            Some("Team")
        );
    }

    #[test]
    fn a_committed_file_holds_no_settings() {
        for text in [
            "[agents.a]\ncommand = ['x']",
            "[roles]\nadversary = ['claude']",
            "[limits]",
            "[sandbox]",
        ] {
            assert!(
                committed_alone(text.as_bytes())
                    .unwrap_err()
                    .message
                    .contains("is personal"),
                "{text}"
            );
        }
    }

    #[test]
    fn a_mistake_is_named_with_its_line_and_the_nearest_word() {
        let error = file::parse("c.toml", b"\n[gate]\nexempt_ref = []\n").unwrap_err();
        assert_eq!(error.message, "c.toml:3: unknown key `exempt_ref`");
        assert_eq!(error.hint.unwrap(), "did you mean `exempt_refs`?");
        let error = file::parse("c.toml", b"[gate]\ncarry = 'nevr'").unwrap_err();
        assert_eq!(
            (error.message.as_str(), error.hint.unwrap().as_str()),
            ("c.toml:2: unknown value `nevr`", "did you mean `never`?")
        );
        assert!(
            file::parse("c.toml", b"[review]\nexclude = ['a[']")
                .unwrap_err()
                .message
                .starts_with("c.toml:2: ")
        );
        assert!(
            file::parse("c.toml", b"version = 2\nnew_key = 1")
                .unwrap_err()
                .hint
                .unwrap()
                .contains("upgrade")
        );
    }
}
