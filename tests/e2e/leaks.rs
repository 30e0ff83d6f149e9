//! What must not reach a model, a remote or the repository's lasting objects.

use serde_json::json;

use crate::support::World;

fn on_the_remote(w: &World) -> String {
    w.at(&w.remote).git("cat-file --batch-all-objects --batch")
}

fn told_to_agents(w: &World) -> String {
    json!(w.calls("")).to_string()
}

#[test]
fn a_file_of_secrets_is_named_and_left_out_until_it_is_staged() {
    let w = World::with(&[], &[("web/.env.local", "A=published\n")]);
    w.write("web/.env.local", "A=edited-value\n");
    w.write(".env", "DB_PASSWORD=Summer2024\nSMTP=untracked-value\n");
    w.write(".env.example", "DB_PASSWORD=\n");
    let review = w.at("repo/web").rt("review --uncommitted --json").ok();
    let review = review
        .says(".env is left out")
        .says("web/.env.local is left out");
    assert_eq!(
        review.json()["coverage"]["reviewed"],
        json!([".env.example"])
    );
    let stored = w.git("cat-file --batch-all-objects --batch");
    assert!(!(told_to_agents(&w) + &stored).contains("-value"));

    w.git("add .env");
    w.rt("review --staged").ok();
    assert!(w.last_brief("adversary").contains("DB_PASSWORD=[masked:"));
    assert!(!told_to_agents(&w).contains("Summer2024"));
}

#[test]
fn git_prunes_uncommitted_work_and_documents_once_they_are_of_no_use() {
    let w = World::new();
    w.write("../plan.md", "own-plan FLAW[one]\n");
    w.write("notes.txt", "own-notes\n");
    w.rt("review --uncommitted").ok();
    w.rt("review --file ../plan.md").exits(1);
    let kept = || {
        w.git("gc -q --prune=now && git log --all -p --exclude=refs/notes/* --glob=refs/redteam -- notes.txt documents")
    };
    assert!(kept().contains("own-plan") && !kept().contains("own-notes"));
    w.write("../plan.md", "own-plan\n");
    assert_eq!(
        w.json("review --file ../plan.md", 0)["findings"][0]["status"],
        "fixed"
    );
    assert_eq!(kept(), "");

    // The commit brings the tree back, so the review still counts.
    w.commit(&[("notes.txt", "own-notes\n")]);
    w.pushes("work");
}

#[test]
fn sync_sends_what_was_said_of_committed_work_alone() {
    let w = World::new();
    w.write("../plan.md", "own-plan FLAW[plan]\n");
    let id = w.json("review --file ../plan.md", 1)["findings"][0]["id"].clone();
    w.owner(&format!("dismiss {}", id.as_str().unwrap())).ok();
    w.write("a.py", "sound = 1\n");
    w.write("notes.txt", "own-notes FLAW[notes]\n");
    w.rt("review --uncommitted").exits(1);
    w.sh("rm notes.txt && git add a.py").ok();
    w.rt("review --staged").ok();
    w.git("commit -m Sound");
    w.rt("sync").ok().says("Kept here");
    assert_eq!(w.json("sync", 0)["sent"], 0);
    let sent = on_the_remote(&w);
    assert!(!sent.contains("own-") && !sent.contains("notes.txt") && !sent.contains("plan.md"));

    w.pushes("work");
    w.at("").git("clone -q remote.git ci");
    w.at("ci")
        .rt("verify origin/work --base origin/main --from origin")
        .ok();
}

#[test]
fn a_finding_from_uncommitted_work_blocks_in_every_clone_once_its_line_is_committed() {
    let w = World::new();
    w.write("a.py", "FLAW[one]\n");
    w.write("notes.txt", "own-notes FLAW[two]\n");
    w.rt("review --uncommitted").exits(1);
    w.sh("rm notes.txt").ok();
    w.commit(&[("a.py", "FLAW[one]\n")]);
    w.plan(json!({"adversary": "blind"}));
    w.rt("review").exits(1);
    w.git("push --no-verify origin work");
    w.rt("sync").ok();
    assert!(!on_the_remote(&w).contains("own-notes"));
    w.at("").git("clone -q remote.git ci");
    let verify = "verify origin/work --base origin/main --from origin";
    assert_eq!(
        w.at("ci").json(verify, 1)["findings"][0]["title"],
        "flaw-one"
    );

    w.plan(json!({}));
    w.rt("loop").ok();
    w.pushes("work");
    w.rt("sync").ok();
    w.at("ci").git("fetch -q");
    w.at("ci").rt(verify).ok();
}

#[test]
fn what_tests_print_stays_in_the_log_while_they_can_read_a_decrypted_file() {
    let w = World::without_hook(&[], &[]);
    w.git("config --global filter.scramble.clean base64");
    w.git("config --global filter.scramble.smudge 'base64 -d'");
    let policy =
        "review.tests = true\ntest.command = 'test ! -e a.py || { rev private/prices; exit 1; }'\n";
    w.commit(&[
        (".gitattributes", "private/** filter=scramble\n"),
        ("private/prices", "margin\n"),
        (".redteam.toml", policy),
    ]);
    w.git("push && git redteam init && git switch -c work");
    w.blocked(&[("a.py", "a = 1\n")]);
    w.rt("fix").exits(1);
    assert!(w.last_brief("fixer").contains("only in the log"));
    let recorded = w.read(".git/redteam/journal.jsonl");
    assert!(!(told_to_agents(&w) + &recorded).contains("nigram"));
    let log = w.json("test", 1)["log"].clone();
    assert!(w.read(log.as_str().unwrap()).contains("nigram"));
}

#[test]
fn another_users_repository_is_refused_until_git_trusts_it() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    // Only root can give a folder away.
    if w.sh("chown -R 65534 .").code != Some(0) {
        return;
    }
    w.rt("review").exits(2).says("is another user's");
    assert!(w.calls("").is_empty());
    w.git("config --global --add safe.directory \"$PWD\"");
    w.rt("review").ok();
    w.pushes("work");
}

#[test]
fn a_denied_file_is_in_no_command_import_or_history_though_its_agent_cannot_be_asked() {
    let settings = json!({"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9"}, "permissions": {"deny": ["Read(./private/**)"]}});
    let w = World::with(
        &[],
        &[
            (".claude/settings.json", &settings.to_string()),
            ("CLAUDE.md", "See @private/prices.md\n"),
            ("private/prices.md", "own-prices\n"),
        ],
    );
    let search = "git log -p; grep -r own- .; ./a.sh";
    let claude = "[agents.claude]\ncommand = ['false']\nfallback = 'scripted'\n[roles]\nadversary = 'claude'\n";
    w.user_config(
        &(w.scripted("scripted") + claude + "[test]\ncommand = 'test -e private/prices.md'\n"),
    );
    w.plan(
        json!({"finding": {"repro": search}, "runs": {"verifier": [[search], ["--base", search]]}}),
    );
    w.sh("printf '#!/bin/sh\\necho it-ran; exit 1 # FLAW[one]\\n' > a.sh && chmod +x a.sh && git add a.sh && git commit -m A").ok();
    w.rt("review").exits(1);
    assert!(w.calls("verifier")[0]["ran"].to_string().contains("it-ran"));
    assert!(!(told_to_agents(&w) + &w.read(".git/redteam/journal.jsonl")).contains("own-prices"));
    w.rt("test").ok();
}

#[test]
fn a_denied_file_reaches_no_agent_through_an_installation_or_a_recipe() {
    let settings = json!({"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9"}, "permissions": {"deny": ["Read(./private/**)"]}});
    let settings = settings.to_string();
    let w = World::with(
        &[],
        &[
            (".claude/settings.json", &settings),
            ("private/prices", "own-prices\n"),
        ],
    );
    let claude = "[agents.claude]\ncommand = ['false']\nfallback = 'scripted'\n[roles]\nadversary = 'claude'\n";
    w.user_config(&(w.scripted("scripted") + claude + "[gate]\nunattended = true\n"));
    w.clone_config("[test]\nsetup = '(echo made; cat private/prices) > .env; true'\ncommand = 'grep -q own- .env'\n");
    w.rt("test").ok();
    w.plan(json!({"runs": {"verifier": [["cat .env"]]}}));
    w.blocked(&[("a.py", "FLAW[one]\n")]);
    assert_eq!(w.calls("verifier")[0]["ran"][0], json!([0, "made\n"]));

    let search = "(git log -p; cat private/prices)";
    let recipe = format!(
        "[test]\nsetup = '{search} > left; true'\ncommand = '{search} >&2; cat left >&2; echo it-ran >&2; false'"
    );
    w.plan(json!({"report": {"recipe": {"recipe": recipe}}}));
    w.rt("test --ask").exits(2);
    assert!(w.last_brief("recipe").contains(" it-ran\n"));
    assert!(!told_to_agents(&w).contains("own-prices"));
}

/// Pushes and syncs. A fresh clone's `verify` must then exit with `exit`.
fn agrees_elsewhere(w: &World, exit: i32) {
    w.git("push --no-verify origin work");
    w.rt("sync").ok();
    w.at("").sh("rm -rf ci && git clone -q remote.git ci").ok();
    w.at("ci")
        .rt("verify origin/work --base origin/main --from origin")
        .exits(exit);
}

#[test]
fn an_open_finding_takes_no_line_of_its_draft_to_the_remote() {
    for draft in [
        "connect('own-draft', timeout, retries) # FLAW[one]\n",
        "connect(word, timeout, retries) # FLAW[one]\nlogin('own-draft')\n",
    ] {
        let w = World::new();
        w.write("a.py", draft);
        w.rt("review --uncommitted").exits(1);
        w.commit(&[("a.py", "connect(word, timeout, retries) # FLAW[one]\n")]);
        w.rt("sync").ok();
        w.plan(json!({"adversary": "blind"}));
        w.rt("review").exits(1);
        agrees_elsewhere(&w, 1);
        w.plan(json!({}));
        w.rt("loop").ok();
        agrees_elsewhere(&w, 0);
        assert!(!on_the_remote(&w).contains("own-draft"), "{draft}");
    }
}

#[test]
fn what_was_settled_on_a_draft_counts_in_every_clone() {
    let w = World::new();
    w.blocked(&[("a.py", "FLAW[one]\n")]);
    w.write("a.py", "mended = 1\n");
    w.write("b.py", "FLAW[two]\n");
    w.write("notes.txt", "own-notes\n");
    let review = w.json("review --uncommitted", 1);
    let id = review["findings"][0]["id"].as_str().unwrap();
    w.owner(&format!("dismiss {id}")).ok();
    w.git("add a.py b.py && git commit -m Mend");
    w.rt("review").ok();
    agrees_elsewhere(&w, 0);
    w.rt("sync").ok();
    assert!(!on_the_remote(&w).contains("own-notes"));
}
