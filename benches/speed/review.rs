//! What a review sends, and its own time beside git's.

use crate::measure::{Timed, medians, report, report_memory};
use crate::real;
use crate::support::World;

/// A reviewer that answers at once, so that all the time is ours.
pub fn instant_reviewer(w: &World) {
    let answer = r#"cat >/dev/null; echo "{\"ticket\": \"$REDTEAM_TICKET\", \"summary\": \"Read.\", \"findings\": []}""#;
    w.user_config(&format!(
        "[agents.instant]\ncommand = {}\n[roles]\nadversary = 'instant'\n",
        serde_json::json!(["sh", "-c", answer])
    ));
}

pub fn worktree_add(w: &World) -> Timed<'_> {
    Timed {
        before: Some("rm -rf ../added && git worktree prune".into()),
        ..Timed::new(w, "git worktree add -q --detach ../added HEAD")
    }
}

/// The change is 2,000 lines of a real file, added anew; the fix rewrites ten lines in its middle.
pub fn second_round() {
    let Some(w) = real::clone_of_git() else {
        return;
    };
    let mut lines: Vec<String> = w
        .read("sequencer.c")
        .lines()
        .take(2000)
        .map(|line| format!("{line}\n"))
        .collect();
    lines[1200] = "\tFLAW[planted];\n".into();
    w.commit(&[("replay-new.c", &lines.concat())]);
    let first = w.json("review", 1)["cost"]["bytes"].as_f64().unwrap();
    lines[1200] = "\tmended();\n".into();
    lines[1195..1205]
        .iter_mut()
        .for_each(|line| *line = line.replace('\n', " /* fixed */\n"));
    w.commit(&[("replay-new.c", &lines.concat())]);
    let second = w.json("review", 0)["cost"]["bytes"].as_f64().unwrap();
    let brief = w.last_brief("adversary").len() as f64;
    println!(
        "  first review: {first} bytes; the fix's brief: {brief}, ratio {:.3}; with the verifier's: {second}, ratio {:.3}; target 0.1",
        brief / first,
        second / first
    );
}

pub fn large_range() {
    let Some(w) = real::clone_of_git() else {
        return;
    };
    instant_reviewer(&w);
    let changed = |back: usize| -> usize {
        let counts = w.git(&format!("diff --numstat HEAD~{back} HEAD"));
        counts
            .lines()
            .flat_map(|line| line.split('\t').take(2))
            .filter_map(|count| count.parse::<usize>().ok())
            .sum()
    };
    let back = (25..)
        .step_by(25)
        .find(|&back| changed(back) >= 50_000)
        .unwrap();
    let review = format!("diff-from HEAD~{back}");
    let result = w.rt(&format!("{review} --json")).json();
    let count = |list: &serde_json::Value| list.as_array().unwrap().len();
    let (coverage, calls) = (&result["coverage"], &result["cost"]["calls"]);
    println!(
        "  {} lines; {} files shown in {calls} briefs, {} skipped, {} gaps",
        changed(back),
        count(&coverage["reviewed"]),
        count(&coverage["skipped"]),
        count(&result["gaps"])
    );

    let exit = i32::from(result["outcome"] == "blocked");
    let ours = Timed {
        exit,
        before: Some("rm -rf \"$TMPDIR\"/*".into()),
        ..Timed::new(&w, &format!("git-redteam {review}"))
    };
    let [review, diff, add] = medians(
        5,
        [
            &ours,
            &Timed::new(&w, &format!("git diff HEAD~{back} HEAD")),
            &worktree_add(&w),
        ],
    );
    report(
        "with no snapshot to reuse",
        review,
        "git diff and git worktree add",
        diff + add,
        3.0,
    );
    report_memory("with no snapshot to reuse", ours.peak_megabytes(), 300.0);
}
