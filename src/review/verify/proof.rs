//! Proofs. A verifier's command is one once we have seen it fail on a clean copy; its passing then closes the finding.

use itertools::Itertools;

use super::Verifier;
use super::recheck::Conclusion;
use super::repro::Evidence;
use super::verifier::Question;
use crate::base::{EventId, Result, TreeId, shell};
use crate::gate::Judgement;
use crate::review::findings::locate::find_quote;
use crate::rules::Status;
use crate::rules::{Decision, FindingState, History, Judge, Record, ReproRun, Ruling, RunOn, rulings_on};
use crate::trial::with_tests_of;

/// Programs that read text or steer the shell. A command made of these alone runs none of the project's code.
const ONLY_READ: &str = "! [ [[ : awk cat cd cmp cut diff do done echo egrep else exit false fgrep fi find for grep head if \
    ls printf rg sed set sort tail test then tr true uniq wc { }";

/// How often a proof must fail, and later pass. One run of a race says little.
const RUNS: usize = 3;

fn only_reads(command: &str) -> bool {
    let reads = |words: &[String]| {
        let mut words = words
            .iter()
            .map(String::as_str)
            .skip_while(|word| matches!(*word, "!" | "if" | "then" | "else" | "do" | "{"));
        match words.next() {
            Some("git") => words.next() == Some("grep"),
            program => program.is_none_or(|program| ONLY_READ.split_whitespace().any(|own| own == program)),
        }
    };
    shell::parse(command).is_some_and(|commands| commands.iter().all(|command| reads(&command.words)))
}

/// Line numbers, times and addresses differ from run to run.
fn is_alike(one: &ReproRun, other: &ReproRun) -> bool {
    let shape = |run: &ReproRun| {
        run.output
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.contains(|c: char| c.is_ascii_digit()))
            .join(" ")
    };
    one.exit == other.exit && shape(one) == shape(other)
}

impl Verifier<'_> {
    /// Runs a verifier's command on `tree` and before the change.
    pub(super) fn try_as_proof(&self, command: &str, tree: TreeId) -> Result<Conclusion> {
        let runs = self.run_on_both(&self.subject.judge_again()?, command, tree)?;
        let objection = match &runs[..] {
            _ if only_reads(command) => Some("it only searches the source"),
            [now, before] if now.exit == before.exit && now.output == before.output => {
                Some("it fails in the same way before the change")
            }
            [_, _] => None,
            _ => Some("it did not fail"),
        };
        let conclusion = match objection {
            Some(why) => Conclusion::new(
                Decision::Unavailable,
                Judge::Repro,
                format!("the verifier's command is no proof: {why}"),
            ),
            None if !self.repeats(&runs[0], tree)? => Conclusion::new(
                Decision::Confirmed,
                Judge::Repro,
                "the verifier's command fails, though not every time".into(),
            ),
            None => Conclusion {
                is_proof: true,
                ..Conclusion::new(
                    Decision::Confirmed,
                    Judge::Repro,
                    "the verifier's command fails on a clean copy".into(),
                )
            },
        };
        Ok(Conclusion { runs, ..conclusion })
    }

    /// Whether further runs on `tree` end as this one did.
    fn repeats(&self, run: &ReproRun, tree: TreeId) -> Result<bool> {
        let _working = self.cx.notify.working("running it again");
        for _ in 1..RUNS {
            let again = self.cx.sandbox(self.subject)?.run_repro(tree, &run.command)?;
            if !again.is_ok_and(|again| (again.code == 0) == (run.exit == Some(0))) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// What the finding's proofs say of a changed tree. `None` if it has no proof.
    pub(super) fn run_proofs(
        &self,
        judgement: &Judgement,
        state: &FindingState,
        tree: TreeId,
    ) -> Result<Option<Evidence>> {
        let records = rulings_on(&self.subject.gate.history, state.finding.id)?;
        let rulings = records.iter().filter_map(|record| Some((&**record, record.ruling()?))).collect_vec();
        let proofs =
            rulings.iter().copied().filter(|(_, ruling)| ruling.proof && !ruling.runs.is_empty()).collect_vec();
        if proofs.is_empty() {
            return Ok(None);
        }
        let is_of_a_proof = |run: &ReproRun| proofs.iter().any(|(_, proof)| proof.runs[0].command == run.command);
        if let Some(runs) = self.earlier_evidence(state, tree, is_of_a_proof)? {
            return Ok(Some(Evidence { runs, proof: None }));
        }
        let has_moved = self.has_moved(state, tree)?;
        let mut is_decided = !has_moved && has_seen_all(state, &rulings, &proofs);
        let mut runs = Vec::new();
        for (record, proof) in proofs.iter().unique_by(|(_, proof)| &proof.runs[0].command) {
            let run = self.run_repro(&proof.runs[0].command, RunOn::Change, tree)?;
            if run.exit != Some(0) {
                if !has_moved && self.fails_as_it_did(state, proof, &run, tree)? {
                    let still = Conclusion::new(
                        Decision::Confirmed,
                        Judge::Repro,
                        "the command that showed it still fails".into(),
                    );
                    return Ok(Some(Evidence::of(still, vec![run])));
                }
                (is_decided, runs) = (false, vec![run]);
                break;
            }
            is_decided = is_decided
                && !self.may_have_missed_the_code(state, proof, &run, tree)?
                && self.stands_for_the_fix(judgement, record, proof, tree)?
                && self.repeats(&run, tree)?;
            runs = vec![run];
        }
        if is_decided {
            let fixed = Conclusion::new(Decision::Fixed, Judge::Repro, "the command that showed it now passes".into());
            return Ok(Some(Evidence::of(fixed, runs)));
        }
        let undecided = Conclusion::new(Decision::Unavailable, Judge::Repro, "its proof decides nothing here".into());
        self.rule(state, Conclusion { runs: runs.clone(), ..undecided }, tree)?;
        Ok(Some(Evidence { runs, proof: None }))
    }

    /// A later change, such as the fix of another finding, can bring a defect back and leave its fix in place.
    pub(super) fn keep_fixed(&self, judgement: &Judgement) -> Result<()> {
        let tree = self.subject.tree()?;
        let mut cases = Vec::new();
        for state in judgement.verdict.findings.iter().filter(|state| state.status == Status::Fixed && state.was_run) {
            let records = rulings_on(&self.subject.gate.history, state.finding.id)?;
            let rulings = records.iter().filter_map(|record| record.ruling()).collect_vec();
            // Once a verifier has had to close it, its proof no longer fits the code.
            let is_settled = |ruling: &&Ruling| {
                (ruling.tree == tree && !ruling.is_evidence())
                    || (ruling.result == Decision::Fixed && ruling.by != Judge::Repro)
            };
            let commands = rulings
                .iter()
                .filter(|ruling| ruling.proof)
                .filter_map(|ruling| ruling.runs.first())
                .map(|run| &run.command);
            if !judgement.verdict.range.commits.is_empty() && !rulings.iter().any(is_settled) {
                let failing = self.first_to_fail(state, &commands.unique().collect_vec(), tree)?;
                cases.extend(failing.map(|run| (state, vec![run])));
            }
        }
        let Some(verifier) = &self.cx.roles.verifier else { return Ok(()) };
        self.put_to(verifier, Question::Recheck, judgement, &cases, tree, |state, conclusion| match conclusion.result {
            Decision::Fixed => self.record_fixed_by_hand(judgement, state, conclusion),
            // The failing command is then all that anybody knows.
            Decision::Unavailable => self.rule(state, Conclusion { result: Decision::Partial, ..conclusion }, tree),
            _ => self.rule(state, conclusion, tree),
        })
    }

    /// The run is recorded, so that it is made once for a tree.
    fn first_to_fail(&self, state: &FindingState, commands: &[&String], tree: TreeId) -> Result<Option<ReproRun>> {
        if let Some(runs) = self.earlier_evidence(state, tree, |run| commands.contains(&&run.command))? {
            return Ok(runs.into_iter().find(ReproRun::fails));
        }
        let mut last = None;
        for command in commands {
            if last.insert(self.run_repro(command, RunOn::Change, tree)?).fails() {
                break;
            }
        }
        let Some(run) = last else { return Ok(None) };
        let again = Conclusion::new(Decision::Unavailable, Judge::Repro, "its proof was run again".into());
        self.rule(state, Conclusion { runs: vec![run.clone()], ..again }, tree)?;
        Ok(Some(run).filter(ReproRun::fails))
    }

    /// A command that has never been seen to pass may be unable to, so it does not outweigh an edit of the flawed file.
    fn fails_as_it_did(&self, state: &FindingState, proof: &Ruling, run: &ReproRun, tree: TreeId) -> Result<bool> {
        let can_pass = proof.runs.iter().any(|run| run.exit == Some(0));
        let file = self.subject.gate.history.entry_of(tree, &state.finding)?;
        Ok(is_alike(run, &proof.runs[0]) && (can_pass || file.map(|file| file.id) == state.finding.blob))
    }

    /// The flawed line is still there, and the command says what it said before there was such a line, as after a rename.
    fn may_have_missed_the_code(
        &self,
        state: &FindingState,
        proof: &Ruling,
        run: &ReproRun,
        tree: TreeId,
    ) -> Result<bool> {
        let history = &self.subject.gate.history;
        if run.output.is_empty() || !proof.runs.iter().any(|before| before.on == RunOn::Base && is_alike(before, run)) {
            return Ok(false);
        }
        let text = history.entry_of(tree, &state.finding)?.map(|file| history.text(file)).transpose()?.flatten();
        Ok(text.is_some_and(|text| find_quote(&text, &state.finding.quote, None).is_some()))
    }

    /// A proof may pass because the trunk has moved under it, because a test that it runs was rewritten, or by chance.
    fn stands_for_the_fix(&self, judgement: &Judgement, record: &Record, proof: &Ruling, tree: TreeId) -> Result<bool> {
        let gate = &self.subject.gate;
        let repo = gate.repo();
        if !repo.has(record.commit().as_bytes()) || !repo.has(proof.tree.as_bytes()) {
            return Ok(false);
        }
        if let Some(base) = gate.story_base(judgement)?
            && !gate.history.merge_bases(record.commit(), base)?.contains(&base)
        {
            return Ok(false);
        }
        if gate.history.changed(proof.tree, tree)?.iter().all(|delta| delta.path.is_prose()) {
            return Ok(false);
        }
        // Where the flawed code, with today's tests, passes too, the tests are what has changed.
        let control = with_tests_of(repo, proof.tree, tree)?;
        Ok(control == proof.tree
            || (control != tree && self.run_repro(&proof.runs[0].command, RunOn::Change, control)?.fails()))
    }
}

/// Whether some proof was made in the knowledge of every report of the finding and every confirmation of it.
fn has_seen_all(state: &FindingState, rulings: &[(&Record, &Ruling)], proofs: &[(&Record, &Ruling)]) -> bool {
    let adds_to_it = |ruling: &Ruling| ruling.result.confirms() && ruling.by != Judge::Repro;
    let reports = state.events.iter().copied().filter(|id| rulings.iter().all(|(record, _)| record.id != *id));
    let confirmations = rulings.iter().filter(|(_, ruling)| adds_to_it(ruling)).map(|(record, _)| record.id);
    let news: Vec<EventId> = reports.chain(confirmations).collect();
    proofs.iter().any(|(proof, _)| news.iter().all(|&id| proof.comes_after(id)))
}

#[cfg(test)]
mod tests {
    use super::only_reads;

    #[test]
    fn a_search_of_the_source_is_told_from_a_run() {
        for search in
            ["false", "! grep -q 'x <= n' a.py", "if git grep -q x; then echo bad; exit 1; fi", "cat a.py | grep -c x"]
        {
            assert!(only_reads(search), "{search}");
        }
        for run in
            ["python3 a.py | grep -q 4", "test \"$(./calc 2)\" = 4", "! sh run.sh", "if node a.js; then exit 1; fi"]
        {
            assert!(!only_reads(run), "{run}");
        }
    }
}
