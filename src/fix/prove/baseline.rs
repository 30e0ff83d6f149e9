//! Before any fixer is paid: whether a fix could be proven at all.

use crate::base::{Error, Reason, Result, clip_line, count, some_of};
use crate::fix::FixSession;
use crate::rules::compare::Fate;
use crate::rules::compare::names::{is_named, without_line_numbers};
use crate::rules::{FindingState, cause};
use crate::sandbox::SandboxCommand;
use crate::trial::{Trees, exit_of};

impl FixSession<'_> {
    /// Fails if no fix of these findings could be proven.
    pub(in crate::fix) fn check_ground(&mut self, due: &[&FindingState]) -> Result<()> {
        if !self.subject.target.is_code() {
            return Ok(());
        }
        let to_fix = Vec::from_iter(due.iter().flat_map(|state| state.finding.origin.tests()));
        self.failing = self.check_tests(&to_fix)?;
        self.check_formatter()
    }

    /// Fails if the tests cannot run. Tests that fail already judge no fix, so the person is told of them.
    /// `to_fix` are those that the fixes are for. Returns the others.
    fn check_tests(&self, to_fix: &[&String]) -> Result<Vec<String>> {
        let notify = self.cx.notify;
        let Some(all) = &self.suite else {
            notify.warn("no tests are set, so only a verifier judges a fix; `git redteam test --save` sets them up");
            return Ok(Vec::new());
        };
        let trials = self.trials()?;
        let sandbox = &trials.sandbox;
        if let Some(shortcoming) = sandbox.shortcoming() {
            notify.warn(&shortcoming);
        }
        let tree = self.tree()?;
        let Some(suite) = &trials.judges(all, self.base, tree, tree, |_| false)? else {
            return Ok(Vec::new());
        };
        sandbox.set_up(tree, notify)?;
        let working = (!trials.has_run(suite, tree)?)
            .then(|| notify.working("running the tests for a baseline"));
        let baseline = trials.run(suite, tree)?;

        // The defect may be what fails them all. Then the change has broken them.
        if !baseline.as_ref().is_ok_and(|results| results.has_a_pass()) {
            let change = trials.compare(suite, Trees::of(self.base, tree), &[Fate::New])?;
            let is_unfit = change.after().is_err_and(|why| why.is_of_the_setup());
            let is_silenced = change.has_lost_its_result()
                && !is_unfit
                && !sandbox.is_outgrown(self.base, tree)?;
            if !change.has(Fate::Broken) && !is_silenced {
                return Err(self.unprovable(&match baseline {
                    Ok(results) => match cause::commonest(&results.failures) {
                        Some((reason, _)) => {
                            format!("no test passes in the sandbox: {}", clip_line(reason, 400))
                        }
                        None => format!(
                            "no test passes in the sandbox: the command {}",
                            results.exit
                        ),
                    },
                    Err(why) => format!("the tests cannot run: {why}"),
                })?);
            }
        }
        drop(working);

        let Ok(baseline) = baseline else {
            return Ok(Vec::new());
        };
        if let Some(skipped) = cause::of_skips(&baseline) {
            notify.warn(&skipped);
        }
        let is_to_fix = |id: &String| {
            to_fix
                .iter()
                .any(|name| is_named(&without_line_numbers(id), name))
        };
        let mut others = baseline.failures;
        others.retain(|failure| !is_to_fix(&failure.id));
        if let Some((reason, _)) = cause::commonest(&others) {
            let names = some_of(others.iter().map(|failure| clip_line(&failure.id, 160)), 3);
            let failing = count(others.len(), "test");
            let cause = sandbox.cure(reason)?.unwrap_or_else(|| {
                "if they pass on your machine, `git redteam test` shows why they do not here".into()
            });
            notify.warn(&format!(
                "{failing} failed in the sandbox before any fix, and can show no regression: {names}; {cause}"
            ));
        }
        Ok(others.into_iter().map(|failure| failure.id).collect())
    }

    pub(in crate::fix) fn check_formatter(&self) -> Result<()> {
        let Some(line) = &self.in_force.policy.fix.format else {
            return Ok(());
        };
        match self
            .trials()?
            .sandbox
            .run(self.tree()?, SandboxCommand::of(line))?
        {
            Err(why) => Err(self.unprovable(&format!("fix.format cannot run: {why}"))?),
            Ok(ran) if matches!(ran.code, 126 | 127) => {
                let message = format!("no fixer was called, since fix.format {}", exit_of(&ran));
                Err(Error::usage(message)
                    .hint("have test.setup install the formatter, or put it on PATH"))
            }
            Ok(_) => Ok(()),
        }
    }

    fn unprovable(&self, why: &str) -> Result<Error> {
        let advice = self.trials()?.sandbox.advice(why)?;
        Ok(
            Error::escalated(Reason::Tests, format!("no fixer was called, since {why}"))
                .hint(advice),
        )
    }
}
