//! The message of a fix's commit. Its trailers outlive a rebase, and say what it fixes and who made it.

use super::Attempt;
use crate::base::decode_lossy;
use crate::base::markdown::inert;

const TARGET: &str = "Redteam-Fixes: ";
const PROOF: &str = "Redteam-Proof: ";
const FIXER: &str = "Redteam-Fixer: ";

/// The subject is `PREFIX: summary`, unless the policy has a `template` for it.
pub fn message(prefix: &str, template: Option<&str>, attempt: &Attempt) -> String {
    let summary = inert(&attempt.summary, 72);
    let subject = match template {
        Some(template) => template.trim().replace("{summary}", &summary),
        None => format!("{}: {summary}", inert(prefix, 120)),
    };
    under(&subject, attempt)
}

/// The attempt's trailers, under a subject that is inert already.
pub fn under(subject: &str, attempt: &Attempt) -> String {
    let evidence: String = attempt
        .evidence
        .iter()
        .map(|line| format!("{PROOF}{}\n", inert(line, 300)))
        .collect();
    format!(
        "{subject}\n\n{TARGET}{}\n{evidence}{FIXER}{}\n",
        inert(&attempt.target, 200),
        inert(&attempt.agent, 80)
    )
}

/// The agent that made the commit, if it is a fix.
pub fn fixer(message: &[u8]) -> Option<String> {
    decode_lossy(message)
        .lines()
        .find_map(|line| line.strip_prefix(FIXER))
        .map(str::to_owned)
}

/// Whether the message is that of a fix for the attempt's target. A squash keeps it indented, or among others.
pub fn names(message: &[u8], attempt: &Attempt) -> bool {
    let target = inert(&attempt.target, 200);
    decode_lossy(message)
        .lines()
        .any(|line| line.trim().strip_prefix(TARGET) == Some(&target))
}
