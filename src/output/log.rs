//! The history of events, a row each.

use std::rc::Rc;

use itertools::Itertools;

use super::finding;
use super::style::{DIM, paint, table};
use super::summary::range;
use crate::base::{clip_line, count, one_line, some_of};
use crate::rules::{Cost, Fact, Record};

pub fn text(records: &[Rc<Record>]) -> String {
    let rows: Vec<Vec<String>> = records.iter().filter_map(|record| row(record)).collect();
    if rows.is_empty() {
        return "Nothing has been recorded yet.\n".into();
    }
    format!(
        "{}\nIn all: {}\n",
        table(&rows, ""),
        Cost::from_iter(records.iter().flat_map(|record| record.calls()))
    )
}

fn row(record: &Record) -> Option<Vec<String>> {
    let commit = record.commit();
    let (kind, detail) = match &record.event.fact {
        Fact::Report(report) if report.findings.is_empty() => return None,
        Fact::Report(report) => {
            let ids: Vec<String> = report
                .findings
                .iter()
                .map(|finding| finding.id.short())
                .collect();
            (
                "report".into(),
                format!(
                    "{} raised {}: {}",
                    report.agent,
                    count(ids.len(), "finding"),
                    ids.join(" ")
                ),
            )
        }
        Fact::Pass(pass) => {
            let scope = pass
                .scope
                .clone()
                .unwrap_or_else(|| range(pass.span.base, commit));
            let agents = pass.agents.join(" and ");
            let open = pass.open.len();
            let cost = Cost::from_iter(&pass.calls);
            let detail = format!(
                "{scope}, cycle {}, {}, {agents}, {open} open; {cost}",
                pass.cycle, pass.assurance
            );
            (format!("pass {}", pass.number), detail)
        }
        Fact::Run(run) if run.runs.is_empty() => return None,
        Fact::Run(run) => (
            "repro".into(),
            format!("{}: {}", run.finding.short(), run.runs.iter().join(" ")),
        ),
        Fact::Ruling(ruling) => (
            "ruling".into(),
            format!("{}: {}", ruling.finding.short(), finding::ruling(ruling)),
        ),
        Fact::SignOff(sign_off) => (
            "sign-off".into(),
            format!(
                "{} by {}: {}",
                range(sign_off.span.base, commit),
                sign_off.owner.name,
                sign_off.reason
            ),
        ),
        Fact::Spend(spend) => ("calls".into(), Cost::from_iter(&spend.calls).to_string()),
        Fact::Grant(grant) => (
            "grant".into(),
            format!("one more round, by {}: {}", grant.owner.name, grant.reason),
        ),
        Fact::Attempt(attempt) => (
            "fix".into(),
            format!("{} {}: {}", attempt.status, attempt.target, attempt.summary),
        ),
        Fact::Answer(answer) => (
            "answer".into(),
            format!("{}: {}", answer.finding.short(), answer.text),
        ),
        Fact::Inherit(inherit) => (
            "inherit".into(),
            format!("{}, from a loop's line", inherit.finding.short()),
        ),
        Fact::Tested(tested) => ("tests".into(), tested.account.clone()),
        Fact::GaveUp(stop) => ("stop".into(), stop.why.explanation().into()),
        Fact::Carry(_) => {
            let ranges = record
                .sources()
                .into_iter()
                .map(|own| range(own.base, own.head));
            ("carry".into(), format!("from {}", some_of(ranges, 3)))
        }
    };
    let when = one_line(&record.event.at.replace('T', " "));
    let story = one_line(record.story().unwrap_or_default());
    Some(vec![
        paint(DIM, when),
        format!("{commit:.7}"),
        story,
        kind,
        clip_line(&detail, 140),
    ])
}
