//! Putting findings to a fresh verifier or arbiter.

use super::brief::{Brief, LONGEST_COMMAND};
use super::{Goal, Turn};
use crate::agent::{Answer, Doing, Task};
use crate::backend::{Part, Verification, VerifierReport};
use crate::base::{RepoPath, Result, clip, shell};
use crate::review::Scrubber;
use crate::review::prompt::background::Background;
use crate::rules::{Conclusion, Decision, FindingState, History, Judge, Origin, Question, Status};
use crate::snapshot;

impl Turn<'_> {
    /// Hands `take` a conclusion on each finding, and any command that came with it. One whose file no agent can see
    /// is `unavailable`, whatever an agent would say.
    pub(super) fn ask(
        &self,
        due: &[(&FindingState, Question)],
        goal: Goal<'_>,
        mut take: impl FnMut(&FindingState, Conclusion, Option<String>) -> Result<()>,
    ) -> Result<()> {
        if due.is_empty() {
            return Ok(());
        }
        let Self { cx, subject, .. } = *self;
        let arbiter = cx.roles.arbiter(&subject.gate.personal.settings)?;
        let paths = Vec::from_iter(
            due.iter()
                .filter_map(|(state, _)| state.finding.path.as_ref()),
        );
        let background = Background::of(cx, subject, self.judgement, &paths)?;
        let mut asked = Vec::new();
        let mut tasks = Vec::new();
        for &(state, question) in due {
            let (agent, part) = match question {
                Question::Arbitrate => (arbiter.as_ref(), Part::Arbiter),
                _ => (
                    goal.examiner
                        .map(|pick| pick(state))
                        .or(cx.roles.verifier.as_ref()),
                    Part::Verifier,
                ),
            };
            let Some(agent) = agent else { continue };
            let turn = self.on(state);
            let path = turn.path_now(state)?;
            if let Some(path) = &path
                && !turn.can_be_seen(path)?
            {
                let reason =
                    format!("{path} cannot be shown to an agent, so this is the owner's to decide");
                take(
                    state,
                    Conclusion::new(Decision::Unavailable, judge_of(question), reason),
                    None,
                )?;
                continue;
            }
            let before = turn.before(state)?;
            let runs = cx.runs(subject, before.commit, before.base)?;
            let can_run = runs.is_some();
            let brief = Brief {
                turn,
                question,
                state,
                path,
                before,
                background: &background,
                can_run,
            };
            let brief = brief.write_for(agent)?;
            let tree = cx.specs(subject)?.shown_with(subject, state.tree)?;
            self.tell(state, stage(question));
            tasks.push(Task {
                agent,
                part,
                tree,
                brief,
                runs,
                rubric: &[],
                advisory: false,
                doing: Doing::Finding(state.finding.id),
            });
            asked.push((state, question, can_run));
        }
        cx.dispatcher.ask_all(
            &tasks,
            |at, Answer { report, folder, .. }: Answer<VerifierReport>| {
                let (state, question, can_run) = asked[at];
                let scrubber = Scrubber::new(&subject.identity, &folder);
                let mut reason = report.evidence;
                if question == Question::Arbitrate && !report.ground.is_empty() {
                    reason = format!("On the ground of {}: {reason}", clip(&report.ground, 40));
                }
                let result = decision(report.result, question, state.status);
                let command = Some(scrubber.scrub(&report.repro, usize::MAX));
                let command = command.filter(|line| {
                    can_run && state.finding.origin == Origin::Reviewer && may_prove(line)
                });
                take(
                    state,
                    Conclusion::new(result, judge_of(question), scrubber.scrub(&reason, 4000)),
                    command,
                )
            },
        )
    }

    /// The finding's path, or the one that git takes its file to have been renamed to.
    fn path_now(&self, state: &FindingState) -> Result<Option<RepoPath>> {
        let history = &self.subject.gate.history;
        let Some(path) = &state.finding.path else {
            return Ok(None);
        };
        if history.entry(self.tree, path)?.is_none() && history.repo.has(state.commit.as_bytes()) {
            let renames = history.renames(history.tree(state.commit)?, self.tree)?;
            if let Some((_, new)) = renames.into_iter().find(|(old, _)| old == path) {
                return Ok(Some(new));
            }
        }
        Ok(Some(path.clone()))
    }

    /// That a file is gone can be seen too.
    fn can_be_seen(&self, path: &RepoPath) -> Result<bool> {
        let history = &self.subject.gate.history;
        let Some(entry) = history.entry(self.tree, path)? else {
            return Ok(true);
        };
        Ok(snapshot::shown_as(path, entry).is_some() && history.text(entry)?.is_some())
    }
}

fn judge_of(question: Question) -> Judge {
    if question == Question::Arbitrate {
        Judge::Arbiter
    } else {
        Judge::Verifier
    }
}

pub(super) fn stage(question: Question) -> &'static str {
    match question {
        Question::Verify => "verifying",
        Question::Arbitrate => "with the arbiter",
        Question::Recheck => "checking again",
    }
}

fn decision(answer: Verification, question: Question, status: Status) -> Decision {
    match answer {
        Verification::Confirmed => Decision::Confirmed,
        Verification::Refuted if question == Question::Recheck => Decision::Fixed,
        Verification::Refuted => Decision::Refuted,
        Verification::Partial => Decision::Partial,
        // It was asked because its proof fails again, which is then all that anybody knows.
        Verification::Unavailable if status == Status::Fixed => Decision::Partial,
        Verification::Unavailable => Decision::Unavailable,
    }
}

/// Programs that read text or steer the shell. A command made of these alone runs none of the project's code.
const ONLY_READ: &str = "! [ [[ : awk cat cd cmp cut diff do done echo egrep else exit false fgrep fi find for grep head if \
    ls printf rg sed set sort tail test then tr true uniq wc { }";

/// A search of the source proves nothing, nor does a part of a command that is too long to keep.
fn may_prove(command: &str) -> bool {
    let only_reads = |words: &[String]| {
        let is_syntax = |word: &&str| matches!(*word, "!" | "if" | "then" | "else" | "do" | "{");
        let mut words = words.iter().map(String::as_str).skip_while(is_syntax);
        match words.next() {
            Some("git") => words.next() == Some("grep"),
            program => {
                program.is_none_or(|program| ONLY_READ.split_whitespace().any(|own| own == program))
            }
        }
    };
    command.len() <= LONGEST_COMMAND
        && shell::parse(command)
            .is_none_or(|commands| !commands.iter().all(|command| only_reads(&command.words)))
}

#[cfg(test)]
mod tests {
    use super::may_prove;

    #[test]
    fn a_search_of_the_source_is_told_from_a_run() {
        for search in [
            "",
            "false",
            "! grep -q 'x <= n' a.py",
            "if git grep -q x; then echo bad; exit 1; fi",
            "cat a.py | grep -c x",
        ] {
            assert!(!may_prove(search), "{search}");
        }
        for run in [
            "python3 a.py | grep -q 4",
            "test \"$(./calc 2)\" = 4",
            "! sh run.sh",
            "if node a.js; then exit 1; fi",
        ] {
            assert!(may_prove(run), "{run}");
        }
    }
}
