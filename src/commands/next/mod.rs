//! The command on a `next:` line. Nothing outside this module can make one.

mod ended;
mod verdict;

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::Summary;
use super::board::{Progress, Row};
use super::stories::stacked::BuiltOn;
use crate::base::{CommitId, FindingId, Result, shell_word};
use crate::fix::Fixes;
use crate::gate::{Address, Cause, Gate, Reach, Refusal, Review, SecretTag};
use crate::review::{ReviewContext, Subject};
use crate::rules::{Stage, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Actor {
    Anyone,
    /// Only a person's decision can go on from here.
    Owner,
}

/// The default is that there is nothing to do.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Next {
    #[serde(rename = "next")]
    command: Option<String>,
    #[serde(rename = "next_actor")]
    actor: Option<Actor>,
}

pub enum Situation<'a> {
    /// A command has ended with a verdict.
    Ended(&'a Subject, &'a Summary, Work<'a>),
    Refused(&'a Refusal),
    OnTheBoard {
        gate: &'a Gate,
        row: &'a Row,
        verdict: &'a Verdict,
        is_linked: bool,
    },
    /// On the board, for a row that has its own next step already.
    Stacked {
        row: &'a Row,
        on: &'a BuiltOn,
        parent: &'a Row,
    },
    /// A review has started in the background.
    Detached(&'a Address),
    /// The tests have worked with commands that are not in force.
    TestsUnsaved,
    /// This remote has a fetch refspec only now.
    Unfetched(&'a str),
    Installed,
    StoryStarted(&'a Path),
}

/// What the command did.
#[derive(Clone, Copy)]
pub enum Work<'a> {
    /// Nothing that bears on the next step.
    None,
    Status {
        unaudited: bool,
        running: &'a [Review],
        tag: Option<&'a SecretTag>,
    },
    Verify {
        base: CommitId,
    },
    /// `verify` has found a tag without its audit.
    VerifyAudit(&'a Reach),
    Review(&'a ReviewContext<'a>),
    /// `verb` asks for the same audit again. There is no stage if it was cut short.
    Audit {
        verb: &'a str,
        stage: Option<Stage>,
    },
    Fix(&'a Fixes),
    /// The story waits for the one that it is built on. The board has its next step.
    Held,
    /// A loop has stopped for a person.
    Loop,
    /// A loop was cut short, and its line ends at this commit.
    Line(CommitId),
    /// A loop has revised documents, and this command applies that to the person's files.
    Revision(&'a str),
}

impl Next {
    pub fn of(situation: Situation<'_>) -> Result<Self> {
        Ok(match situation {
            Situation::Ended(subject, summary, work) => ended::next(subject, summary, work)?,
            Situation::Refused(refusal) => after_a_refusal(&refusal.cause)?,
            Situation::OnTheBoard {
                gate,
                row,
                verdict,
                is_linked,
            } => on_the_board(gate, row, verdict, is_linked)?,
            Situation::Stacked { row, on, parent } => when_stacked(row, on, parent),
            Situation::Detached(address) => anyone(address.command("status --wait")),
            Situation::TestsUnsaved => anyone("git redteam test --save"),
            Situation::Unfetched(remote) => anyone(format!("git fetch {}", shell_word(remote))),
            Situation::Installed => anyone("git redteam review"),
            Situation::StoryStarted(path) => {
                anyone(format!("cd {}", shell_word(&path.to_string_lossy())))
            }
        })
    }

    pub fn command(&self) -> Option<&str> {
        self.command.as_deref()
    }

    fn by(self, actor: Actor) -> Self {
        Self {
            actor: self.actor.map(|_| actor),
            ..self
        }
    }

    fn map(self, change: impl FnOnce(String) -> String) -> Self {
        Self {
            command: self.command.map(change),
            ..self
        }
    }
}

fn anyone(command: impl Into<String>) -> Next {
    Next {
        command: Some(command.into()),
        actor: Some(Actor::Anyone),
    }
}

fn owner(command: impl Into<String>) -> Next {
    anyone(command).by(Actor::Owner)
}

fn show(id: FindingId, address: &Address) -> String {
    address.command(&format!("show {}", id.short()))
}

/// Git opens the editor on the old message, and the new tag names the same commit.
fn tag_again(tag: &SecretTag) -> Next {
    let kind = if tag.is_signed {
        "--sign"
    } else {
        "--annotate"
    };
    anyone(format!(
        "git tag --force {kind} {} {:.12}",
        shell_word(&tag.name),
        tag.target
    ))
}

/// For another clone, which may know of other tags than we do.
fn audit_back_to(reach: &Reach, address: &Address) -> Next {
    let Some(base) = reach.base else {
        // Where nothing is published, an audit is of the whole tree.
        let bare = Address {
            since: Vec::new(),
            ..address.clone()
        };
        return anyone(bare.command("audit"));
    };
    anyone(address.command(&format!("audit {base:.12}")))
}

fn after_a_refusal(cause: &Cause) -> Result<Next> {
    Ok(match cause {
        Cause::Verdict(judged) => {
            let verdict = &judged.judgement.verdict;
            let next = match &judged.unaudited {
                Some(lack) if judged.is_on_a_server && !verdict.is_blocked() => {
                    audit_back_to(&lack.reach, &judged.address)
                }
                lack => verdict::for_a_ref(
                    &judged.gate,
                    verdict,
                    &judged.address,
                    lack.is_some(),
                    &judged.running,
                )?,
            };
            match verdict.blocking().next() {
                // Another loop would make the same fix again, and leave the tag where it is.
                Some(open) if judged.fix_beyond_its_tag.is_some() => {
                    owner(show(open.finding.id, &judged.address))
                }
                // What is lacking here may be lying in the pusher's clone, and what blocks here may be news there.
                _ if judged.is_on_a_server => {
                    let send = if next.actor == Some(Actor::Anyone) {
                        " && git redteam sync"
                    } else {
                        ""
                    };
                    next.map(|command| {
                        format!("git fetch --quiet && git redteam sync && {command}{send}")
                    })
                }
                _ => next,
            }
        }
        Cause::SecretInTag(tag) => tag_again(tag),
        Cause::LostTrunk(lost) => anyone(lost.cure()),
        Cause::LostRecords { .. } => anyone("git redteam sync"),
        Cause::OwnRef {
            remote,
            is_a_mirror,
        } => {
            // Git takes no refspec for a mirror.
            let setting = format!(
                " -c {}",
                shell_word(&format!("remote.{remote}.mirror=false"))
            );
            let unmirrored = if *is_a_mirror { &setting } else { "" };
            anyone(format!(
                "git{unmirrored} push {} 'refs/heads/*:refs/heads/*' 'refs/tags/*:refs/tags/*'",
                shell_word(remote)
            ))
        }
    })
}

/// It can be run from any worktree.
fn on_the_board(gate: &Gate, row: &Row, verdict: &Verdict, is_linked: bool) -> Result<Next> {
    let address = Address {
        story: Some(row.story.clone()),
        ..Address::default()
    };
    let git = format!("git -C {}", shell_word(&row.path.to_string_lossy()));
    let next = verdict::next(gate, verdict, &address)?;
    Ok(match (row.state, next.command()) {
        _ if !row.running.is_empty() => anyone(address.command("status --wait")),
        _ if let Some(commit) = row.awaits_report => {
            anyone(format!("{git} redteam brief --head {commit:.12}"))
        }
        _ if row.detour.is_some() => anyone(format!("{git} status")),
        (Some(Progress::Merged), _) if is_linked && verdict.is_reviewed() => {
            anyone(format!("git redteam story done {}", shell_word(&row.story)))
        }
        (Some(Progress::Conflicted | Progress::Dirty), _) => anyone(format!("{git} status")),
        (_, Some(command)) if command.starts_with("git redteam") => next,
        (_, Some(_)) => anyone(format!("{git} redteam status")),
        (Some(Progress::Unpushed), None)
            if let (Some(remote), Some(_)) = (&gate.remote, &row.branch) =>
        {
            anyone(format!("{git} push {} HEAD", shell_word(remote)))
        }
        (_, None) => Next::default(),
    })
}

/// What the parent lacks is done once, in the parent, and the child then takes it over.
fn when_stacked(row: &Row, on: &BuiltOn, parent: &Row) -> Next {
    let is_due = |row: &Row| row.verdict.lacks_a_sign_off();
    let is_at_rest = row.running.is_empty()
        && row.detour.is_none()
        && matches!(row.state, Some(Progress::Unpushed | Progress::Pushed));
    let git = format!("git -C {}", shell_word(&row.path.to_string_lossy()));
    let onto = shell_word(&on.onto);
    if is_at_rest && parent.detour.is_some() {
        parent.next.clone()
    } else if is_at_rest && on.behind && on.keeps_its_history {
        anyone(format!("{git} merge --no-edit {onto}"))
    } else if is_at_rest && on.behind {
        anyone(format!("{git} rebase --onto {onto} {:.12}", on.commit))
    } else if is_at_rest && is_due(row) && is_due(parent) && !parent.untested {
        parent.next.clone()
    } else {
        row.next.clone()
    }
}
