//! `eval`.

use schemars::JsonSchema;
use serde::Serialize;

use super::{CommandOutput, SubjectArgs};
use crate::base::{Notify, Result};
use crate::commands::eval;
use crate::commands::eval::cases;
use crate::commands::eval::cases::Kind;
use crate::commands::eval::fixes::Bench;
use crate::commands::eval::{escapes, introduced};
use crate::output;
use crate::output::Console;
use crate::review::{Options, ReviewContext};

#[derive(clap::Args)]
pub struct Args {
    /// How many cases in all; but for --fix and escapes, half have a planted defect and half are sound
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..))]
    cases: u16,
    /// Which changes to take from the history
    #[arg(long, value_enum, default_value = "reversed")]
    kind: Kind,
    /// Also review each case with a one-line prompt, to compare
    #[arg(long)]
    baseline: bool,
    /// Take commits that brought a bug through the whole loop, and see whether the later fix's tests then pass
    #[arg(long, conflicts_with_all = ["kind", "baseline"])]
    fix: bool,
    /// Another number picks other cases
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The agent to measure in place of the configured one
    #[arg(long, value_name = "NAME")]
    reviewer: Option<String>,
    /// Take the cases from the history of REV [default: HEAD; for escapes, the trunk]
    #[arg(long, value_name = "REV")]
    head: Option<String>,
    /// List the cases, and call no agent
    #[arg(long)]
    dry_run: bool,
}

/// With `--dry-run`.
#[derive(Serialize, JsonSchema)]
pub struct Planned<'a> {
    cases: &'a [cases::Case],
}

pub fn run(args: Args, console: &Console) -> Result<CommandOutput> {
    let names_a_head = args.head.is_some();
    let subject = SubjectArgs::default().at(args.head).resolve()?;
    let cx = ReviewContext::new(
        &subject,
        Options {
            reviewer: args.reviewer.clone(),
            ..Options::default()
        },
        console,
    )?;
    let head = subject.head();
    let wanted = usize::from(args.cases);
    let warn_if_few = |found: usize| {
        if found < wanted {
            console.warn(&format!(
                "this history gives only {found} of the {wanted} cases"
            ));
        }
    };
    if args.fix {
        let bench = Bench::of(&subject, args.reviewer.as_deref(), console)?;
        let cases = bench.pick(&subject, wanted, args.seed)?;
        warn_if_few(cases.len());
        if args.dry_run {
            let cases = Vec::from_iter(cases.into_iter().map(|own| own.case));
            return CommandOutput::new(0, &Planned { cases: &cases }, output::eval::cases(&cases));
        }
        let evaluation = bench.run(&cx, &subject, cases)?;
        let exit = evaluation
            .cases
            .iter()
            .map(|row| row.exit)
            .max()
            .unwrap_or(0);
        return CommandOutput::new(exit, &evaluation, output::eval::of_fixes(&evaluation));
    }
    let repo = subject.gate.repo();
    let in_force = subject.judge_again()?.in_force;
    let cases = match args.kind {
        Kind::Reversed => cases::pick(repo, &in_force.policy, head, wanted, args.seed)?,
        Kind::Escaped => {
            let trunk = subject.gate.trunk().and_then(|trunk| trunk.commit);
            let tip = trunk.filter(|_| !names_a_head).unwrap_or(head);
            let (_, escaped) = escapes::find(&subject.gate, &in_force, tip, console)?;
            introduced::of_escapes(repo, &in_force.policy, escaped, wanted, args.seed)?
        }
        kind => introduced::pick(repo, &in_force.policy, head, kind, wanted, args.seed)?,
    };
    warn_if_few(cases.len());
    if args.dry_run {
        return CommandOutput::new(0, &Planned { cases: &cases }, output::eval::cases(&cases));
    }
    let evaluation = eval::run(
        &cx,
        &subject,
        args.reviewer.as_deref(),
        cases,
        args.baseline,
    )?;
    let exit = evaluation
        .cases
        .iter()
        .map(|row| row.result.exit)
        .max()
        .unwrap_or(0);
    CommandOutput::new(exit, &evaluation, output::eval::text(&evaluation))
}
