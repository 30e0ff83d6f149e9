//! The policy in force. It is read from the published side, so that a change cannot loosen its own review.

use std::rc::Rc;

use super::default_branch::USUAL;
use super::{DefaultBranch, LostTrunk, Signers, Trust, short};
use crate::base::{CommitId, RepoPath, Result, decode_lossy};
use crate::config::Personal;
use crate::git::Repo;
use crate::rules::{Gap, GatePolicy, Policy, full_name, policy};

#[derive(Clone)]
pub struct InForce {
    pub policy: Policy,
    /// The published commit that the committed file was looked for in.
    pub commit: Option<CommitId>,
    /// The name of that commit, as `origin/main`, where it is the trunk.
    pub trunk: Option<String>,
    /// It is the trunk because `gate.trunk` says so.
    pub is_named: bool,
    /// The committed file there.
    pub file: Option<Vec<u8>>,
    /// The committed file is broken. That must lock nobody out, nor pass unseen.
    pub gap: Option<Gap>,
    /// Where the policy asks for signed records.
    pub trust: Option<Rc<Trust>>,
    /// `gate.trunk` names a branch that is not here.
    missing_trunk: Option<String>,
}

impl InForce {
    pub fn at(
        repo: &Repo,
        personal: &Personal,
        commit: Option<CommitId>,
        trunk: Option<String>,
    ) -> Result<Self> {
        let file = file_at(repo, commit, &RepoPath::new(policy::FILE))?;
        let mut policy = personal.policy.clone();
        let mut gap = None;
        if let (Some(bytes), Some(commit)) = (&file, commit) {
            match personal.under(bytes) {
                Ok(committed) => policy = committed,
                Err(error) => {
                    let text = format!(
                        "the published policy cannot be read, so the defaults stand in for it ({error})"
                    );
                    gap = Some(Gap::new(
                        crate::checks::mask(&text).into_owned(),
                        None,
                        bytes,
                    ));
                    keep_the_signers(repo, commit, bytes, &mut policy.gate)?;
                }
            }
        }
        let trust = signers(repo, &policy, commit)?
            .map(|signers| Rc::new(Trust::new(signers, &policy.gate)));
        Ok(Self {
            policy,
            commit,
            trunk,
            is_named: false,
            file,
            gap,
            trust,
            missing_trunk: None,
        })
    }

    /// The remote's default branch has the first word, and may name another trunk. Once it is `lost`, only the
    /// person's own `gate.trunk` can.
    pub fn of_trunk(
        repo: &Repo,
        personal: &Personal,
        remote: Option<&str>,
        branch: &DefaultBranch,
        lost: Option<&LostTrunk>,
    ) -> Result<Option<Self>> {
        let at = |(name, commit)| Self::at(repo, personal, Some(commit), Some(name));
        let mut default = remote
            .filter(|_| lost.is_none())
            .map(|remote| default_branch(repo, remote, branch))
            .transpose()?
            .flatten()
            .map(at)
            .transpose()?;
        let policy = default
            .as_ref()
            .map_or(&personal.policy, |in_force| &in_force.policy);
        let Some(named) = policy.gate.trunk.clone() else {
            return Ok(default);
        };
        // Only tracking refs are looked at: a local branch as the trunk would publish whatever is committed to it.
        let short = named
            .trim_start_matches("refs/remotes/")
            .trim_start_matches("refs/heads/");
        let own = remote.map(|remote| format!("{remote}/{short}"));
        let found = tracking(repo, [short.to_owned()].into_iter().chain(own))?;
        let found = found.map(|(name, commit)| (repo.followed(&name), commit));
        match found.filter(|(name, _)| lost.is_none_or(|lost| lost.name() != *name)) {
            Some(trunk) => Ok(Some(Self {
                is_named: true,
                ..at(trunk)?
            })),
            None => {
                if let Some(in_force) = &mut default {
                    in_force.missing_trunk = Some(named.clone());
                }
                Ok(default)
            }
        }
    }

    /// A bare repository's HEAD may name a branch that was renamed, or never pushed. That must not switch the policy off.
    pub fn of_server(repo: &Repo, personal: &Personal) -> Result<Self> {
        let head = repo.symbolic_target("HEAD").unwrap_or_default();
        let usual = USUAL.map(full_name);
        let name = [&head]
            .into_iter()
            .chain(&usual)
            .find(|name| repo.has_ref(name))
            .unwrap_or(&head);
        Self::at(
            repo,
            personal,
            repo.commit_at(name)?,
            Some(short(name).into()),
        )
    }

    /// Where the policy comes from, for a message.
    pub fn source(&self) -> String {
        match (&self.file, &self.trunk, self.commit) {
            (Some(_), Some(trunk), _) => format!("{} on {trunk}", policy::FILE),
            (Some(_), None, Some(commit)) => format!("{} at {commit:.7}", policy::FILE),
            _ => "your own config and the defaults".into(),
        }
    }

    /// Whether the trunk had this file where HEAD forks from it: the story then only lags.
    fn was_published(&self, repo: &Repo, file: &[u8]) -> bool {
        let at_the_fork = || {
            let fork = repo
                .merge_bases(self.commit?, repo.head().ok()?)
                .ok()?
                .first()
                .copied();
            file_at(repo, fork, &RepoPath::new(policy::FILE)).ok()?
        };
        at_the_fork().is_some_and(|old| decode_lossy(&old) == decode_lossy(file))
    }

    /// What a person may wrongly believe to be in force.
    pub fn warnings(&self, repo: &Repo) -> Vec<String> {
        let working = repo
            .workdir()
            .and_then(|dir| std::fs::read(dir.join(policy::FILE)).ok());
        let mut warnings = Vec::new();
        if let Some(working) = working.filter(|own| {
            Some(decode_lossy(own)) != self.file.as_deref().map(decode_lossy)
                && !self.was_published(repo, own)
        }) {
            let fault = crate::config::committed_alone(&working).err();
            let fault = fault
                .map(|error| format!("; it also has a mistake: {error}"))
                .unwrap_or_default();
            let differs = format!("this worktree's {} is not the published one", policy::FILE);
            warnings.push(format!(
                "{differs}, so the policy in force is {}{fault}",
                self.source()
            ));
        }
        if let Some(name) = &self.missing_trunk {
            warnings.push(format!(
                "gate.trunk names {name}, which is no tracking ref, or has not been fetched"
            ));
        }
        warnings
    }
}

/// A typo must not switch signatures off, so who may sign stays as the last readable file had it.
fn keep_the_signers(
    repo: &Repo,
    commit: CommitId,
    broken: &[u8],
    gate: &mut GatePolicy,
) -> Result<()> {
    let mut at = Some(commit);
    while let Some(commit) = at
        .filter(|id| repo.has(id.as_bytes()))
        .map(|id| repo.commit(id))
        .transpose()?
    {
        let Some(file) = repo.file(commit.tree, &RepoPath::new(policy::FILE))? else {
            break;
        };
        if let Ok(Policy { gate: last, .. }) = crate::config::committed_alone(&file) {
            gate.allowed_signers = last.allowed_signers;
            gate.revoked_signers = last.revoked_signers;
            gate.owners = last.owners;
            gate.adversarial_signers = last.adversarial_signers;
            break;
        }
        at = commit.parents.first().copied();
    }
    gate.allowed_signers = gate
        .allowed_signers
        .take()
        .or(crate::config::signers_meant_by(broken).map(RepoPath::from));
    Ok(())
}

/// The lists come from the same published commit as the policy, so that a change cannot bring its own signer.
/// Where one is missing, nobody is allowed.
fn signers(repo: &Repo, policy: &Policy, commit: Option<CommitId>) -> Result<Option<Signers>> {
    let Some(allowed) = &policy.gate.allowed_signers else {
        return Ok(None);
    };
    let mut lists = Vec::new();
    for path in [allowed].into_iter().chain(&policy.gate.revoked_signers) {
        let Some(list) = file_at(repo, commit, path)? else {
            let faults = vec![format!(
                "{path} is not in the published commit, so no signer is allowed"
            )];
            return Ok(Some(Signers {
                faults,
                ..Signers::default()
            }));
        };
        lists.push(list);
    }
    Ok(Some(Signers::parse(
        &allowed.to_string(),
        &lists[0],
        lists.get(1).cloned().unwrap_or_default(),
    )))
}

/// The tracking ref that stands for the remote's default branch.
fn default_branch(
    repo: &Repo,
    remote: &str,
    default: &DefaultBranch,
) -> Result<Option<(String, CommitId)>> {
    let names = default.candidates().into_iter();
    tracking(repo, names.map(|branch| format!("{remote}/{branch}")))
}

/// The first of `names` that is a tracking ref.
fn tracking(
    repo: &Repo,
    names: impl Iterator<Item = String>,
) -> Result<Option<(String, CommitId)>> {
    for name in names {
        if let Some(commit) = repo.commit_at(&format!("refs/remotes/{name}"))? {
            return Ok(Some((name, commit)));
        }
    }
    Ok(None)
}

fn file_at(repo: &Repo, commit: Option<CommitId>, path: &RepoPath) -> Result<Option<Vec<u8>>> {
    commit.map_or(Ok(None), |id| repo.file(repo.commit(id)?.tree, path))
}
