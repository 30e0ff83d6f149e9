//! The gate and the review in large repositories.

use std::fmt::Write;

use crate::crowd::add_records;
use crate::hook::hook;
use crate::measure::{Timed, medians, report, report_memory};
use crate::real;
use crate::review::{instant_reviewer, worktree_add};
use crate::support::World;

/// Makes a packed ref under `prefix` for each of the last `count` commits of main.
fn add_refs(w: &World, prefix: &str, count: usize) -> Vec<(String, String)> {
    let commits = w.git(&format!("rev-list -n {count} origin/main"));
    let refs: Vec<(String, String)> = commits
        .lines()
        .enumerate()
        .map(|(n, id)| (format!("{prefix}{n}"), id.to_owned()))
        .collect();
    w.write(
        "../refs",
        refs.iter()
            .map(|(name, id)| format!("update {name} {id}\n"))
            .collect::<String>(),
    );
    w.git("update-ref --stdin < ../refs && git pack-refs --all");
    refs
}

pub fn many_records() {
    let small = World::new();
    small.reviewed(&[("a.py", "a = 1\n")]);
    for (records, refs, target) in [(100_000, 1000, 1.5), (1_000_000, 10_000, 3.0)] {
        let Some(w) = real::clone_of_git() else {
            return;
        };
        instant_reviewer(&w);
        w.git("switch -qc work");
        w.reviewed(&[("a.py", "a = 1\n")]);
        add_records(&w, records);
        add_refs(&w, "refs/remotes/origin/topic-", refs);
        let [large, small] = medians(100, [&hook(&w), &hook(&small)]);
        let what = format!("the hook in git/git with {records} records and {refs} tracking refs");
        report(&what, large, "in a small repository", small, target);
        report_memory(&what, hook(&w).peak_megabytes(), 30.0);
    }
}

/// Each of the reviewed changes is to the very file that the refused one changes.
pub fn many_candidates() {
    let w = World::new();
    instant_reviewer(&w);
    w.sh("for n in $(seq 1000); do git reset -q --hard main; echo \"a = $n\" > a.py; git add a.py; git commit -qm $n; git redteam review -q --story repo >/dev/null || exit; done").ok();
    let pass = hook(&w);
    w.git("reset -q --hard main");
    w.commit(&[("a.py", "a = 'unreviewed'\n")]);
    let [refusal, pass] = medians(
        50,
        [
            &Timed {
                exit: 1,
                ..hook(&w)
            },
            &pass,
        ],
    );
    report(
        "a refusal beside 1,000 reviewed changes",
        refusal,
        "a pass",
        pass,
        5.0,
    );
}

pub fn many_tags() {
    let Some(w) = real::clone_of_git() else {
        return;
    };
    let push = |count: usize| {
        let (mut lines, input) = (String::new(), w.root.join(format!("tags-{count}")));
        for (name, id) in add_refs(&w, "refs/tags/v", count) {
            let _ = writeln!(lines, "{name} {id} {name} {}", "0".repeat(id.len()));
        }
        w.write(&input, lines);
        Timed {
            stdin: Some(input),
            ..hook(&w)
        }
    };
    let [many, few] = medians(10, [&push(1000), &push(100)]);
    report("a push of 1,000 tags", many, "of 100", few, 10.0);
}

pub fn ten_files() {
    let Some(w) = real::clone_of_git() else {
        return;
    };
    instant_reviewer(&w);
    let paths = w.git("ls-files 'builtin/*.c'");
    let edited: Vec<(&str, String)> = paths
        .lines()
        .take(10)
        .map(|path| {
            (
                path,
                w.read(path)
                    .replacen("\treturn 0;", "\treturn finish_command(0);", 1)
                    + "/* Changed. */\n",
            )
        })
        .collect();
    w.commit(
        &edited
            .iter()
            .map(|(path, text)| (*path, text.as_str()))
            .collect::<Vec<_>>(),
    );
    let later = Timed::new(&w, "git-redteam diff-from HEAD~1");
    let first = Timed {
        before: Some("rm -rf \"$TMPDIR\"/*".into()),
        ..Timed::new(&w, "git-redteam diff-from HEAD~1")
    };
    let [first, later, add] = medians(7, [&first, &later, &worktree_add(&w)]);
    report(
        "a first review of 10 files",
        first,
        "git worktree add",
        add,
        1.0,
    );
    report("a later one", later, "git worktree add", add, 0.33);
}

pub fn checks() {
    let Some(w) = real::clone_of_git() else {
        return;
    };
    let size = |back: usize| {
        w.git(&format!("rev-list --count HEAD~{back}.."))
            .parse::<usize>()
            .unwrap()
    };
    let back = (10..).step_by(10).find(|&back| size(back) >= 1000).unwrap();
    let ours = Timed::new(
        &w,
        &format!("git-redteam diff-from HEAD~{back} --reviewer builtin"),
    );
    let [ours, log] = medians(
        5,
        [&ours, &Timed::new(&w, &format!("git log -p HEAD~{back}.."))],
    );
    report(
        &format!("the built-in checks over {} commits", size(back)),
        ours,
        "git log -p",
        log,
        1.5,
    );
}

pub fn board() {
    let w = World::new();
    instant_reviewer(&w);
    for n in 0..50 {
        w.rt(&format!("story new S-{n}")).ok();
        w.at(format!("repo.stories/S-{n}"))
            .reviewed(&[(&format!("s{n}.py"), "a = 1\n")]);
    }
    let [ours, list, status] = medians(
        20,
        [
            &Timed::new(&w, "git-redteam story list"),
            &Timed::new(&w, "git worktree list"),
            &Timed::new(&w, "git status"),
        ],
    );
    report(
        "story list with 50 worktrees",
        ours,
        "5 times git worktree list, and git status in each",
        5.0 * list + 50.0 * status,
        1.0,
    );
}

pub fn refused_tags() {
    let w = World::new();
    w.sh("for n in $(seq 200); do for m in 1 2 3 4 5; do echo $n > $n-$m.py; git add .; git commit -qm $n; done; git tag v$n; done").ok();
    let push = |tags: &str| {
        let input = w.root.join(format!("input-{}", tags.len()));
        let format = format!("%(refname) %(objectname) %(refname) {}", "0".repeat(40));
        w.write(
            &input,
            w.git(&format!("for-each-ref --format='{format}' {tags}")),
        );
        Timed {
            stdin: Some(input),
            exit: 1,
            ..hook(&w)
        }
    };
    let all = push("refs/tags");
    let [many, one] = medians(10, [&all, &push("refs/tags/v200")]);
    report(
        "refusing 200 tags of an unreviewed history",
        many,
        "one",
        one,
        5.0,
    );
    report_memory("the same", all.peak_megabytes(), 200.0);
}

pub fn sync_beside_branches() {
    let worlds = [0, 100].map(|branches| {
        let w = World::new();
        instant_reviewer(&w);
        w.clone_config("[gate]\nsync = true");
        w.sh(&format!("for n in $(seq {branches}); do git switch -qc b$n main; echo $n > $n.py; git add .; git commit -qm $n; done; git switch -q work")).ok();
        w.reviewed(&[("a.py", "a = 1\n")]);
        w
    });
    let push = |w| Timed {
        before: Some("git push -q origin :work; true".into()),
        ..Timed::new(w, "git push -q origin work")
    };
    let [none, many] = medians(20, [&push(&worlds[0]), &push(&worlds[1])]);
    report(
        "a push with gate.sync and 100 other branches",
        many,
        "with none",
        none,
        1.5,
    );
}

pub fn first_index() {
    let w = World::new();
    w.reviewed(&[("a.py", "a = 1\n")]);
    add_records(&w, 1_000_000);
    let first = Timed {
        before: Some("rm -rf .git/redteam/index".into()),
        ..hook(&w)
    };
    let started = std::time::Instant::now();
    report_memory(
        "the first index of 1,000,000 records",
        first.peak_megabytes(),
        300.0,
    );
    report(
        "the same",
        started.elapsed().as_secs_f64() * 1000.0,
        "30 s",
        30_000.0,
        1.0,
    );
}
