//! Closing a catalogue of failures, one class an attempt.

pub mod ledger;
pub mod listed_tests;
pub mod oracle;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use ledger::{Ledger, Row};
use listed_tests::ListedTests;
use minijinja::{Value, context};
use oracle::Oracle;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Draft, FixSession};
use crate::base::{Error, Result, clip_line, clip_middle, count, one_line, some_of};
use crate::checks::mask;
use crate::rules::AttemptStatus;
use crate::rules::compare::Failure;

/// A fixer is shown this many failures of a class, and this much of each.
const EXAMPLES: (usize, usize) = (12, 1500);

/// A class that is still open when the run ends.
#[derive(Serialize, JsonSchema)]
pub struct Residual {
    pub class: String,
    /// The ids of its failures.
    pub failures: Vec<String>,
    pub why: String,
}

/// What tells whether a failure is still there.
pub(super) trait FailureSource {
    /// The command that an oracle judges, where the failures are not tests.
    fn oracle_target(&self) -> Option<String> {
        None
    }
    /// One failure as it is now, for the fixer to read.
    fn show(&self, failure: &Failure) -> String;
    /// The classes that are open at the session's head.
    fn open(&self) -> BTreeSet<&str>;
    /// Discards the draft unless it closes `class` and harms nothing. Returns the regressions, if it got to count them.
    fn measure(
        &mut self,
        session: &FixSession<'_>,
        class: &str,
        draft: &mut Draft,
    ) -> Result<Option<usize>>;
    /// The draft that was measured last is now the head.
    fn advance(&mut self);
}

pub(super) fn dirty(why: impl std::fmt::Display) -> Error {
    Error::usage(format!("the baseline is dirty: {why}"))
}

/// The first few names, each cut to one short line.
pub(super) fn some(names: &[String]) -> String {
    some_of(names.iter().map(|name| clip_line(name, 200)), 3)
}

impl FixSession<'_> {
    /// The ledger goes into `folder`.
    pub fn fix_failures(&mut self, failures: &[Failure], folder: &Path) -> Result<()> {
        let mut failure_source: Box<dyn FailureSource> =
            if failures.iter().any(|failure| failure.case.is_some()) {
                Box::new(Oracle::baseline(self, failures)?)
            } else {
                Box::new(ListedTests::baseline(self, failures)?)
            };
        self.check_formatter()?;
        let mut open: BTreeMap<&str, Vec<&Failure>> = BTreeMap::new();
        for failure in failures {
            open.entry(&failure.class).or_default().push(failure);
        }
        let mut ledger = Ledger::at(folder.join("ledger.tsv"));
        let description = &format!("{} at {:.7}", count(failures.len(), "failure"), self.head());
        let regressions = Some(0);
        let open_classes = open.len();
        ledger.add(&Row {
            iter: 0,
            class: "-",
            regressions,
            open_classes,
            status: "baseline",
            description,
        })?;
        self.fixes.ledger = Some(ledger.path.clone());

        let budget = self.in_force.policy.fix.budget.get();
        let patience = self.in_force.policy.fix.patience.get();
        let mut stopped = format!("the budget of {} is spent", count(budget, "attempt"));
        for iter in 1..=budget {
            // Small classes first, and each gets a turn before any gets another, so a hard one starves none.
            let candidates = open
                .iter()
                .map(|(class, members)| (self.tries(class).count(), members.len(), *class));
            let Some((tries, _, class)) = candidates
                .filter(|(.., class)| self.hope_for(class, patience))
                .min()
            else {
                break;
            };
            let mut draft = self.draft(
                class,
                describe(&*failure_source, class, &open[class], tries),
            )?;
            let regressions = if draft.stands() {
                failure_source.measure(self, class, &mut draft)?
            } else {
                None
            };
            let stood = draft.stands();
            if stood {
                self.commit(vec![draft], &format!("close {class}"), |_, _| Ok(()))?;
            } else {
                self.set_aside(draft)?;
            }
            if stood && self.dry_run {
                open.remove(class);
            } else if stood {
                failure_source.advance();
                let still = failure_source.open();
                open.retain(|class, _| still.contains(class));
            }
            let status = if stood { "keep" } else { "discard" };
            let description = &self.last_word(class);
            ledger.add(&Row {
                iter,
                class,
                regressions,
                open_classes: open.len(),
                status,
                description,
            })?;
            if self.fixes.waiting.is_some() {
                stopped = "an earlier fix waits to be taken".into();
                break;
            }
        }

        for (class, members) in &open {
            let why = if self.hope_for(class, patience) {
                stopped.clone()
            } else {
                format!(
                    "given up after {}: {}",
                    count(self.tries(class).count(), "attempt"),
                    self.last_word(class)
                )
            };
            let iter = self.fixes.attempts.len();
            let open_classes = open.len();
            ledger.add(&Row {
                iter,
                class,
                regressions: None,
                open_classes,
                status: "residual",
                description: &why,
            })?;
            let failures = members.iter().map(|failure| failure.id.clone()).collect();
            self.fixes.residuals.push(Residual {
                class: (*class).into(),
                failures,
                why,
            });
        }
        Ok(())
    }

    /// A fixer that has asked for a person is not asked again.
    fn hope_for(&self, class: &str, patience: usize) -> bool {
        self.tries(class).count() < patience
            && self
                .tries(class)
                .all(|attempt| attempt.status == AttemptStatus::Discarded)
    }

    fn last_word(&self, class: &str) -> String {
        self.tries(class)
            .last()
            .map_or_else(String::new, |attempt| match attempt.status {
                AttemptStatus::Kept => attempt.summary.clone(),
                AttemptStatus::Discarded => attempt.reason.clone(),
                status => format!("{status}: {}", attempt.summary),
            })
    }
}

fn describe(source: &dyn FailureSource, class: &str, members: &[&Failure], tries: usize) -> Value {
    let (most, longest) = EXAMPLES;
    let mut text = format!("class: {}\n", one_line(class));
    text.extend(
        members
            .iter()
            .take(most)
            .map(|failure| format!("\n{}\n", clip_middle(&source.show(failure), longest))),
    );
    if members.len() > most {
        text += &format!("\nand {} more\n", members.len() - most);
    }
    let size = count(members.len(), "failure");
    context! { size, oracle_target => source.oracle_target(), tries, failures => &*mask(&text) }
}
