//! Several suites as one. Each is run and compared by itself, so that a failure in one repeats no run of another.

use std::cell::OnceCell;

use itertools::Itertools;

use super::{
    COMMAND, Case, Comparison, Exit, Failure, Fate, NoResult, Outcome, Results, Run, Runs,
};

/// A suite's name, which that of `[test]` itself lacks, and something of it.
pub type OfSuite<T> = (Option<String>, T);

/// Two suites may have tests of one name.
pub fn id_in(suite: Option<&str>, id: &str) -> String {
    match suite {
        Some(suite) => format!("{suite}: {id}"),
        None => id.to_owned(),
    }
}

/// One without a result leaves the whole without one.
pub fn merge_runs(runs: &[OfSuite<Run>]) -> Run {
    let reasons = runs
        .iter()
        .map(|(_, run)| run.as_ref().err().map(NoResult::to_string));
    let is_shared = reasons.into_iter().all_equal();
    let mut whole = Results::default();
    for (suite, run) in runs {
        let results = match (suite, run) {
            (_, Ok(results)) => results,
            (Some(suite), Err(why)) if !is_shared => {
                return Err(NoResult::InSuite(suite.clone(), why.clone().into()));
            }
            (_, Err(why)) => return Err(why.clone()),
        };
        let id = |own: &str| id_in(suite.as_deref(), own);
        whole.cases.extend(
            results
                .cases
                .iter()
                .map(|(own, outcome)| (id(own), *outcome)),
        );
        whole
            .failures
            .extend(results.failures.iter().map(|failure| Failure {
                id: id(&failure.id),
                ..failure.clone()
            }));
        if let Some(suite) = suite
            .as_ref()
            .filter(|_| results.exit.code != 0 && results.failures.is_empty())
        {
            whole.failures.push(Failure {
                id: id(COMMAND),
                class: suite.clone(),
                message: format!("{}\n(exit code {})", results.exit.output, results.exit.code)
                    .trim()
                    .to_owned(),
                case: None,
            });
        }
        if whole.exit.code == 0 {
            whole.exit = Exit {
                code: results.exit.code,
                output: id(&results.exit.output),
            };
            whole.way.clone_from(&results.way);
        }
    }
    Ok(whole)
}

impl Comparison {
    /// The command of a named suite becomes a case, where something has happened to it.
    pub fn of_suites(mut suites: Vec<OfSuite<Self>>) -> Self {
        if let [(None, _)] = suites[..] {
            return suites.swap_remove(0).1;
        }
        let mut cases = Vec::new();
        let mut runs = Runs::default();
        for (suite, own) in &suites {
            let has_news = matches!(
                own.command,
                Fate::Broken | Fate::AlreadyFailing | Fate::Flaky | Fate::Mended
            );
            let command = (suite.is_some() && has_news).then(|| own.command_as_a_case());
            cases.extend(own.cases.iter().cloned().chain(command).map(|case| Case {
                id: id_in(suite.as_deref(), &case.id),
                ..case
            }));
            // A result of one suite does not show that another has lost its own.
            if own.has_lost_its_result() {
                runs.before.extend(own.runs.before.iter().cloned());
            }
        }
        cases.sort_by(|one, other| one.id.cmp(&other.id));
        let merged = |pick: fn(Vec<&Results>) -> &Results| {
            let picked = suites
                .iter()
                .map(|(suite, own)| (suite.clone(), own.runs.results_after().map(pick).cloned()));
            merge_runs(&Vec::from_iter(picked))
        };
        runs.after = vec![merged(|all| all[0]), merged(|all| all[all.len() - 1])];

        let has = |fate| suites.iter().any(|(_, own)| own.command == fate);
        let unnamed = suites.iter().find(|(suite, _)| suite.is_none());
        let command = match unnamed.map_or(Fate::Unchanged, |(_, own)| own.command) {
            _ if has(Fate::NoResult) => Fate::NoResult,
            Fate::Unchanged if has(Fate::Mended) => Fate::Mended,
            own => own,
        };
        Self {
            command,
            cases,
            runs,
            suites: suites.into_iter().filter_map(|(suite, _)| suite).collect(),
            index: OnceCell::new(),
        }
    }

    fn command_as_a_case(&self) -> Case {
        let outcome = |results: &Results| match results.exit.code {
            0 => Outcome::Passed,
            _ => Outcome::Failed,
        };
        Case {
            id: COMMAND.to_owned(),
            fate: self.command,
            before: self.runs.before.iter().flatten().next().map(outcome),
            after: self.after().ok().map(outcome),
            on_control: None,
        }
    }
}
