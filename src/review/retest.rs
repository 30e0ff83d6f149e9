//! Running the tests on a tree that a review was carried to. No model is asked.

use super::findings::tests::{TestJob, TestRun, has_reviewed};
use super::pass::store_check_findings;
use super::{ReviewContext, Subject, Verifier};
use crate::base::{Error, Reason, Result};
use crate::gate::Judgement;
use crate::rules::tested::Account;
use crate::rules::{Fact, Tested, Verdict};

/// A run that gave no result is tried again, since that costs no model.
pub fn is_due(judgement: &Judgement) -> bool {
    let verdict = &judgement.verdict;
    let gave_no_result = verdict
        .tests
        .account()
        .is_some_and(|own| !own.has_a_result());
    let is_asked_for = judgement.in_force.policy.review.tests && !verdict.range.commits.is_empty();
    verdict.awaits_tests() || (gave_no_result && is_asked_for)
}

pub fn run(cx: &ReviewContext<'_>, subject: &Subject, before: &Judgement) -> Result<()> {
    let verdict = &before.verdict;
    let is_a_retry = !verdict.awaits_tests();
    subject.gate.history.check_key()?;
    // What is built on this commit is then carried with it, and so is what the tests find.
    subject.gate.record_carries(before)?;
    let tree = subject.tree()?;
    let mut reports = Vec::new();
    let run = match TestJob::of(cx, subject, before, tree, None)? {
        None => TestRun::of_no_suite(),
        Some(job) => {
            let job = job.without_a_control();
            let working = cx.notify.working("running the tests");
            let compared = job.run()?;
            drop(working);
            let run = job.account(subject, &compared);
            job.require_a_fit_setup(&compared)?;
            if !has_reviewed(&compared) && !is_a_retry && ran_for_the_review(verdict) {
                let message = format!(
                    "the tests ran for its review, and give no result now ({})",
                    run.account
                );
                return Err(Error::escalated(Reason::Tests, message));
            }
            let findings = job.review(cx.notify, subject, before, &compared)?;
            if is_a_retry && (compared.after().is_err() || !has_reviewed(&compared)) {
                return Ok(());
            }
            reports.extend(store_check_findings(subject, findings)?.map(|own| own.event));
            run
        }
    };
    let tested = Tested {
        tree,
        story: subject.identity.story.clone(),
        account: run.account,
        excused_by: run.excused_by,
        owner: None,
        reports: reports.clone(),
        standing: verdict
            .broken_tests()
            .map(|state| state.finding.id)
            .collect(),
    };
    subject.record(Fact::Tested(tested), reports)?;
    if is_a_retry {
        Verifier { cx, subject }.run_tests_again(before)?;
    }
    Ok(())
}

/// Where they did not, a carried review is no worse off than it was.
fn ran_for_the_review(verdict: &Verdict) -> bool {
    let mut accounts = verdict.records().filter_map(|record| Account::of(record));
    accounts.any(|account| account.has_a_result())
}
