//! `test --repro`: a finding's command, run again in the sandbox with no model.

use schemars::JsonSchema;
use serde::Serialize;

use super::Outcome;
use crate::base::process::interrupt;
use crate::base::{CommitId, Error, FindingId, Notify, Result, decode_lossy, factory};
use crate::review::{Named, Scrubber, ShownFinding, Subject};
use crate::store::scratch;

#[derive(Serialize, JsonSchema)]
pub struct Replayed {
    /// `clean` if the command passes, else `blocked`.
    pub outcome: Outcome,
    pub head: CommitId,
    pub finding: FindingId,
    pub command: String,
    pub exit_code: i32,
    pub output: String,
}

pub fn run(subject: &Subject, prefix: &str, notify: &dyn Notify) -> Result<Replayed> {
    interrupt::catch();
    let judgement = subject.judge()?;
    let Some((Named::Finding(finding), commit)) = subject.look_up(&judgement, prefix, true)? else {
        return Err(
            Error::usage(format!("no finding has an id that starts with `{prefix}`"))
                .hint("`git redteam status` lists them"),
        );
    };
    let shown = ShownFinding::anywhere(subject, &judgement, *finding, commit)?;
    let id = shown.finding.id;
    let command = shown
        .repro_runs
        .first()
        .map(|run| run.command.clone())
        .or(shown.finding.repro)
        .ok_or_else(|| {
            Error::usage(format!("finding {} has no command", id.short())).hint(format!(
                "`git redteam show {}` gives its scenario",
                id.short()
            ))
        })?;
    let repo = subject.gate.repo();
    let mut tree = subject.tree()?;
    if repo.workdir().is_some() && repo.uncommitted()?.iter().any(|path| !factory::holds(path)) {
        if scratch::uncommitted(repo) == Some(commit) {
            notify.warn("the command runs on your uncommitted work, where the finding was raised");
            tree = repo.tree_to_commit(true)?;
        } else {
            notify.warn("uncommitted changes are left out: the command runs on the commit");
        }
    }
    let sandbox = subject.sandbox(&judgement, &judgement.in_force.policy.test)?;
    let _working = notify.working("running the command in the sandbox");
    let ran = match sandbox.run_repro(tree, &command)? {
        Ok(ran) => ran,
        Err(why) => {
            let advice = sandbox.advice(&why.to_string())?;
            return Err(Error::usage(format!("the command cannot run: {why}")).hint(advice));
        }
    };
    let printed = decode_lossy(&ran.stdout) + &decode_lossy(&ran.stderr);
    Ok(Replayed {
        outcome: if ran.code == 0 {
            Outcome::Clean
        } else {
            Outcome::Blocked
        },
        head: subject.head(),
        finding: id,
        command,
        exit_code: ran.code,
        output: Scrubber::new(&subject.identity, &ran.dir.to_string_lossy())
            .scrub(&printed, 100_000),
    })
}
