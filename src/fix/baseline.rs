//! Before any fixer is paid: whether a fix could be proven at all.

use itertools::Itertools;

use super::FixSession;
use crate::base::{Error, Reason, Result, clip_line, count, some_of};
use crate::rules::History;
use crate::sandbox::SandboxCommand;
use crate::trial::{Results, ending};

impl FixSession<'_> {
    /// Fails if the tests cannot run. Tests that fail already judge no fix, so the person is told of them.
    /// `to_fix` are those that the fixes are for.
    pub(super) fn check_tests(&self, to_fix: &[&String]) -> Result<()> {
        let notify = self.cx.notify;
        let Some(suite) = &self.suite else {
            notify.warn("no tests are set, so only a verifier judges a fix; `git redteam test --save` sets them up");
            return Ok(());
        };
        let sandbox = self.sandbox()?;
        if let Some(shortcoming) = sandbox.mechanism().ok().and_then(|mechanism| mechanism.shortcoming()) {
            notify.warn(shortcoming);
        }
        sandbox.set_up(self.tree()?, notify)?;
        let working = notify.working("running the tests for a baseline");
        let baseline = match suite.run(sandbox, self.tree()?)? {
            Ok(baseline) => baseline,
            Err(why) => return Err(self.unprovable(&format!("the tests cannot run: {why}"))?),
        };
        let unseen = sandbox.unseen_dependencies()?;

        // The defect may be what fails them all. Then they do better where the change starts.
        if baseline.code != 0 && baseline.passed() == 0 {
            let published = sandbox.commits.published.filter(|&commit| commit != self.head());
            let before =
                published.map(|commit| suite.run(sandbox, self.subject.gate.history.tree(commit)?)).transpose()?;
            let fails_alike = before.is_some_and(|before| before.is_ok_and(|before| is_alike(&before, &baseline)));
            if fails_alike || unseen.is_some() {
                return Err(
                    self.unprovable(&format!("no test passes in the sandbox: the command {}", baseline.ending))?
                );
            }
        }
        drop(working);

        let others = baseline.failures().iter().filter(|failure| !to_fix.contains(&&failure.id)).collect_vec();
        if !others.is_empty() {
            let names = some_of(others.iter().map(|failure| clip_line(&failure.id, 160)), 3);
            let failing = count(others.len(), "test");
            let cause = unseen.unwrap_or_else(|| {
                "if they pass on your machine, `git redteam test` shows why they do not here".into()
            });
            notify.warn(&format!(
                "{failing} failed in the sandbox before any fix, and can show no regression: {names}; {cause}"
            ));
        }
        Ok(())
    }

    pub(super) fn check_formatter(&self) -> Result<()> {
        let Some(line) = &self.in_force.policy.fix.format else { return Ok(()) };
        match self.sandbox()?.run(self.tree()?, SandboxCommand::of(line))? {
            Err(why) => Err(self.unprovable(&format!("fix.format cannot run: {why}"))?),
            Ok(ran) if matches!(ran.code, 126 | 127) => {
                let message = format!("no fixer was called, since fix.format {}", ending(&ran));
                Err(Error::usage(message).hint("have test.setup install the formatter, or put it on PATH"))
            }
            Ok(_) => Ok(()),
        }
    }

    fn unprovable(&self, why: &str) -> Result<Error> {
        Ok(Error::escalated(Reason::Tests, format!("no fixer was called, since {why}")).hint(self.sandbox()?.advice()?))
    }
}

fn is_alike(one: &Results, other: &Results) -> bool {
    let ids = |results: &Results| results.failures().iter().map(|failure| failure.id.clone()).sorted().collect_vec();
    one.code == other.code && one.passed() == other.passed() && ids(one) == ids(other)
}
