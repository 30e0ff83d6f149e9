//! `[test]`: how a project is installed, which services it needs, and its suites.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::base::{Globs, RepoPath, shell_word};

pub type Variables = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TestPolicy {
    /// Installs dependencies. It runs on the published base, with the network.
    pub setup: Option<String>,
    /// Starts services in the sandbox for each run, and returns when they are ready.
    pub start: Option<String>,
    /// Environment variables. In a value, $TMPDIR, $HOME, $PWD and $PATH are the sandbox's.
    #[serde(
        deserialize_with = "variables",
        skip_serializing_if = "Variables::is_empty"
    )]
    #[schemars(with = "BTreeMap<String, Scalar>")]
    pub env: Variables,
    /// Runs the tests, in the sandbox.
    pub command: Option<String>,
    /// The JUnit report that the command writes: a file, a folder or a glob. Without it, the output is read.
    pub junit: Option<RepoPath>,
    /// For one command, and for the setup. Without it, 900.
    pub timeout_secs: Option<NonZeroU64>,
    /// Untracked folders that are kept from run to run. Without it, those of the usual tools.
    pub caches: Option<Globs>,
    /// More suites, by name. Each also gets the setup, the services and the variables above.
    #[serde(
        deserialize_with = "suites",
        skip_serializing_if = "BTreeMap::is_empty"
    )]
    pub suites: BTreeMap<String, SuitePolicy>,
}

/// The keys of `[test]`, for one folder.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SuitePolicy {
    /// Where its commands run, and where `junit` and `caches` start. Without it, the top of the repository.
    #[serde(deserialize_with = "folder")]
    pub dir: Option<String>,
    /// It runs only for a change of these files, named from the top of the repository. Without it, for every change.
    pub paths: Option<Globs>,
    pub setup: Option<String>,
    pub start: Option<String>,
    #[serde(
        deserialize_with = "variables",
        skip_serializing_if = "Variables::is_empty"
    )]
    #[schemars(with = "BTreeMap<String, Scalar>")]
    pub env: Variables,
    pub command: Option<String>,
    pub junit: Option<RepoPath>,
    pub timeout_secs: Option<NonZeroU64>,
    pub caches: Option<Globs>,
}

/// A folder, and the variables that are set in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Scope {
    /// Empty for the top.
    pub dir: String,
    pub env: Variables,
}

/// A shell command line, with where it runs.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Step {
    pub line: String,
    /// Empty for the top.
    pub dir: String,
    /// A later one wins.
    pub scopes: Vec<Scope>,
    pub timeout_secs: Option<NonZeroU64>,
}

/// A test command, with all that it inherits from `[test]`.
#[derive(Clone, Serialize)]
pub struct Suite {
    /// `None` for that of `[test]` itself.
    pub name: Option<String>,
    pub starts: Vec<Step>,
    pub command: Step,
    /// From the top of the repository.
    pub junit: Option<RepoPath>,
    #[serde(skip)]
    paths: Option<Globs>,
}

impl Suite {
    /// Whether its `paths` ask for it. Those that fit none of the project's `files` are a mistake, and excuse nothing.
    pub fn is_for(&self, changed: &[RepoPath], files: &[RepoPath]) -> bool {
        self.paths.as_ref().is_none_or(|paths| {
            let fits = |path: &RepoPath| paths.matches(path);
            changed.iter().any(fits) || !files.iter().any(fits)
        })
    }

    /// A story may be older than a suite's project, or remove it.
    pub fn has_its_folder_in(&self, files: &[RepoPath]) -> bool {
        let dir = self.command.dir.as_bytes();
        // A submodule or a link is one entry.
        let is_on_the_way = |path: &RepoPath| {
            dir.strip_prefix(path.as_bytes())
                .is_some_and(|rest| matches!(rest, [] | [b'/', ..]))
        };
        dir.is_empty()
            || files
                .iter()
                .any(|path| path.ancestors().any(|own| own == dir) || is_on_the_way(path))
    }
}

impl Step {
    fn variables(&self) -> BTreeMap<&String, &String> {
        self.scopes.iter().flat_map(|scope| &scope.env).collect()
    }

    /// As a person would type it at the top of the repository.
    pub fn as_typed(&self) -> String {
        match self.dir.as_str() {
            "" => self.line.trim().to_owned(),
            dir => format!("cd {} && {}", shell_word(dir), self.line.trim()),
        }
    }
}

impl SuitePolicy {
    fn dir(&self) -> &str {
        self.dir.as_deref().unwrap_or_default()
    }

    fn scope(&self) -> Scope {
        Scope {
            dir: self.dir().to_owned(),
            env: self.env.clone(),
        }
    }
}

impl TestPolicy {
    pub fn has_tests(&self) -> bool {
        self.command.is_some() || self.suites.values().any(|suite| suite.command.is_some())
    }

    pub fn has_a_setup(&self) -> bool {
        self.setup.is_some() || self.suites.values().any(|suite| suite.setup.is_some())
    }

    /// In the order in which they run. Suites that share a folder may share its setup.
    pub fn setups(&self) -> Vec<Step> {
        self.steps(&self.setup, self.suites.values(), |suite| &suite.setup)
    }

    /// Every service, for a command that belongs to no one suite.
    pub fn starts(&self) -> Vec<Step> {
        self.starts_of(self.suites.values())
    }

    fn starts_of<'a>(&self, suites: impl Iterator<Item = &'a SuitePolicy>) -> Vec<Step> {
        self.steps(&self.start, suites, |suite| &suite.start)
    }

    /// A key of `[test]` and then of each suite, with no line twice in one folder.
    fn steps<'a>(
        &self,
        own: &Option<String>,
        suites: impl Iterator<Item = &'a SuitePolicy>,
        key: fn(&SuitePolicy) -> &Option<String>,
    ) -> Vec<Step> {
        let own = own.iter().map(|line| self.step(line, None));
        let of_suites =
            suites.filter_map(|suite| Some(self.step(key(suite).as_ref()?, Some(suite))));
        own.chain(of_suites)
            .unique_by(|step| (step.dir.clone(), step.line.clone()))
            .collect()
    }

    pub fn suites(&self) -> Vec<Suite> {
        let own = self.command.iter().map(|line| Suite {
            name: None,
            starts: self.starts_of([].into_iter()),
            command: self.step(line, None),
            junit: self.junit.clone(),
            paths: None,
        });
        let named = self.suites.iter().filter_map(|(name, suite)| {
            Some(Suite {
                name: Some(name.clone()),
                starts: self.starts_of([suite].into_iter()),
                command: self.step(suite.command.as_ref()?, Some(suite)),
                junit: suite.junit.as_ref().map(|junit| below(suite.dir(), junit)),
                paths: suite.paths.clone(),
            })
        });
        own.chain(named).collect()
    }

    /// `line` at the top, with the variables and programs of every suite.
    pub fn at_the_top(&self, line: &str) -> Step {
        let mut step = self.step(line, None);
        step.scopes
            .extend(self.suites.values().map(SuitePolicy::scope));
        step
    }

    /// Every test command, for one who runs commands at the top. There a variable has only one suite's value.
    pub fn as_typed(&self) -> String {
        let at_the_top = self.at_the_top("");
        let shared = at_the_top.variables();
        let typed = |suite: &Suite| {
            let mut text = String::new();
            for (name, value) in suite.command.variables() {
                if shared.get(name) != Some(&value) {
                    text += &format!("# Set {name} to {value} for this one.\n");
                }
            }
            text + &suite.command.as_typed()
        };
        self.suites().iter().map(typed).join("\n\n")
    }

    fn step(&self, line: &str, suite: Option<&SuitePolicy>) -> Step {
        let top = Scope {
            dir: String::new(),
            env: self.env.clone(),
        };
        Step {
            line: line.to_owned(),
            dir: suite.map_or("", SuitePolicy::dir).to_owned(),
            scopes: [top]
                .into_iter()
                .chain(suite.map(SuitePolicy::scope))
                .collect(),
            timeout_secs: suite
                .and_then(|suite| suite.timeout_secs)
                .or(self.timeout_secs),
        }
    }

    /// Whether an untracked folder is kept from run to run.
    pub fn is_cache(&self, folder: &RepoPath) -> bool {
        const USUAL: &str =
            "node_modules .venv venv .tox .nox target .gradle vendor _build deps __pycache__";
        let name = folder.file_name();
        let is_usual = name.ends_with(".egg-info") || USUAL.split(' ').any(|usual| usual == name);
        let is_a_suites = self.suites.values().any(|suite| {
            let inside = folder
                .as_bytes()
                .strip_prefix(below(suite.dir(), &RepoPath::new("")).as_bytes());
            let named = suite.caches.as_ref().zip(inside);
            named.is_some_and(|(caches, inside)| caches.matches(&RepoPath::new(inside)))
        });
        is_a_suites
            || self
                .caches
                .as_ref()
                .map_or(is_usual, |caches| caches.matches(folder))
    }
}

fn below(dir: &str, path: &RepoPath) -> RepoPath {
    if dir.is_empty() {
        return path.clone();
    }
    RepoPath::new([dir.as_bytes(), b"/", path.as_bytes()].concat())
}

#[derive(Deserialize, JsonSchema, derive_more::Display)]
#[serde(
    untagged,
    expecting = "expected a string, a whole number, true or false"
)]
enum Scalar {
    Text(String),
    Number(i64),
    Flag(bool),
}

fn variables<'de, D: Deserializer<'de>>(input: D) -> Result<Variables, D::Error> {
    let mut variables = Variables::new();
    for (name, value) in BTreeMap::<String, Scalar>::deserialize(input)? {
        let is_a_name = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_a_name {
            return Err(D::Error::custom(format!(
                "{name:?} cannot be a variable: use letters, digits and _"
            )));
        }
        variables.insert(name, value.to_string());
    }
    Ok(variables)
}

/// A name becomes part of its tests' ids, in which other signs have a meaning.
fn suites<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<String, SuitePolicy>, D::Error> {
    let suites = BTreeMap::<String, SuitePolicy>::deserialize(input)?;
    let is_a_name = |name: &str| {
        !name.is_empty()
            && name
                .chars()
                .all(|c| c.is_alphanumeric() || "-_".contains(c))
    };
    match suites.keys().find(|name| !is_a_name(name)) {
        Some(name) => Err(D::Error::custom(format!(
            "{name:?} cannot name a suite: use letters, digits, - and _"
        ))),
        None => Ok(suites),
    }
}

fn folder<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let Some(typed) = Option::<String>::deserialize(input)? else {
        return Ok(None);
    };
    let parts = Vec::from_iter(typed.split('/').filter(|part| !matches!(*part, "" | ".")));
    if typed.starts_with('/') || parts.contains(&"..") {
        return Err(D::Error::custom(format!(
            "{typed:?} must be a folder of the repository, named from its top"
        )));
    }
    Ok(Some(parts.join("/")).filter(|dir| !dir.is_empty()))
}
