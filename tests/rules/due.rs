//! What a finding needs next, from what has been said and run for it.

use std::collections::HashSet;

use proptest::collection::vec;
use proptest::prelude::{Strategy, any, prop_oneof};
use proptest::sample::select;
use serde_json::json;

use super::memory::{Memory, major};
use super::seeded::for_all;
use crate::base::{CommitId, Digest, EventId};
use crate::rules::Decision::{Confirmed, Fixed, Partial, Refuted, Unavailable};
use crate::rules::Judge::{Arbiter, Check, Panel, Verifier};
use crate::rules::Purpose::{Proof, Recheck, Tests};
use crate::rules::compare::Fate::{
    self, AlreadyFailing, Broken, Flaky, Hollow, Mended, NoResult, Skipped, Unchanged,
};
use crate::rules::findings::due::{Circumstances, due, shared_commands};
use crate::rules::{
    Calls, CommandRun, Decision, Due, Fact, Finding, FindingState, Job, Judge, Origin, Purpose,
    Question, ReproRun, RunOn, Severity, Status,
};
use Step::*;

/// Something that happens to a finding, after it was raised on the first commit of a story.
#[derive(Clone, Copy, Debug)]
enum Step {
    /// A commit that changes the flawed file.
    Edit,
    /// One that does not.
    EditElsewhere,
    NewSetup,
    /// Another reviewer reports it on the last commit.
    Raised,
    Said(Judge, Decision),
    /// A verifier's command, which is yet to be run.
    Offered(&'static str),
    /// A command, its fate, and how it ended on this tree and on the other.
    Ran(Purpose, &'static str, Fate, End, End),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum End {
    NotRun,
    Passes,
    Fails,
    FailsSilently,
    FailsOtherwise,
    ExitsOtherwise,
}
use End::*;

const CONFIRMED: Step = Said(Verifier, Confirmed);
const PROVEN: Step = Ran(Proof, "p", Broken, Fails, Passes);
const CONTROL_HOLDS: Step = Ran(Recheck, "p", Mended, Passes, Fails);
const STILL_FAILS: Step = Ran(Recheck, "p", Broken, Fails, NotRun);

#[derive(Clone, Copy, Debug)]
struct Now {
    calls: Calls,
    is_a_fix: bool,
    is_shared: bool,
}

const REVIEW: Now = Now {
    calls: Calls::Verify,
    is_a_fix: false,
    is_shared: false,
};

struct Story {
    memory: Memory,
    finding: Finding,
    head: CommitId,
    events: Vec<EventId>,
    setups: u8,
    file_is_edited: bool,
}

impl Story {
    fn of(finding: Finding, steps: &[Step]) -> Self {
        let (mut memory, root) = Memory::new();
        let head = memory.reviewed(root, "a=bad");
        let events = vec![memory.raise(head, finding.clone())];
        let mut story = Self {
            memory,
            finding,
            head,
            events,
            setups: 0,
            file_is_edited: false,
        };
        for &step in steps {
            story.take(step);
        }
        story
    }

    fn setup(&self) -> Option<Digest> {
        Some(Digest::of(&[&[self.setups]]))
    }

    fn take(&mut self, step: Step) {
        let tree = self.memory.tree(self.head);
        let id = self.finding.id;
        let fact = match step {
            Edit | EditElsewhere => {
                let name = if matches!(step, Edit) { "a" } else { "b" };
                self.file_is_edited |= matches!(step, Edit);
                self.head = self.memory.add(&[self.head], &format!("{name}=good{tree}"));
                return;
            }
            NewSetup => return self.setups += 1,
            Raised => {
                json!({"kind": "report", "tree": tree, "story": "s", "agent": "y", "findings": [self.finding]})
            }
            Said(by, result) => {
                json!({"kind": "ruling", "finding": id, "result": result, "by": by, "tree": tree, "reason": "", "edits": []})
            }
            Offered(command) => json!(Fact::Run(CommandRun::offered(id, tree, command.into()))),
            Ran(purpose, command, fate, here, there) => {
                let other = if purpose == Recheck {
                    RunOn::Control
                } else {
                    RunOn::Base
                };
                let runs = [here.on(RunOn::Change), there.on(other)]
                    .into_iter()
                    .flatten()
                    .collect();
                let offered = CommandRun::offered(id, tree, command.into());
                json!(Fact::Run(CommandRun {
                    purpose,
                    setup: self.setup(),
                    fate,
                    runs,
                    ..offered
                }))
            }
        };
        let event = self.memory.record(self.head, fact, &self.events);
        self.events.push(event);
    }

    fn state(&self) -> FindingState {
        self.memory.verdict(self.head).findings.remove(0)
    }

    fn due_for(
        &self,
        state: &FindingState,
        Now {
            calls,
            is_a_fix,
            is_shared,
        }: Now,
    ) -> Due {
        let shared = HashSet::from_iter(is_shared.then(|| "p".to_owned()));
        let file_is_edited = self.file_is_edited;
        due(
            state,
            &Circumstances {
                calls,
                setup: self.setup(),
                is_a_fix,
                file_is_edited,
                shared: &shared,
            },
        )
    }

    fn due(&self, now: Now) -> String {
        words(&self.due_for(&self.state(), now))
    }
}

impl End {
    fn on(self, on: RunOn) -> Option<ReproRun> {
        let (exit, output) = match self {
            NotRun => return None,
            Passes => (0, ""),
            Fails => (1, "wrong sum"),
            FailsSilently => (1, ""),
            FailsOtherwise => (1, "no such module"),
            ExitsOtherwise => (2, "wrong sum"),
        };
        Some(ReproRun {
            command: String::new(),
            on,
            commit: None,
            exit: Some(exit),
            output: output.into(),
        })
    }
}

fn words(due: &Due) -> String {
    match due {
        Due::Nothing => "nothing".into(),
        Due::Run(Job::Command(purpose, command)) => format!("run {purpose:?} {command}"),
        Due::Run(job) => format!("run {job:?}"),
        Due::Ask(question) => format!("ask {question}"),
        Due::Rule(conclusion) => format!("{:?} by {:?}", conclusion.result, conclusion.by),
    }
}

fn of(origin: Origin) -> Finding {
    Finding { origin, ..major() }
}

fn critical() -> Finding {
    Finding {
        severity: Severity::Critical,
        ..major()
    }
}

fn with_a_repro() -> Finding {
    Finding {
        repro: Some("r".into()),
        ..major()
    }
}

/// Each row's steps come after `start`.
#[track_caller]
fn holds(finding: &Finding, now: Now, start: &[Step], rows: &[(&[Step], &str)]) {
    for (steps, expected) in rows {
        assert_eq!(
            Story::of(finding.clone(), &[start, steps].concat()).due(now),
            *expected,
            "{steps:?}"
        );
    }
}

#[test]
fn a_new_finding_is_verified_once_and_the_verifiers_command_is_run() {
    holds(
        &major(),
        REVIEW,
        &[],
        &[
            (&[], "ask verify"),
            (&[Raised], "Confirmed by Panel"),
            (&[Raised, Said(Panel, Confirmed)], "nothing"),
            (&[Said(Verifier, Unavailable), Raised], "nothing"),
            (&[CONFIRMED], "nothing"),
            (&[Said(Verifier, Partial)], "nothing"),
            (&[Said(Verifier, Unavailable)], "nothing"),
            (&[Said(Verifier, Refuted)], "nothing"),
            (&[CONFIRMED, Offered("p")], "run Proof p"),
            (&[CONFIRMED, Offered("p"), PROVEN], "nothing"),
        ],
    );
}

#[test]
fn a_reviewers_repro_is_run_for_the_verifier_and_decides_nothing() {
    const FAILED: Step = Ran(Purpose::Repro, "r", Broken, Fails, Passes);
    holds(
        &with_a_repro(),
        REVIEW,
        &[],
        &[
            (&[], "run Repro r"),
            (&[FAILED], "ask verify"),
            (&[FAILED, NewSetup], "run Repro r"),
            (&[FAILED, CONFIRMED, Edit], "run Repro r"),
            (
                &[
                    FAILED,
                    CONFIRMED,
                    Edit,
                    Ran(Purpose::Repro, "r", Unchanged, Passes, NotRun),
                ],
                "ask recheck",
            ),
            (
                &[
                    FAILED,
                    CONFIRMED,
                    PROVEN,
                    Edit,
                    Ran(Recheck, "p", Unchanged, Passes, Passes),
                ],
                "ask recheck",
            ),
        ],
    );
    let state = Story::of(with_a_repro(), &[FAILED]).state();
    assert!(!state.is_confirmed() && !state.is_shown());
}

#[test]
fn models_are_asked_only_as_far_as_the_command_allows() {
    for (finding, steps, least, expected) in [
        (major(), &[Edit][..], Calls::Recheck, "ask recheck"),
        (
            critical(),
            &[Said(Verifier, Refuted)],
            Calls::Recheck,
            "ask arbitrate",
        ),
        (major(), &[], Calls::Verify, "ask verify"),
        (
            major(),
            &[Said(Verifier, Unavailable)],
            Calls::Arbitrate,
            "ask arbitrate",
        ),
        (
            critical(),
            &[Said(Verifier, Unavailable)],
            Calls::Arbitrate,
            "ask arbitrate",
        ),
    ] {
        let story = Story::of(finding, steps);
        for calls in [Calls::None, Calls::Recheck, Calls::Verify, Calls::Arbitrate] {
            let expected = if calls < least { "nothing" } else { expected };
            assert_eq!(
                story.due(Now { calls, ..REVIEW }),
                expected,
                "{steps:?} {calls:?}"
            );
        }
    }
}

#[test]
fn a_finding_beside_a_dismissed_one_goes_to_a_verifier_in_every_profile() {
    let story = Story::of(major(), &[Raised]);
    let dismissal = Story::of(major(), &[Said(Judge::Owner, Decision::Dismissed)])
        .state()
        .closed_by
        .unwrap();
    let state = FindingState {
        dismissals: vec![dismissal],
        ..story.state()
    };
    assert_eq!(
        story.due_for(
            &state,
            Now {
                calls: Calls::Recheck,
                ..REVIEW
            }
        ),
        Due::Ask(Question::Verify)
    );
}

#[test]
fn the_arbiter_is_asked_once_about_a_refuted_critical_or_what_nobody_confirmed() {
    holds(
        &critical(),
        Now {
            calls: Calls::Arbitrate,
            ..REVIEW
        },
        &[],
        &[
            (
                &[Said(Verifier, Refuted), Said(Arbiter, Unavailable)],
                "nothing",
            ),
            (
                &[Said(Verifier, Refuted), Said(Arbiter, Confirmed)],
                "nothing",
            ),
            (
                &[Said(Verifier, Refuted), Said(Arbiter, Refuted)],
                "nothing",
            ),
            (
                &[CONFIRMED, EditElsewhere, Said(Verifier, Unavailable)],
                "nothing",
            ),
            (
                &[CONFIRMED, EditElsewhere, Said(Verifier, Refuted)],
                "ask arbitrate",
            ),
        ],
    );
}

#[test]
fn a_proof_closes_its_finding_only_with_the_control() {
    holds(
        &major(),
        REVIEW,
        &[CONFIRMED, PROVEN, Edit],
        &[
            (&[], "run Recheck p"),
            (&[CONTROL_HOLDS], "Fixed by Repro"),
            (&[CONTROL_HOLDS, NewSetup], "run Recheck p"),
            (&[CONTROL_HOLDS, EditElsewhere], "run Recheck p"),
            // The flagged code is as it was; or the proof passes with it, as after an edit of the test.
            (
                &[Ran(Recheck, "p", Unchanged, Passes, NotRun)],
                "ask recheck",
            ),
            (
                &[Ran(Recheck, "p", Unchanged, Passes, Passes)],
                "ask recheck",
            ),
            // The control fails for a reason of its own.
            (
                &[Ran(Recheck, "p", Mended, Passes, FailsOtherwise)],
                "ask recheck",
            ),
            (
                &[Ran(Recheck, "p", Mended, Passes, ExitsOtherwise)],
                "ask recheck",
            ),
            (&[Ran(Recheck, "p", Flaky, Passes, Fails)], "ask recheck"),
            (
                &[Ran(Recheck, "p", NoResult, NotRun, NotRun)],
                "ask recheck",
            ),
            (
                &[
                    Ran(Recheck, "p", Unchanged, Passes, Passes),
                    Said(Verifier, Unavailable),
                ],
                "nothing",
            ),
            (&[Said(Verifier, Partial), CONTROL_HOLDS], "nothing"),
        ],
    );
    holds(
        &major(),
        REVIEW,
        &[CONFIRMED, PROVEN],
        &[(&[CONTROL_HOLDS], "nothing")],
    );
    holds(&major(), REVIEW, &[PROVEN], &[(&[], "ask verify")]);
}

#[test]
fn a_proof_that_two_findings_share_decides_neither() {
    holds(
        &major(),
        Now {
            is_shared: true,
            ..REVIEW
        },
        &[CONFIRMED, PROVEN, Edit],
        &[
            (&[CONTROL_HOLDS], "ask recheck"),
            (&[STILL_FAILS], "ask recheck"),
        ],
    );
    let state = |steps: &[Step]| Story::of(major(), steps).state();
    let twice = state(&[
        Offered("p"),
        PROVEN,
        Ran(Purpose::Repro, "q", Broken, Fails, Passes),
    ]);
    assert_eq!(
        shared_commands(&[twice.clone(), state(&[Offered("q")])]),
        HashSet::new()
    );
    assert_eq!(
        shared_commands(&[twice, state(&[Offered("p")])]),
        ["p".to_owned()].into()
    );
}

#[test]
fn only_a_command_that_the_change_was_seen_to_break_is_a_proof() {
    for fate in [Unchanged, AlreadyFailing, Flaky, NoResult] {
        let steps = [CONFIRMED, Ran(Proof, "p", fate, Fails, Fails)];
        assert!(!Story::of(major(), &steps).state().is_shown());
        holds(
            &major(),
            REVIEW,
            &steps,
            &[(&[Edit, CONTROL_HOLDS], "ask recheck")],
        );
    }
    for (later, is_shown) in [
        (NoResult, true),
        (Broken, true),
        (AlreadyFailing, false),
        (Flaky, false),
    ] {
        let steps = [
            CONFIRMED,
            PROVEN,
            NewSetup,
            Ran(Proof, "p", later, Fails, Fails),
        ];
        assert_eq!(
            Story::of(major(), &steps).state().proofs().count(),
            usize::from(is_shown),
            "{later:?}"
        );
    }
    assert!(
        Story::of(of(Origin::BrokenTests(Vec::new())), &[])
            .state()
            .is_shown()
    );
}

#[test]
fn a_proof_that_still_fails_keeps_its_finding_open_with_no_call() {
    holds(
        &major(),
        REVIEW,
        &[CONFIRMED, PROVEN, Edit],
        &[
            (&[STILL_FAILS], "Confirmed by Repro"),
            (&[STILL_FAILS, Said(Judge::Repro, Confirmed)], "nothing"),
            (
                &[
                    STILL_FAILS,
                    Said(Judge::Repro, Confirmed),
                    Edit,
                    CONTROL_HOLDS,
                ],
                "Fixed by Repro",
            ),
            (
                &[Ran(Recheck, "p", Broken, FailsOtherwise, NotRun)],
                "ask recheck",
            ),
            (&[Ran(Recheck, "p", NoResult, Fails, NotRun)], "ask recheck"),
        ],
    );
    // It has never been seen to pass.
    holds(
        &major(),
        REVIEW,
        &[CONFIRMED, Ran(Proof, "p", Broken, Fails, FailsOtherwise)],
        &[
            (&[EditElsewhere, STILL_FAILS], "Confirmed by Repro"),
            (&[Edit, STILL_FAILS], "ask recheck"),
        ],
    );
}

#[test]
fn a_silent_failure_outweighs_a_fixers_edit_of_the_flawed_file_and_not_the_authors() {
    const AGAIN: Step = Ran(Recheck, "p", Broken, FailsSilently, NotRun);
    for (is_a_fix, once_edited) in [(false, "ask recheck"), (true, "Confirmed by Repro")] {
        holds(
            &major(),
            Now { is_a_fix, ..REVIEW },
            &[CONFIRMED, Ran(Proof, "p", Broken, FailsSilently, Passes)],
            &[
                (&[EditElsewhere, AGAIN], "Confirmed by Repro"),
                (&[Edit, AGAIN], once_edited),
            ],
        );
    }
}

#[test]
fn every_proof_must_hold_and_one_must_know_all_that_was_found() {
    const SECOND: Step = Ran(Proof, "q", Broken, Fails, Passes);
    const SECOND_HOLDS: Step = Ran(Recheck, "q", Mended, Passes, Fails);
    holds(
        &major(),
        REVIEW,
        &[CONFIRMED, PROVEN],
        &[
            (&[Raised, Edit, CONTROL_HOLDS], "ask recheck"),
            (
                &[Raised, NewSetup, PROVEN, Edit, CONTROL_HOLDS],
                "ask recheck",
            ),
            (
                &[Edit, Said(Verifier, Partial), Edit, CONTROL_HOLDS],
                "ask recheck",
            ),
            (
                &[Edit, Said(Verifier, Unavailable), Edit, CONTROL_HOLDS],
                "Fixed by Repro",
            ),
            (
                &[Edit, CONFIRMED, SECOND, Edit, CONTROL_HOLDS],
                "run Recheck q",
            ),
            (
                &[Edit, CONFIRMED, SECOND, Edit, CONTROL_HOLDS, SECOND_HOLDS],
                "Fixed by Repro",
            ),
            (
                &[
                    Edit,
                    CONFIRMED,
                    SECOND,
                    Edit,
                    Ran(Recheck, "p", Unchanged, Passes, Passes),
                    SECOND_HOLDS,
                ],
                "ask recheck",
            ),
        ],
    );
}

#[test]
fn what_was_run_under_another_setup_is_run_again() {
    const PASSES_NOW: Step = Ran(Proof, "p", Unchanged, Passes, NotRun);
    holds(
        &major(),
        REVIEW,
        &[CONFIRMED],
        &[
            (&[PROVEN, NewSetup], "run Proof p"),
            (&[PROVEN, NewSetup, PROVEN], "nothing"),
            // The failure was the setup's, so the confirmation is void.
            (&[PROVEN, NewSetup, PASSES_NOW], "ask verify"),
            (
                &[
                    Ran(Proof, "p", AlreadyFailing, Fails, Fails),
                    NewSetup,
                    PASSES_NOW,
                ],
                "ask verify",
            ),
            (&[PROVEN, NewSetup, PASSES_NOW, CONFIRMED], "nothing"),
            (
                &[
                    PROVEN, NewSetup, PASSES_NOW, CONFIRMED, NewSetup, PASSES_NOW,
                ],
                "nothing",
            ),
            (
                &[PROVEN, NewSetup, Ran(Proof, "p", Flaky, Passes, Passes)],
                "nothing",
            ),
            (&[PASSES_NOW, NewSetup, PASSES_NOW], "nothing"),
            (
                &[
                    Ran(Proof, "p", NoResult, NotRun, NotRun),
                    NewSetup,
                    PASSES_NOW,
                ],
                "nothing",
            ),
            (
                &[
                    PROVEN,
                    NewSetup,
                    PROVEN,
                    Ran(Proof, "q", Unchanged, Passes, NotRun),
                ],
                "nothing",
            ),
            (
                &[
                    Ran(Recheck, "p", Broken, Fails, NotRun),
                    Ran(Recheck, "p", Unchanged, Passes, NotRun),
                ],
                "nothing",
            ),
        ],
    );
    let is_confirmed = |steps: &[Step]| Story::of(major(), steps).state().is_confirmed();
    assert!(!is_confirmed(&[CONFIRMED, PROVEN, NewSetup, PASSES_NOW]));
    assert!(is_confirmed(&[
        CONFIRMED, Edit, CONFIRMED, PROVEN, NewSetup, PASSES_NOW
    ]));
    let steps = [Said(Verifier, Unavailable), PROVEN, NewSetup, PASSES_NOW];
    assert_eq!(Story::of(major(), &steps).due(REVIEW), "nothing");
}

#[test]
fn the_proof_of_a_fixed_finding_is_run_on_each_later_tree() {
    const PASSES: Step = Ran(Recheck, "p", Unchanged, Passes, NotRun);
    let fixed = [
        CONFIRMED,
        PROVEN,
        Edit,
        CONTROL_HOLDS,
        Said(Judge::Repro, Fixed),
    ];
    holds(
        &major(),
        REVIEW,
        &fixed,
        &[
            (&[], "nothing"),
            (&[EditElsewhere], "run Recheck p"),
            (&[EditElsewhere, PASSES], "nothing"),
            (
                &[EditElsewhere, Ran(Recheck, "p", NoResult, NotRun, NotRun)],
                "nothing",
            ),
            (&[EditElsewhere, STILL_FAILS], "ask recheck"),
            (
                &[EditElsewhere, STILL_FAILS, Said(Verifier, Unavailable)],
                "nothing",
            ),
            (
                &[
                    EditElsewhere,
                    STILL_FAILS,
                    Said(Verifier, Unavailable),
                    EditElsewhere,
                ],
                "run Recheck p",
            ),
            // A verifier found the defect gone, so the proof no longer fits the code.
            (
                &[
                    EditElsewhere,
                    STILL_FAILS,
                    Said(Verifier, Fixed),
                    EditElsewhere,
                ],
                "nothing",
            ),
            (
                &[EditElsewhere, PASSES, Said(Verifier, Fixed), EditElsewhere],
                "run Recheck p",
            ),
            (
                &[
                    EditElsewhere,
                    Ran(Recheck, "q", Broken, Fails, NotRun),
                    Said(Verifier, Fixed),
                    EditElsewhere,
                ],
                "run Recheck p",
            ),
        ],
    );
    holds(
        &major(),
        Now {
            calls: Calls::None,
            ..REVIEW
        },
        &fixed,
        &[(&[EditElsewhere], "nothing")],
    );
}

#[test]
fn a_check_is_run_once_on_each_changed_tree() {
    for origin in [
        Origin::Check("conflict-marker".into()),
        Origin::Analyser("ruff:F821".into()),
    ] {
        holds(
            &of(origin),
            REVIEW,
            &[],
            &[
                (&[], "nothing"),
                (&[Edit], "run Check"),
                (&[Edit, Said(Check, Confirmed)], "nothing"),
                (&[Edit, Said(Check, Confirmed), Edit], "run Check"),
                (&[Edit, Said(Check, Fixed), EditElsewhere], "nothing"),
            ],
        );
    }
}

#[test]
fn the_tests_decide_a_finding_about_them() {
    const fn tests(fate: Fate) -> Step {
        Ran(Tests, "", fate, NotRun, NotRun)
    }
    let finding = of(Origin::BrokenTests(vec!["t".into()]));
    holds(
        &finding,
        REVIEW,
        &[],
        &[
            (&[], "run Tests"),
            (&[tests(Broken)], "nothing"),
            (&[tests(NoResult)], "nothing"),
            (&[tests(Broken), NewSetup], "run Tests"),
            (
                &[tests(Broken), NewSetup, tests(Unchanged)],
                "Refuted by Check",
            ),
            (&[tests(Unchanged), Said(Check, Refuted)], "nothing"),
            (
                &[tests(Unchanged), Said(Check, Refuted), NewSetup],
                "run Tests",
            ),
            (
                &[
                    tests(Unchanged),
                    Said(Check, Refuted),
                    NewSetup,
                    tests(Broken),
                ],
                "Confirmed by Check",
            ),
            (
                &[tests(Unchanged), Said(Check, Refuted), EditElsewhere],
                "nothing",
            ),
            (&[tests(Broken), Edit], "run Tests"),
            (&[Edit, tests(Broken)], "Confirmed by Check"),
            (&[Edit, tests(Skipped)], "Confirmed by Check"),
            (&[Edit, tests(Hollow)], "Confirmed by Check"),
            (&[Edit, tests(Broken), Said(Check, Confirmed)], "nothing"),
            (&[Edit, tests(NoResult)], "Unavailable by Check"),
            (
                &[Edit, tests(NoResult), Said(Check, Unavailable)],
                "nothing",
            ),
            (&[Edit, tests(Unchanged)], "Fixed by Check"),
        ],
    );
    // A fixer may have bent them.
    holds(
        &finding,
        Now {
            is_a_fix: true,
            ..REVIEW
        },
        &[Edit],
        &[
            (&[tests(Mended)], "Fixed by Check"),
            (&[tests(Unchanged)], "ask recheck"),
            (&[tests(Unchanged), CONFIRMED], "nothing"),
        ],
    );
    holds(
        &finding,
        Now {
            is_a_fix: true,
            calls: Calls::None,
            ..REVIEW
        },
        &[Edit],
        &[(&[tests(Unchanged)], "nothing")],
    );
}

#[test]
fn a_finding_is_confirmed_by_anyone_but_its_reviewer() {
    for (finding, steps, expected) in [
        (major(), &[][..], false),
        (major(), &[Said(Verifier, Unavailable)], false),
        (major(), &[CONFIRMED], true),
        (major(), &[Raised], true),
        (of(Origin::Check("conflict-marker".into())), &[], true),
    ] {
        assert_eq!(
            Story::of(finding, steps).state().is_confirmed(),
            expected,
            "{steps:?}"
        );
    }
}

#[test]
fn a_recheck_is_due_for_an_open_blocking_finding_on_a_tree_that_nobody_has_looked_at() {
    for (finding, steps, expected) in [
        (major(), &[Edit][..], true),
        (major(), &[], false),
        (major(), &[Edit, Said(Verifier, Unavailable)], false),
        (
            major(),
            &[Edit, Said(Verifier, Fixed), EditElsewhere],
            false,
        ),
        (
            major(),
            &[Edit, Said(Verifier, Fixed), Raised, EditElsewhere],
            true,
        ),
    ] {
        assert_eq!(
            Story::of(finding, steps).state().recheck_due(),
            expected,
            "{steps:?}"
        );
    }
    let story = Story::of(major(), &[CONFIRMED]);
    let draft = story
        .state()
        .on_draft(Story::of(major(), &[Edit]).state().tree);
    assert_eq!(story.due_for(&draft, REVIEW), Due::Ask(Question::Recheck));
}

#[test]
fn a_fixed_that_has_not_seen_every_report_is_no_answer() {
    let mut story = Story::of(major(), &[Edit, Said(Verifier, Fixed)]);
    let flawed = story.state().commit;
    story.memory.raise(flawed, major());
    assert_eq!(
        (story.state().status, story.due(REVIEW).as_str()),
        (Status::Open, "ask recheck")
    );
}

#[test]
fn the_runs_that_are_shown_are_the_proofs_and_the_nearest() {
    const REPRO: Step = Ran(Purpose::Repro, "r", Broken, FailsOtherwise, NotRun);
    const PASSES: Step = Ran(Recheck, "p", Unchanged, Passes, NotRun);
    for (steps, expected) in [
        (&[][..], &[][..]),
        (&[REPRO, Offered("p")], &[1]),
        (&[PROVEN, REPRO], &[1, 0]),
        (&[PROVEN, Edit, CONTROL_HOLDS], &[0, 1]),
        (&[PROVEN, Edit, STILL_FAILS, Edit], &[1, 0]),
        (
            &[
                PROVEN,
                Edit,
                CONTROL_HOLDS,
                Said(Judge::Repro, Fixed),
                EditElsewhere,
                PASSES,
                EditElsewhere,
            ],
            &[0, 1],
        ),
    ] {
        let state = Story::of(major(), steps).state();
        assert_eq!(
            Vec::from_iter(state.repro_runs().iter().filter_map(|run| run.exit)),
            expected,
            "{steps:?}"
        );
    }
}

/// What a run or a model comes back with, or what the author does, each time that one of them has its turn.
type Chance = (Step, (Fate, End, End), Decision, Option<&'static str>);

fn any_chances() -> impl Strategy<Value = Vec<Chance>> {
    let run = prop_oneof![
        select(vec![(Broken, Fails, Passes), (Mended, Passes, Fails)]),
        select(vec![
            (Broken, Fails, FailsOtherwise),
            (Broken, FailsOtherwise, Passes),
            (Mended, Passes, FailsOtherwise),
            (Unchanged, Passes, Passes),
            (AlreadyFailing, Fails, Fails),
            (Flaky, Passes, Fails),
            (NoResult, NotRun, NotRun),
        ]),
    ];
    let step = select(vec![Edit, Edit, Edit, EditElsewhere, NewSetup, Raised]);
    let answer = select(vec![
        Confirmed,
        Confirmed,
        Confirmed,
        Partial,
        Refuted,
        Unavailable,
    ]);
    vec(
        (
            step,
            run,
            answer,
            select(vec![Some("p"), Some("p"), Some("q"), None]),
        ),
        20,
    )
}

fn any_story() -> impl Strategy<Value = (Finding, Now, Vec<Chance>)> {
    let finding = select(vec![
        major(),
        critical(),
        with_a_repro(),
        of(Origin::BrokenTests(vec!["t".into()])),
    ]);
    let calls = select(vec![
        Calls::None,
        Calls::Recheck,
        Calls::Verify,
        Calls::Verify,
        Calls::Arbitrate,
    ]);
    let now = (calls, any::<bool>(), any::<bool>()).prop_map(|(calls, is_a_fix, is_shared)| Now {
        calls,
        is_a_fix,
        is_shared,
    });
    (finding, now, any_chances())
}

/// Does what is due, as the driver does. `check` is given each step before it is taken.
fn drive(
    (finding, now, chances): (Finding, Now, Vec<Chance>),
    mut check: impl FnMut(&Story, &FindingState, &Due),
) {
    let mut story = Story::of(finding, &[]);
    for (step, (fate, here, there), answer, offer) in chances {
        let state = story.state();
        let due = story.due_for(&state, now);
        check(&story, &state, &due);
        match due {
            Due::Nothing => story.take(step),
            Due::Rule(conclusion) => story.take(Said(conclusion.by, conclusion.result)),
            Due::Run(Job::Command(purpose, command)) => {
                story.take(Ran(
                    purpose,
                    ["p", "q", "r"]
                        .into_iter()
                        .find(|own| *own == command)
                        .unwrap(),
                    fate,
                    here,
                    there,
                ));
            }
            Due::Run(_) => story.take(Ran(Tests, "", fate, NotRun, NotRun)),
            Due::Ask(question) => {
                let by = if question == Question::Arbitrate {
                    Arbiter
                } else {
                    Verifier
                };
                story.take(Said(
                    by,
                    if answer == Refuted && !state.on_this_tree {
                        Fixed
                    } else {
                        answer
                    },
                ));
                if let Some(command) = offer.filter(|_| answer.confirms()) {
                    story.take(Offered(command));
                }
            }
        }
    }
}

#[test]
fn nothing_is_due_twice_on_one_tree_under_one_setup() {
    for_all(60, any_story(), |story| {
        let mut done = HashSet::new();
        drive(story, |story, state, due| {
            let is_new = done.insert((state.tree, story.setups, state.reports.len(), due.clone()));
            assert!(is_new || *due == Due::Nothing, "{due:?}");
        });
    });
}

#[test]
fn with_no_model_a_reviewers_finding_closes_only_by_the_control_of_its_own_proof() {
    let closings = std::cell::Cell::new(0);
    for_all(60, any_story(), |story| {
        let now = story.1;
        drive(story, |story, state, due| {
            assert!(now.calls > Calls::None || !matches!(due, Due::Ask(_)));
            let Due::Rule(conclusion) = due else { return };
            if story.finding.origin != Origin::Reviewer || conclusion.result == Confirmed {
                return;
            }
            closings.set(closings.get() + 1);
            assert!(conclusion.result == Fixed && !state.on_this_tree && state.is_shown());
            for proof in state.proofs() {
                let is_the_control = |run: &CommandRun| {
                    (&run.command, run.tree, run.setup, run.fate)
                        == (&proof.command, state.tree, story.setup(), Mended)
                        && run.on(RunOn::Control).unwrap().output
                            == proof.on(RunOn::Change).unwrap().output
                };
                assert!(
                    state.runs().any(|(_, run)| is_the_control(run))
                        && !(now.is_shared && proof.command == "p")
                );
            }
        });
    });
    assert!(closings.get() > 0);
}
