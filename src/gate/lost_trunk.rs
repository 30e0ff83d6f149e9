//! A clone that knows its remote's default branch to be gone. It cannot tell what is published, or which policy is
//! in force, so it gives no verdict until git has noted the default afresh.

use std::cell::OnceCell;

use super::{DefaultBranch, Gate, InForce};
use crate::base::{Error, Result, shell_word};
use crate::git::{Advertised, Repo};
use crate::rules::GatePolicy;

pub struct LostTrunk {
    repo: Repo,
    remote: String,
    branch: String,
    /// Asked for only when a cure is to be shown.
    advertised: OnceCell<Option<Advertised>>,
}

impl LostTrunk {
    pub fn of(repo: &Repo, remote: &str, default: &DefaultBranch) -> Option<Self> {
        let DefaultBranch::Gone(branch) = default else {
            return None;
        };
        Some(Self {
            repo: repo.clone(),
            remote: remote.into(),
            branch: branch.clone(),
            advertised: OnceCell::new(),
        })
    }

    /// The tracking ref that is left of it, if any is, as `origin/main`.
    pub(super) fn name(&self) -> String {
        format!("{}/{}", self.remote, self.branch)
    }

    pub fn fault(&self) -> String {
        format!(
            "the default branch of {} was {}, which is gone, so the trunk and its policy are unknown",
            self.remote, self.branch
        )
    }

    fn advertised(&self) -> Option<&Advertised> {
        self.advertised
            .get_or_init(|| self.repo.advertised(&self.remote, &self.branch))
            .as_ref()
    }

    pub fn cure(&self) -> String {
        noting_afresh(&self.repo, &self.remote, &self.branch, self.advertised())
    }

    /// For a remote that names no default, or did not say.
    pub fn advice(&self) -> Option<String> {
        let remote = shell_word(&self.remote);
        match self.advertised() {
            Some(advertised) if advertised.default.is_some() => None,
            Some(_) => Some(format!(
                "{remote} names no default branch now. If one of its branches is the trunk, run `git remote set-head {remote} BRANCH` instead."
            )),
            None => Some(format!(
                "If git cannot determine the remote's HEAD, name the trunk with `git remote set-head {remote} BRANCH`, or give `--delete` if there is none."
            )),
        }
    }
}

/// The command that has git note the default branch of `remote`, which was taken to be `old`.
pub fn noting_afresh(
    repo: &Repo,
    remote: &str,
    old: &str,
    advertised: Option<&Advertised>,
) -> String {
    let name = shell_word(remote);
    let mut steps = Vec::new();
    match advertised.map(|advertised| (&advertised.default, advertised.has_the_branch)) {
        // A fresh clone of it would have no note either.
        Some((None, _)) => return format!("git remote set-head {name} --delete"),
        Some((Some(default), has_the_old)) => {
            if !repo.fetches(remote, default) {
                let default = shell_word(default);
                steps.push(format!("git remote set-branches --add {name} {default}"));
            }
            // A fetch fails as a whole if a refspec names a branch that is gone.
            if !has_the_old && let Some(refspec) = repo.refspec_naming(remote, old) {
                let words = [&format!("remote.{remote}.fetch"), &refspec];
                let words = words.map(|word| shell_word(word)).join(" ");
                steps.push(format!("git config --fixed-value --unset-all {words}"));
            }
        }
        None if !repo.fetches(remote, "*") => {
            steps.push(format!("git remote set-branches {name} '*'"));
        }
        None => {}
    }
    steps.push(format!("git fetch {name}"));
    steps.push(format!("git remote set-head {name} --auto"));
    steps.join(" && ")
}

impl Gate {
    /// Fails where no verdict can be given.
    pub fn require_a_known_trunk(&self) -> Result<()> {
        let Some(lost) = &self.lost_trunk else {
            return Ok(());
        };
        let advice = lost.advice().map(|advice| format!(". {advice}"));
        let hint = format!("run `{}`{}", lost.cure(), advice.unwrap_or_default());
        Err(Error::usage(lost.fault()).hint(hint))
    }

    /// The policy of each branch that may be the trunk now. What they all let through needs no verdict.
    pub(super) fn possible_policies(&self, lost: &LostTrunk) -> Result<Vec<GatePolicy>> {
        let repo = self.repo();
        let mut policies = Vec::new();
        for (_, id) in repo.references(&format!("refs/remotes/{}/", lost.remote))? {
            let in_force = InForce::at(repo, &self.personal, repo.peel(id)?.commit(), None)?;
            policies.push(in_force.policy.gate);
        }
        if policies.is_empty() {
            policies.push(self.personal.policy.gate.clone());
        }
        Ok(policies)
    }
}
