//! The steps that push, and that follow a refusal's `next:` line.

use super::episode::{Episode, LOWER_BRANCH};
use super::figures::Fault;
use super::steps::Target;
use crate::support::Run;

/// Far more than a review, a fix, a dismissal, a review of the fix and a `sync` take.
const MOST_REFUSALS: usize = 10;

struct Push {
    /// `HEAD`, or the id of a commit below it.
    source: String,
    target: Target,
    branch: String,
    no_verify: bool,
}

impl Episode<'_> {
    /// Nothing, if it would not fast-forward the trunk. Half of the pushes to a server are left to the server.
    fn plan_push(&mut self, source: &str, target: Target) -> Option<Push> {
        let tip = self.history.resolve(source);
        let trunk = self.trunk();
        if target == Target::Trunk
            && (tip == trunk || !self.history.reachable(&[tip]).contains(&trunk))
        {
            return None;
        }
        let branch = match target {
            Target::Trunk => "main".into(),
            Target::Branch if source == "HEAD" => self.site.current_branch(),
            Target::Branch => LOWER_BRANCH.into(),
        };
        let no_verify = self.has_server && self.author.rng.bool();
        Some(Push {
            source: source.into(),
            target,
            branch,
            no_verify,
        })
    }

    pub fn try_push(&mut self, target: Target, no_verify: bool) {
        if let Some(mut push) = self.plan_push("HEAD", target) {
            push.no_verify |= no_verify;
            self.push(&push);
        }
    }

    pub fn push_head(&mut self, target: Target) {
        if let Some(push) = self.plan_push("HEAD", target) {
            self.push_until_through(&push);
        }
    }

    pub fn push_lower(&mut self, target: Target) {
        let head = self.head();
        let mut lower = self.own_commits(std::slice::from_ref(&head));
        lower.retain(|commit| *commit != head);
        if let Some(commit) = self.author.rng.choice(lower)
            && let Some(push) = self.plan_push(&commit[..10], target)
        {
            self.push_until_through(&push);
        }
    }

    /// The refusal, if there is one.
    fn push(&mut self, push: &Push) -> Option<Run> {
        // A server cannot be blamed for a finding that it was never sent.
        if push.no_verify && self.has_server {
            self.sync();
        }
        let tip = self.history.resolve(&push.source);
        let destination = self.destination(push.target);
        let flag = if push.no_verify { " --no-verify" } else { "" };
        let run = self.run(&format!(
            "git push -qf{flag} origin {}:refs/heads/{}",
            push.source, push.branch
        ));
        // A server leaves the tests to CI.
        if push.target == Target::Trunk
            && !push.no_verify
            && self.breaks_the_suite(&tip, &destination[0])
        {
            match run.code {
                Some(0) => self.fault(Fault::ClashOnTheTrunk, &run.all()),
                _ => self.figures.clashes += 1,
            }
        }
        if run.code == Some(0) {
            self.figures.pushes += 1;
            self.figures.pushes_to_the_trunk += usize::from(push.target == Target::Trunk);
            self.audit(&tip, push.target, &destination);
            return None;
        }
        self.figures.refusals += 1;
        if run.next_lines().len() != 1 {
            self.fault(
                Fault::DeadEnd,
                &format!("a refusal must have one next line\n{}", run.all()),
            );
            return None;
        }
        Some(run)
    }

    /// Runs a `next:` line as a shell would, asking for JSON. Returns the last command that ran, and its flags.
    fn follow(&mut self, line: &str) -> (Run, String) {
        self.figures.followed += 1;
        let mut last = None;
        for command in line.split(" && ") {
            if command.starts_with("git fetch") {
                self.run(command);
                continue;
            }
            let run = self.run(&format!("{command} --json"));
            let has_failed = run.code != Some(0);
            last = Some((
                run,
                command
                    .find(" --")
                    .map_or("", |at| &command[at..])
                    .to_owned(),
            ));
            if has_failed {
                break;
            }
        }
        last.unwrap()
    }

    /// A line leads on if it succeeds and the push is not refused with it again, or if it names findings to act on.
    fn push_until_through(&mut self, push: &Push) {
        let mut spent: Option<(String, Run)> = None;
        for _ in 0..MOST_REFUSALS {
            let Some(refusal) = self.push(push) else {
                return;
            };
            let line = refusal.next_lines().remove(0);
            if let Some((_, run)) = spent.take().filter(|(spent, _)| *spent == line) {
                let text = format!(
                    "`{line}` does not lead on\n{}\n{}",
                    run.all(),
                    refusal.all()
                );
                return self.fault(Fault::DeadEnd, &text);
            }
            let head = self.head();
            let (run, flags) = self.follow(&line);
            let has_led_on = match run.code {
                Some(0) => false,
                // A lower branch is not checked out, so its findings are left for another day.
                Some(1 | 3) if push.source != "HEAD" => return,
                Some(1 | 3) => self.act_on(&run.json(), &flags),
                _ => {
                    return self.fault(
                        Fault::DeadEnd,
                        &format!("`{line}` fails\n{}\n{}", refusal.all(), run.all()),
                    );
                }
            };
            if !has_led_on && self.head() == head {
                spent = Some((line, run));
            }
        }
        self.fault(
            Fault::DeadEnd,
            &format!("still refused after {MOST_REFUSALS} next lines"),
        );
    }
}
