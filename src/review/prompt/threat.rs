//! Threat briefs and the stated intent: they may say what to look for, and never what to conclude.

use std::fs;
use std::path::Path;

use super::steering;
use crate::base::Kind;
use crate::base::{Error, RepoPath, Result, decode_input, nearest};
use crate::checks::mask;
use crate::gate::{Gate, Judgement};
use crate::review::{Change, ReviewContext};
use crate::rules::History;

const BUILT_IN: [(&str, &str); 8] = [
    ("general", include_str!("templates/threats/general.md")),
    ("auth", include_str!("templates/threats/auth.md")),
    ("api", include_str!("templates/threats/api.md")),
    ("crypto", include_str!("templates/threats/crypto.md")),
    (
        "migrations",
        include_str!("templates/threats/migrations.md"),
    ),
    (
        "data-pipelines",
        include_str!("templates/threats/data-pipelines.md"),
    ),
    (
        "smart-contracts",
        include_str!("templates/threats/smart-contracts.md"),
    ),
    (
        "architecture",
        include_str!("templates/threats/architecture.md"),
    ),
];

fn built_in(name: &str) -> Option<String> {
    BUILT_IN
        .iter()
        .find(|(own, _)| own.eq_ignore_ascii_case(name))
        .map(|(_, text)| (*text).to_owned())
}

fn unknown(name: &str, message: String) -> Error {
    let names = BUILT_IN.map(|(name, _)| name);
    Error::usage(message).hint(match nearest(name, names) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("the threat briefs are: {}", names.join(", ")),
    })
}

/// The text for `--threat`.
pub fn named(name: &str) -> Result<String> {
    match built_in(name) {
        Some(text) => Ok(text),
        None if Path::new(name).exists() => fit_to_pass_on(name, &read(Path::new(name))?),
        None => Err(unknown(
            name,
            format!("`{name}` is neither a threat brief nor a file"),
        )),
    }
}

pub fn read_intent(path: &Path) -> Result<String> {
    unless_it_steers(
        &path.display().to_string(),
        &read(path)?,
        steering::phrase_in_intent,
    )
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|cause| {
        Error::usage(format!("cannot read {}: {cause}", path.display()))
            .hint("give the path of a text file")
    })
}

pub fn fit_to_pass_on(name: &str, bytes: &[u8]) -> Result<String> {
    unless_it_steers(name, bytes, steering::phrase_in)
}

fn unless_it_steers(
    name: &str,
    bytes: &[u8],
    phrase_in: fn(&str) -> Option<String>,
) -> Result<String> {
    let text = decode_input(name, bytes)?;
    if text.trim().is_empty() || text.contains('\0') {
        return Err(Error::usage(format!("{name} holds no text"))
            .hint("write it as plain text or Markdown"));
    }
    match phrase_in(&text) {
        Some(phrase) => Err(Error::usage(format!("{name} steers the reviewer: \"{phrase}\""))
            .hint("say what can go wrong or what the code should do, and not what to conclude or leave out")),
        None => Ok(mask(&text).into_owned()),
    }
}

/// The threats that were asked for, and those that the policy ties to the change's paths.
pub fn chosen(
    gate: &Gate,
    cx: &ReviewContext<'_>,
    before: &Judgement,
    change: &Change,
) -> Result<Vec<String>> {
    let mut threats = cx.options.threats.clone();
    let paths = || {
        change
            .files
            .iter()
            .flat_map(|file| file.change.from.iter().chain([file.path()]))
    };
    for (name, globs) in &before.in_force.policy.review.threats {
        if paths().any(|path| globs.matches(path)) {
            match built_in(name).map_or_else(|| published_threat(gate, before, name), Ok) {
                Ok(text) if threats.contains(&text) => {}
                Ok(text) => threats.push(text),
                // Or else the change that mends the policy could never be reviewed.
                Err(Error {
                    kind: Kind::Usage,
                    message,
                    hint,
                }) => {
                    cx.notify.warn(&format!(
                        "{message}, so the review goes on without it; {}",
                        hint.unwrap_or_default()
                    ));
                }
                Err(error) => return Err(error),
            }
        }
    }
    Ok(threats)
}

/// What the team has published is theirs to word.
fn published_threat(gate: &Gate, before: &Judgement, name: &str) -> Result<String> {
    let bytes = published(gate, before, name.trim_start_matches("./"))?.ok_or_else(|| {
        unknown(name, format!("review.threats names `{name}`, which is neither a threat brief nor a published file"))
    })?;
    unless_it_steers(name, &bytes, |_| None)
}

/// A file of the commit that the policy comes from.
pub fn published(gate: &Gate, before: &Judgement, path: &str) -> Result<Option<Vec<u8>>> {
    gate.repo().file(
        gate.history.tree_of(before.in_force.commit)?,
        &RepoPath::new(path),
    )
}
