//! Why tests or a setup fail in the sandbox though they work on the user's machine, and the cure.

use std::cmp::Reverse;

use itertools::Itertools;

use super::compare::{Failure, Results, way_of};
use crate::base::{clip_line, some_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Start,
    OldBuild,
    Docker,
    Network,
    Service,
    Package,
    Variable,
    Program,
    Permission,
}

/// The first that fits wins: a refused connection may be Docker's.
const SIGNS: [(Cause, &str); 9] = [
    (Cause::Start, "test.start did not return"),
    (Cause::OldBuild, "as test.setup built it"),
    (
        Cause::Docker,
        "docker.sock|docker daemon|docker.errors|docker environment|docker: not found|container runtime",
    ),
    (
        Cause::Network,
        "name resolution|name or service not known| enotfound|eai_again|could not resolve|failed to resolve|\
        could not translate host name|unknownhostexception|no such host|network is unreachable|enetunreach",
    ),
    (
        Cause::Service,
        "connection refused|econnrefused|is the server running|connect call failed|can't reach database|\
        can't connect to|serverselection|buffering timed out",
    ),
    (
        Cause::Package,
        "no module named|cannot find module|cannot find package|failed to resolve import|no matching package|\
        cannot load such file|missing go.sum entry",
    ),
    (
        Cause::Variable,
        "environment variable|env var|for settings|config validation error|invalid env|improperlyconfigured|undefinedvalueerror",
    ),
    (Cause::Program, "command not found"),
    (
        Cause::Permission,
        "permission denied|read-only file system|eacces",
    ),
];

const REGISTRY: &str = "unauthorized|forbidden|certificate|could not transfer|dial tcp";
const FLAKY_DOWNLOAD: &str = "timed out|etimedout|econnreset|connection reset|socket hang up|temporary failure|\
    eai_again|bad gateway|service unavailable|gateway time|failed to download|failed to fetch|could not transfer|\
    network connection|incompleteread|unexpected eof";

/// `signs` are in lower case, with `|` between them.
fn shows(said: &str, signs: &str) -> bool {
    let said = said.to_lowercase();
    signs.split('|').any(|sign| said.contains(sign))
}

impl Cause {
    pub fn of(said: &str) -> Option<Self> {
        // Vite's words for a missing package start like those for an unknown host.
        let is_an_import = shows(said, "failed to resolve import");
        let fits = |(cause, signs): &&(Self, &str)| {
            shows(said, signs) && !(is_an_import && *cause == Self::Network)
        };
        let named = SIGNS.iter().find(fits).map(|(cause, _)| *cause);
        // As dash words it, and not a web server.
        let lacks_a_program = said.contains("sh: ") && said.contains(": not found");
        named
            .or(lacks_a_program.then_some(Self::Program))
            .or(lacks_a_variable(said).then_some(Self::Variable))
    }

    pub fn cure(self) -> &'static str {
        match self {
            Self::Start => {
                "test.start must put each service in the background, and return once it is ready"
            }
            Self::OldBuild => {
                "the setup does not run again for a change, so have the test command build that first"
            }
            Self::Docker => {
                "Docker cannot run in the sandbox. Start the service itself with test.start, or leave those tests out"
            }
            Self::Network => {
                "tests have no network. Download what they need in test.setup; for a service, start it with \
                test.start and point them at 127.0.0.1 with test.env"
            }
            Self::Service => {
                "the tests need a service, and the sandbox reaches none of your machine's. Start it there with test.start"
            }
            Self::Package => "a package is missing; have test.setup install it",
            Self::Variable => {
                "a setting is missing, and your own .env is never copied; give it a value under test.env"
            }
            Self::Program => "a program is missing; have test.setup install it, or put it on PATH",
            Self::Permission => {
                "it reached for something outside the sandbox; allow that path with sandbox.read or sandbox.write"
            }
        }
    }
}

/// As Python says of `os.environ["DATABASE_URL"]`.
fn lacks_a_variable(said: &str) -> bool {
    let mut keys = said
        .split("KeyError: '")
        .skip(1)
        .filter_map(|rest| rest.split('\'').next());
    keys.any(|key| {
        key.contains('_')
            && key
                .chars()
                .all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
    })
}

pub fn cure_for_a_setup(said: &str) -> Option<&'static str> {
    let cause = Cause::of(said);
    if shows(said, REGISTRY) || cause == Some(Cause::Network) {
        return Some(
            "it may need a registry, a proxy or a login that only your own files name. Lend such a file with \
            sandbox.read (as `~/.npmrc`, `~/.config/pip` or `~/.m2/settings.xml`), or a variable with sandbox.env",
        );
    }
    match cause? {
        Cause::Program => Some("install the program that it lacks, or put it on PATH"),
        cause @ (Cause::Permission | Cause::Docker) => Some(cause.cure()),
        _ => None,
    }
}

/// Whether a setup that failed with these words may work at the next try.
pub fn is_a_failed_download(said: &str) -> bool {
    shows(said, FLAKY_DOWNLOAD)
}

/// What to say where whole files of tests do not run.
pub fn of_skips(results: &Results) -> Option<String> {
    let skipped = results.wholly_skipped();
    let names = some_of(skipped.iter().map(|name| clip_line(name, 100)), 5);
    (!skipped.is_empty()).then(|| {
        format!(
            "every test of {names} is skipped in the sandbox, and so judges no change; if they need a package or an \
            extra, have test.setup install it"
        )
    })
}

/// Where one error led to another, Python and Java end with the one that matters.
pub fn last_error(printed: &str) -> Option<&str> {
    printed.lines().rev().find_map(|line| {
        let line = line.strip_prefix("E ").map_or(line, str::trim_start);
        let line = line.strip_prefix("Caused by: ").unwrap_or(line);
        let (name, _) = line.split_once(": ")?;
        let is_an_error = name.ends_with("Error") || name.ends_with("Exception");
        (is_an_error && !name.contains(char::is_whitespace)).then_some(line.trim_end())
    })
}

/// The line of a test's message that says why it failed. Jest's headings start with a dot.
pub fn reason(message: &str) -> &str {
    let mut lines = message.lines().map(str::trim);
    let first = || lines.find(|line| !line.is_empty() && !line.starts_with('●'));
    last_error(message).or_else(first).unwrap_or_default()
}

/// The same for failures that have one cause, whatever their numbers, and whichever way they miss their service.
pub fn likeness(reason: &str) -> String {
    match Cause::of(reason) {
        Some(cause @ Cause::Service) => cause.cure().to_owned(),
        _ => way_of(reason),
    }
}

/// The reason that most failures have, and how many have it.
pub fn commonest(failures: &[Failure]) -> Option<(&str, usize)> {
    let reasons = Vec::from_iter(failures.iter().map(|failure| reason(&failure.message)));
    let counts = reasons.iter().counts_by(|reason| likeness(reason));
    let counted = reasons
        .into_iter()
        .map(|reason| (reason, counts[&likeness(reason)]));
    counted.min_by_key(|(_, count)| Reverse(*count))
}
