//! Running the tests on a tree that a review was carried to. No model is asked.

use super::findings::tests::{NO_SUITE, TestJob};
use super::pass::store_check_findings;
use super::{ReviewContext, Subject};
use crate::base::Result;
use crate::gate::Judgement;
use crate::rules::{Fact, Tested};

pub fn run(cx: &ReviewContext<'_>, subject: &Subject, before: &Judgement) -> Result<()> {
    subject.gate.history.check_key()?;
    // What is built on this commit is then carried with it, and so is what the tests find.
    subject.gate.record_carries(before)?;
    let tree = subject.tree()?;
    let mut reports = Vec::new();
    let account = match TestJob::of(cx, subject, before, tree, None)? {
        None => NO_SUITE.to_owned(),
        Some(job) => {
            let job = job.without_a_control();
            let working = cx.notify.working("running the tests");
            let compared = job.run()?;
            drop(working);
            let findings = job.review(cx.notify, subject, before, &compared)?;
            reports.extend(store_check_findings(subject, findings)?.map(|own| own.event));
            job.account(subject, &compared)
        }
    };
    let standing = before
        .verdict
        .blocking()
        .filter(|state| state.finding.origin.is_broken_tests());
    let tested = Tested {
        tree,
        story: subject.identity.story.clone(),
        account,
        reports: reports.clone(),
        standing: standing.map(|state| state.finding.id).collect(),
    };
    subject.record(Fact::Tested(tested), reports).map(drop)
}
