//! Proofs. A verifier's command is one once we have seen it fail on a clean copy; its passing then closes the finding.

use itertools::Itertools;

use super::Verifier;
use super::recheck::Conclusion;
use super::repro::Evidence;
use crate::base::{EventId, Result, TreeId, shell};
use crate::gate::Judgement;
use crate::rules::{Decision, FindingState, History, Judge, Record, ReproRun, Ruling, RunOn, rulings_on};
use crate::suite::with_tests_of;

/// Programs that read text or steer the shell. A command made of these alone runs none of the project's code.
const ONLY_READ: &str = "! [ [[ : awk cat cd cmp cut diff do done echo egrep else exit false fgrep fi find for grep head if \
    ls printf rg sed set sort tail test then tr true uniq wc { }";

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
        let mut runs = Vec::new();
        let mut doubt = None;
        for (record, proof) in proofs.iter().unique_by(|(_, proof)| &proof.runs[0].command) {
            let run = self.run_repro(&proof.runs[0].command, RunOn::Change, tree)?;
            let is_as_before = is_alike(&run, &proof.runs[0]) && !self.has_moved(state, tree)?;
            let passes = run.exit == Some(0);
            if !passes || runs.is_empty() {
                runs = vec![run];
            }
            if is_as_before {
                let still =
                    Conclusion::new(Decision::Confirmed, Judge::Repro, "the command that showed it still fails".into());
                return Ok(Some(Evidence::of(still, runs)));
            }
            if !passes {
                doubt = Some("its proof fails in another way now");
                break;
            }
            if !self.stands_for_the_fix(judgement, record, proof, tree)? {
                doubt = Some("its proof may pass for another reason than a fix");
            }
        }
        if self.has_moved(state, tree)? || !has_seen_all(state, &rulings, &proofs) {
            doubt = doubt.or(Some("the finding has moved or grown since its proof"));
        }
        let Some(doubt) = doubt else {
            let fixed = Conclusion::new(Decision::Fixed, Judge::Repro, "the command that showed it now passes".into());
            return Ok(Some(Evidence::of(fixed, runs)));
        };
        let undecided =
            Conclusion::new(Decision::Unavailable, Judge::Repro, format!("{doubt}, so a verifier is asked"));
        self.rule(state, Conclusion { runs: runs.clone(), ..undecided }, tree)?;
        Ok(Some(Evidence { runs, proof: None }))
    }

    /// A proof may pass because the trunk has moved under it, or because a test that it runs was rewritten.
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
