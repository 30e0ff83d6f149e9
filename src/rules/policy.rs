//! Policy: the rules that a team sets for its reviews and its gate.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::profile::Profile;
use super::{Assurance, RefPatterns, TestPolicy};
use crate::base::{Globs, RepoPath, display_as_json, factory};

/// The committed config file.
pub const FILE: &str = ".redteam.toml";

#[derive(Clone, Debug, Default, Serialize)]
pub struct Policy {
    pub profile: Profile,
    pub review: ReviewPolicy,
    pub gate: GatePolicy,
    pub test: TestPolicy,
    pub fix: FixPolicy,
    pub oracle: OraclePolicy,
}

impl Policy {
    /// The files that hold the policy are always reviewed.
    pub fn excludes(&self, path: &RepoPath) -> bool {
        let bytes = path.as_bytes();
        let lists = [&self.gate.allowed_signers, &self.gate.revoked_signers];
        lists.iter().all(|list| list.as_ref() != Some(path))
            && bytes != FILE.as_bytes()
            && !bytes.starts_with(b".redteam/")
            && self.review.exclude.matches_file(path, names_a_folder)
    }
}

const LOCK_FILES: &str = "*.lock *.lockfile package-lock.json npm-shrinkwrap.json pnpm-lock.yaml packages.lock.json \
                          go.sum go.work.sum Package.resolved .terraform.lock.hcl";

/// `vendor/`, `vendor/*` and `vendor` do. `*.lock` and `go.sum` name files, and a folder of that name holds source.
fn names_a_folder(pattern: &str) -> bool {
    let last = pattern.rsplit('/').next().unwrap_or(pattern);
    let is_lock_file =
        last.ends_with(".lock") || LOCK_FILES.split_whitespace().any(|name| name == last);
    last == "*" || !(last.contains(['*', '?', '[']) || is_lock_file)
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReviewPolicy {
    /// Files that are named as skipped and shown to no reviewer.
    pub exclude: Globs,
    /// The folders of the canonical root that hold the specs.
    pub specs: Vec<String>,
    /// A threat brief, by name or as a published file, and the paths that call for it.
    pub threats: BTreeMap<String, Globs>,
    /// Minor checks that each report must answer.
    pub checks: Vec<MinorCheck>,
    /// Commands that print SARIF, by name. They run in the sandbox.
    pub analysers: BTreeMap<String, String>,
    /// Published files that every role is given. A bare name also counts in the folders above each changed file.
    pub guidelines: Vec<String>,
    /// Run the tests in each review, beside the model.
    pub tests: bool,
}

impl Default for ReviewPolicy {
    fn default() -> Self {
        Self {
            exclude: Globs::builtin(LOCK_FILES),
            specs: vec![factory::SPECS.into()],
            threats: BTreeMap::new(),
            checks: Vec::new(),
            analysers: BTreeMap::new(),
            guidelines: ["REVIEW.md", "AGENTS.md", "CLAUDE.md", "GEMINI.md"]
                .map(String::from)
                .into(),
            tests: false,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GatePolicy {
    /// `warn` prints the refusal and lets the push through.
    pub mode: GateMode,
    /// How far a review follows its change through a rewrite.
    pub carry: CarryMode,
    /// The remote branch that counts as published and holds the policy, such as `upstream/main`.
    pub trunk: Option<String>,
    /// Refs on the remote that count as published for a push to the trunk, and are held to the same rule.
    pub trusted: RefPatterns,
    /// Refs on the remote that are not gated. What is on them does not count as published.
    pub exempt_refs: Globs,
    /// Refs on the remote that need a shipped audit, even of a published commit.
    pub audit_refs: Globs,
    /// The kinds of review that count.
    pub assurance: Vec<Assurance>,
    /// Allow the owner's decisions with no terminal.
    pub unattended: bool,
    /// A committed file in OpenSSH's format. With it, only signed records clear anything.
    pub allowed_signers: Option<RepoPath>,
    /// A committed file of revoked public keys.
    pub revoked_signers: Option<RepoPath>,
    /// The principals who may take the owner's decisions. Without it, every allowed signer.
    pub owners: Globs,
    /// The principals whose passes count as `adversarial`. Without it, every allowed signer.
    pub adversarial_signers: Globs,
    /// Have the hook exchange records before each push.
    pub sync: bool,
}

impl Default for GatePolicy {
    fn default() -> Self {
        Self {
            mode: GateMode::Block,
            carry: CarryMode::Merge,
            trunk: None,
            trusted: RefPatterns::builtin(&["develop", "release/**"]),
            exempt_refs: Globs::default(),
            audit_refs: Globs::default(),
            assurance: vec![Assurance::Adversarial, Assurance::Human],
            unattended: false,
            allowed_signers: None,
            revoked_signers: None,
            owners: Globs::default(),
            adversarial_signers: Globs::default(),
            sync: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum GateMode {
    Block,
    Warn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CarryMode {
    /// Onto any covered ancestor.
    Merge,
    /// Only onto the tree that the review started from: a new message, a squash, a reorder.
    SameBase,
    Never,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum MinorCheck {
    ModuleHeaders,
    RegressionTests,
    TestsInCi,
    Telemetry,
    Comments,
}

display_as_json!(MinorCheck, GateMode, CarryMode);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FixPolicy {
    /// All that a fix may change, new tests aside. Without it, anything.
    pub only: Globs,
    /// Existing files that no fix may change.
    pub frozen: Globs,
    /// A formatter. It runs in the sandbox on each fix, and what it does to the fix's own files is kept.
    pub format: Option<String>,
    /// The subject of a fix's commit, in which `{summary}` stands for the fixer's words.
    pub subject: Option<String>,
    /// Attempts in one run of `fix --from`.
    pub budget: NonZeroUsize,
    /// Attempts at one finding or class.
    pub patience: NonZeroUsize,
}

impl Default for FixPolicy {
    fn default() -> Self {
        let count = |n: usize| NonZeroUsize::MIN.saturating_add(n - 1);
        Self {
            only: Globs::default(),
            frozen: Globs::default(),
            format: None,
            subject: None,
            budget: count(8),
            patience: count(3),
        }
    }
}

/// Each command reads a case on stdin and prints one word.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OraclePolicy {
    /// The program under repair.
    pub target: Option<String>,
    /// The program whose word is right.
    pub oracle: Option<String>,
    /// A committed file of cases that no fixer sees.
    pub holdout: Option<RepoPath>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_excluded_only_by_a_pattern_that_names_one() {
        let mut policy = Policy::default();
        for name in LOCK_FILES
            .split_whitespace()
            .map(|pattern| pattern.replace('*', "org.acme"))
        {
            assert!(
                policy.excludes(&RepoPath::new(format!("a/{name}"))),
                "{name}"
            );
            assert!(
                !policy.excludes(&RepoPath::new(format!("a/{name}/Mutex.java"))),
                "{name}"
            );
        }
        for (patterns, expected) in [
            ("a/ a/** a/* a a/b.d **/b.d *.d/ */b.d", true),
            ("*.d **/*.d a/b.?", false),
        ] {
            for pattern in patterns.split(' ') {
                policy.review.exclude = Globs::builtin(pattern);
                assert_eq!(
                    policy.excludes(&RepoPath::new("a/b.d/c.rs")),
                    expected,
                    "{pattern}"
                );
            }
        }
    }

    #[test]
    fn no_pattern_excludes_the_policy_or_its_signers() {
        let mut policy = Policy::default();
        policy.review.exclude = Globs::builtin("**");
        policy.gate.allowed_signers = Some(RepoPath::new("allowed"));
        policy.gate.revoked_signers = Some(RepoPath::new("revoked"));
        for path in [FILE, ".redteam/policies.md", "allowed", "revoked", "other"] {
            assert_eq!(
                policy.excludes(&RepoPath::new(path)),
                path == "other",
                "{path}"
            );
        }
    }
}
