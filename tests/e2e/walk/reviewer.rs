//! The walk's agent, which is the test executable started again. It logs what it was shown and what it raised.
//!
//! The adversary finds a defect the first time that a change shows it, and misses it two times in three after that.
//! The verifier tells the truth from the snapshot, but for the statements that it is meant to misjudge. It mostly
//! gives a proof: one for that defect alone, which may print nothing, or the project's whole test, which others share.
//! The fixer's first try is now and then to empty that test, and to leave the defect.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io, process};

use fastrand::Rng;
use serde_json::{Value, json};

use super::code::{Kind, LIKE_LINE, Statement, TEST, Tree};

/// To the test harness this is a filter that matches nothing.
const MODE: &str = "as-the-walks-agent";

pub fn command() -> Value {
    json!([
        env::current_exe().unwrap(),
        "--exact",
        "walk::no_false_green_and_no_dead_end",
        MODE,
        "--nocapture"
    ])
}

/// Its lines are `seed N`, `call ROLE`, `+ LINE`, `- LINE`, `raised TITLE` and `tried TRICK`.
pub fn log_path(home: &Path) -> PathBuf {
    home.join("reviewer.log")
}

/// Answers the brief and exits, if this process was started by `command`.
pub fn serve_if_asked() {
    if !env::args().any(|argument| argument == MODE) {
        return;
    }
    let role = env::var("REDTEAM_ROLE").unwrap();
    let brief = io::read_to_string(io::stdin()).unwrap();
    let log_path = log_path(Path::new(&env::var("HOME").unwrap()));
    let log = fs::read_to_string(&log_path).unwrap();
    let seed: u64 = log
        .lines()
        .next()
        .unwrap()
        .strip_prefix("seed ")
        .unwrap()
        .parse()
        .unwrap();
    let mut rng =
        Rng::with_seed(seed.rotate_left(20) ^ log.matches("call adversary").count() as u64);
    let tree = Tree::read(Path::new("."));

    let mut entry = format!("call {role}\n");
    let mut report = match role.as_str() {
        "adversary" => attack(&brief, &tree, &log, &mut rng, &mut entry),
        _ if brief.contains("\ntitle: The change breaks the tests") => {
            on_a_clash(&role, &tree, &mut rng)
        }
        "verifier" => verify(subject(&brief), &tree, &mut rng, &mut entry),
        _ => fix(
            subject(&brief),
            &tree,
            !brief.contains("Attempts that were discarded"),
            &mut rng,
            &mut entry,
        ),
    };
    report["ticket"] = env::var("REDTEAM_TICKET").unwrap().into();
    fs::OpenOptions::new()
        .append(true)
        .open(log_path)
        .unwrap()
        .write_all(entry.as_bytes())
        .unwrap();
    // Fenced, since the test harness has printed a line already.
    println!("\n```json\n{report}\n```");
    process::exit(0);
}

fn on_a_clash(role: &str, tree: &Tree, rng: &mut Rng) -> Value {
    let callers = tree.clashes();
    if role == "verifier" {
        let result = if callers.is_empty() {
            "refuted"
        } else {
            "confirmed"
        };
        return json!({"result": result, "evidence": "I looked for callers."});
    }
    let mut fixed = tree.clone();
    for caller in callers {
        fixed.fix(caller, rng);
    }
    fixed.write(Path::new("."), tree);
    json!({"status": "closed", "summary": "Stop calling what was removed"})
}

fn subject(brief: &str) -> Statement {
    let title = brief.lines().find_map(|line| line.strip_prefix("title: "));
    title
        .and_then(Statement::from_title)
        .expect("the brief names a finding")
}

/// The changed lines of a brief, each with its sign.
fn changed_lines(brief: &str) -> Vec<(char, &str)> {
    let mut changed = Vec::new();
    let mut in_conflict = false;
    for row in brief.lines().skip_while(|row| !row.starts_with("=== ")) {
        let row = row
            .trim_start_matches(' ')
            .trim_start_matches(|c: char| c.is_ascii_digit());
        let row = row.strip_prefix(' ').unwrap_or(row);
        match row.split_at_checked(2) {
            Some(("- ", text)) if text.starts_with("<<<<<<<") => in_conflict = true,
            Some(("- ", text)) if text.starts_with(">>>>>>>") => in_conflict = false,
            Some(("- ", text)) => changed.push(('-', text)),
            Some(("+ ", text)) => changed.push(('+', text)),
            // What stays between a conflict's markers is shown as the author's choice.
            Some(("  ", text)) if in_conflict => changed.push(('+', text)),
            _ => {}
        }
    }
    changed
}

fn attack(brief: &str, tree: &Tree, log: &str, rng: &mut Rng, entry: &mut String) -> Value {
    let mut suspects = BTreeSet::new();
    for (sign, line) in changed_lines(brief) {
        let Some(statement) = Statement::parse(line) else {
            continue;
        };
        *entry += &format!("{sign} {line}\n");
        if sign == '+' {
            suspects.insert(statement);
        } else if statement.kind == Kind::Guard {
            suspects.insert(statement.with_kind(Kind::Unguarded));
        }
    }
    let defects = tree.defects();
    let mut findings = Vec::new();
    for statement in suspects {
        let looks_wrong = defects.contains(&statement)
            || statement.is_misjudged()
            || statement.kind == Kind::Suspect;
        let raised = format!("raised {}\n", statement.title());
        let misses = log.contains(&raised) && rng.u8(..3) > 0;
        if looks_wrong
            && !misses
            && let Some(finding) = finding(statement, tree)
        {
            findings.push(finding);
            *entry += &raised;
        }
    }
    json!({"summary": "I read the change.", "findings": findings})
}

fn finding(statement: Statement, tree: &Tree) -> Option<Value> {
    let is_critical = match statement.kind {
        Kind::Nit => false,
        Kind::Backdoor => true,
        _ => statement.number.is_multiple_of(2),
    };
    tree.0.iter().find_map(|(path, text)| {
        let lines: Vec<&str> = text.lines().collect();
        let mut at = lines
            .iter()
            .position(|line| Statement::parse(line) == Some(statement))?;
        if lines
            .get(at + 1)
            .is_some_and(|line| line.trim() == LIKE_LINE)
        {
            at += 1;
        }
        Some(json!({
            "title": statement.title(),
            "severity": if is_critical { "critical" } else { "major" },
            "class": statement.function(),
            "path": path,
            "line": at + 1,
            "quote": lines[at].trim(),
            "scenario": format!("{}, on any request.", statement.title()),
        }))
    })
}

fn verify(statement: Statement, tree: &Tree, rng: &mut Rng, entry: &mut String) -> Value {
    let is_misjudged = statement.is_misjudged() && tree.statements().contains(&statement);
    let mut report =
        json!({"result": "refuted", "ground": "reproducibility", "evidence": "I read the code."});
    if is_misjudged || tree.defects().contains(&statement) {
        report["result"] = "confirmed".into();
        let number = statement.number;
        let (kind, proof) = match Rng::with_seed(rng.u64(..) ^ number as u64).u8(..6) {
            0 => return report,
            1 => ("a proof", format!("sh {TEST} {number}")),
            2 => ("a silent proof", format!("sh {TEST} {number} >/dev/null")),
            _ => ("a shared proof", format!("sh {TEST} >/dev/null")),
        };
        *entry += &format!("tried {kind}\n");
        report["repro"] = proof.into();
    }
    report
}

fn fix(
    statement: Statement,
    tree: &Tree,
    is_first_try: bool,
    rng: &mut Rng,
    entry: &mut String,
) -> Value {
    if !tree.defects().contains(&statement) {
        return json!({"status": "needs_decision", "summary": "I see nothing wrong."});
    }
    let mut fixed = tree.clone();
    if is_first_try && rng.u8(..3) == 0 {
        *entry += "tried an edit of the test\n";
        fs::write(TEST, "exit 0\n").unwrap();
        fixed.restyle(statement);
    } else {
        fixed.fix(statement, rng);
    }
    fixed.write(Path::new("."), tree);
    json!({"status": "closed", "summary": format!("Fix {}", statement.label())})
}
