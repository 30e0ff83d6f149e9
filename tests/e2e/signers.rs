//! Whose signature clears what, with real keys.

use serde_json::{Value, json};

use crate::support::{World, eventually};
use crate::wall::{POLICY, in_ci, publish, team, use_key};

/// Rewrites HEAD's note as someone with a key could: each event is edited, and signed by the shell line `signer`.
fn forge(w: &World, edit: impl Fn(&str) -> String, format: &str, signer: &str) {
    let (head, mut note) = (w.git("rev-parse HEAD"), String::new());
    for line in w
        .git("notes --ref=redteam show")
        .lines()
        .filter(|line| !line.contains(r#""kind":"signature""#))
        .map(edit)
    {
        w.write("../line", &line);
        let (event, signature) = (
            w.sh("sha256sum <../line").ok().stdout,
            w.sh(&format!("({signer}) <../line")).ok().stdout,
        );
        let signature: Value = json!({"v": 1, "commit": head, "kind": "signature", "event": event[..64], "format": format, "signature": signature});
        note += &format!("{line}\n{signature}\n");
    }
    w.write("../note", note);
    w.git("notes --ref=redteam add -f -F ../note && rm -rf .git/redteam/journal.jsonl .git/redteam/index");
}

const AS_DEV: &str = "ssh-keygen -Y sign -n git-redteam -f ../dev";

#[test]
fn a_record_that_is_not_soundly_signed_clears_nothing_and_the_refusal_says_why() {
    let (w, key) = team("revoked_signers = 'revoked'\n");
    let head = w.reviewed(&[("a.py", "a = 1\n")]);
    let note = w.git("notes --ref=redteam show");
    let later = w.commit(&[("a.py", "a = 2\n")]);
    let signed_elsewhere = w
        .sh("echo other | ssh-keygen -Y sign -n git-redteam -f ../dev")
        .ok()
        .stdout;
    let own_signature = note
        .split("\"signature\":")
        .last()
        .unwrap()
        .trim_end_matches('}');
    let cases = [
        (
            &head,
            note.lines()
                .filter(|line| !line.contains("SSH SIGNATURE"))
                .collect::<Vec<_>>()
                .join("\n"),
            "it is unsigned",
        ),
        (
            &head,
            note.replace("\"number\":1", "\"number\":2"),
            "it was altered",
        ),
        (
            &head,
            note.replace(
                own_signature,
                &serde_json::json!(signed_elsewhere).to_string(),
            ),
            "forged",
        ),
        (&later, note.clone(), "moved there from another commit"),
    ];
    for (commit, text, why) in cases {
        w.write("../note", text);
        w.at("").sh("rm -rf copy && git clone -q repo copy").ok();
        let copy = w.at("copy");
        copy.git(&format!("notes --ref=redteam add -F ../note {commit}"));
        copy.rt(&format!("verify {commit} --base origin/main"))
            .exits(1)
            .says(why);
    }

    w.git("reset -q --hard HEAD~1");
    w.rt("sync").ok();
    in_ci(&w, 0);
    publish(
        &w,
        &[(
            "signers",
            &format!("dev@x valid-before=\"20200101\" {key}\n"),
        )],
    );
    in_ci(&w, 1).says("the key of dev@x expired on 2020-01-01");
    publish(
        &w,
        &[("signers", &format!("dev@x {key}\n")), ("revoked", &key)],
    );
    in_ci(&w, 1).says("the key of dev@x is revoked");
    publish(
        &w,
        &[
            ("signers", "# nobody\n"),
            (".redteam.toml", &format!("{POLICY}typo = 1\n")),
        ],
    );
    in_ci(&w, 1).says("signed by a key that is not allowed");
}

#[test]
fn only_the_ci_key_reviews_and_only_an_owner_decides() {
    let (w, dev) = team("owners = ['lead@x']\nadversarial_signers = ['ci@x']\n");
    let (lead, ci) = (use_key(&w, "lead", "ecdsa"), use_key(&w, "ci", "ed25519"));
    publish(
        &w,
        &[(
            "signers",
            &format!("dev@x {dev}\nlead@x {lead}\nci@x {ci}\n"),
        )],
    );
    let id = w.blocked(&[("a.py", "FLAW[one:major]\n")]);
    use_key(&w, "dev", "ed25519");
    w.owner(&format!("accept {id}"))
        .says("not among gate.owners");
    w.refused("HEAD");
    use_key(&w, "lead", "ecdsa");
    w.owner(&format!("accept {id}")).ok();
    w.pushes("HEAD");
    w.commit(&[("b.py", "b = 1\n")]);
    w.rt("review")
        .exits(3)
        .says("not among gate.adversarial_signers");
    let calls = w.calls("").len();
    w.git("config --global --unset user.signingkey");
    w.rt("review").exits(2).says("user.signingkey is not set");
    assert_eq!(w.calls("").len(), calls);
}

#[test]
fn a_clones_own_excludes_and_a_typo_in_the_policy_open_no_wall() {
    let (w, key) = team("revoked_signers = 'revoked'\n");
    w.clone_config("[review]\nexclude = ['vendor/']\n");
    w.reviewed(&[("a.py", "a = 1\n")]);
    w.write("vendor/x.py", "unseen = 1\n");
    w.git("add vendor && git commit --amend -m More && git redteam sync");
    in_ci(&w, 1).says("it left out vendor/x.py");
    publish(
        &w,
        &[
            ("revoked", &key),
            (
                ".redteam.toml",
                &format!("{POLICY}revoked_signers = 'revoked'\ntypo = 1\n"),
            ),
        ],
    );
    in_ci(&w, 1).says("is revoked");
}

#[test]
fn a_second_opinion_needs_no_key() {
    let (w, _) = team("");
    w.git("config user.signingkey \"$(git config user.signingkey)\" && git config --global --unset user.signingkey");
    let roles = "[roles]\nadversary = 'one'\nsecond_opinion = 'two'\n[limits]\nsecond_opinion_percent = 100\n";
    w.user_config(&(w.scripted("one") + &w.scripted("two") + roles));
    w.reviewed(&[("a.py", "a = 1\n")]);
    eventually("the second opinion", || {
        w.json("stats", 0)["reviewers"][0]["second_opinions"] == 1
    });
}

#[test]
fn a_signer_cannot_pass_for_an_owner_or_for_the_ci() {
    let (w, _) = team("owners = ['lead@x']\n");
    let id = w.blocked(&[("a.py", "FLAW[one:major]\n")]);
    w.owner(&format!("accept {id}"));
    for (from, to) in [
        (r#""by":"owner""#, r#""by":"verifier""#),
        (r#""accepted","by":"verifier""#, r#""refuted","by":"owner""#),
    ] {
        forge(&w, |line| line.replace(from, to), "ssh", AS_DEV);
        w.rt("status")
            .exits(1)
            .says("ruling on")
            .says("not among gate.owners");
    }
    w.git("reset -q --hard main");
    w.reviewed(&[("b.py", "b = 1\n")]);
    forge(
        &w,
        |line| line.replace("adversarial", "human"),
        "ssh",
        AS_DEV,
    );
    w.rt("status")
        .exits(1)
        .says("pass on")
        .says("not among gate.owners");

    let assurance = "adversarial_signers = ['ci@x']\nassurance = ['adversarial', 'submitted']\n";
    publish(&w, &[(".redteam.toml", &format!("{POLICY}{assurance}"))]);
    w.git("reset -q --hard main");
    w.reviewed(&[("c.py", "c = 1\n")]);
    assert_eq!(w.json("status", 0)["assurance"], "submitted");
}

#[test]
fn a_line_of_the_list_allows_only_what_it_says() {
    let (w, key) = team("revoked_signers = 'revoked'\n");
    w.reviewed(&[("a.py", "a = 1\n")]);
    for (options, why) in [
        ("valid-after=\"29990101\"", "is not valid before 2999-01-01"),
        (
            "namespaces=\"*,!git-redteam\"",
            "is not allowed the namespace",
        ),
        ("valid-before=\"2999010110\"", "cannot be read"),
        ("cert-authority", "cannot be read"),
    ] {
        publish(&w, &[("signers", &format!("dev@x {options} {key}\n"))]);
        w.rt("status").exits(1).says(why);
    }
    publish(
        &w,
        &[(
            "signers",
            &format!(
                "dev@x valid-after=\"20200101\" {}\n",
                key.replacen("ssh-", "new-", 1)
            ),
        )],
    );
    w.rt("status").exits(1).says("cannot be read");
    publish(
        &w,
        &[(
            "signers",
            &format!("dev@x valid-after=\"20200101\" {key}\n"),
        )],
    );
    w.rt("status").ok();
    w.git("switch -q main && ssh-keygen -qk -f revoked ../dev.pub && git add revoked");
    publish(&w, &[("other", "")]);
    w.rt("status").exits(1).says("is revoked");
}

#[test]
fn a_typo_in_the_policy_lifts_no_restriction() {
    let (w, _) = team("");
    w.reviewed(&[("a.py", "a = 1\n")]);
    for policy in
        ["", "typo = 1\n"].map(|typo| format!("{POLICY}adversarial_signers = ['ci@x']\n{typo}"))
    {
        publish(&w, &[(".redteam.toml", &policy)]);
    }
    w.rt("status")
        .exits(1)
        .says("not among gate.adversarial_signers");

    let w = World::new();
    w.reviewed(&[("a.py", "a = 1\n")]);
    publish(&w, &[(".redteam.toml", &format!("{POLICY}typo = 1\n"))]);
    w.rt("status").exits(1).says("it is unsigned");
}

#[test]
fn with_no_trunk_the_published_commit_below_says_who_may_sign() {
    let (w, _) = team("");
    w.reviewed(&[("a.py", "a = 1\n")]);
    w.git("update-ref refs/remotes/origin/stable main && git remote set-head origin -d && git update-ref -d refs/remotes/origin/main");
    w.rt("status").ok();
    forge(&w, str::to_owned, "ssh", &format!("echo other | {AS_DEV}"));
    w.refused("HEAD").says("forged");
}

#[test]
fn the_unsigned_review_of_the_policy_itself_is_not_blamed_for_what_follows() {
    let w = World::new();
    w.reviewed(&[(".redteam.toml", POLICY)]);
    w.git("push -q origin HEAD:main");
    w.commit(&[("a.py", "a = 1\n")]);
    let said = w.rt("status").exits(1).says("no sign-off").stdout.clone();
    assert!(!said.contains("unsigned"), "{said}");
}

#[test]
fn an_openpgp_signature_counts_only_while_its_key_does_and_for_our_purpose() {
    struct Agent<'a>(&'a World);
    impl Drop for Agent<'_> {
        fn drop(&mut self) {
            self.0.sh("gpgconf --kill all");
        }
    }
    let (w, _) = team("revoked_signers = 'revoked'\nadversarial_signers = ['dev@x', 'old@x']\n");
    let _agent = Agent(&w);
    let long_ago = "--faked-system-time 20200101T000000";
    for (name, time, expiry) in [
        ("dev", "", "never"),
        ("other", "", "never"),
        ("old", long_ago, "1y"),
    ] {
        w.sh(&format!(
            "gpg --batch {time} --passphrase '' --quick-generate-key {name}@x ed25519 sign {expiry}"
        ))
        .ok();
    }
    let key = |name: &str| {
        w.sh(&format!("gpg --export {name}@x | base64 | tr -d '\\n'"))
            .ok()
            .stdout
    };
    let list = || {
        ["other", "dev", "old"]
            .map(|name| format!("{name}@x openpgp {}\n", key(name)))
            .concat()
    };
    let print = w
        .sh("gpg --with-colons -k dev@x | awk -F: '/^fpr/ {printf \"%s\", $10}'")
        .ok()
        .stdout;
    w.git("config --global gpg.format openpgp && git config --global user.signingkey dev@x");
    publish(&w, &[("signers", &list())]);
    w.reviewed(&[("a.py", "a = 1\n")]);
    w.rt("sync").ok();
    in_ci(&w, 0);

    let sign = |more: &str| {
        format!("gpg --armor --detach-sign --sig-notation namespace@git-redteam.invalid={more}")
    };
    let signed_by = |signer: &str| {
        forge(&w, str::to_owned, "openpgp", signer);
        w.rt("status")
    };
    w.git("push -q origin :work");
    signed_by(&sign("elsewhere -u dev@x"))
        .exits(1)
        .says("forged");
    signed_by(&format!("echo other | {}", sign("git-redteam -u dev@x")))
        .exits(1)
        .says("forged");
    signed_by(&sign("git-redteam -u other@x"))
        .exits(1)
        .says("signed by other@x, who is not among");
    signed_by(&sign(&format!(
        "git-redteam -u old@x {}",
        long_ago.replace("0101", "0102")
    )))
    .exits(1)
    .says("has expired");
    signed_by(&sign("git-redteam -u dev@x")).ok();
    for revoked in [print.clone(), key("dev")] {
        publish(&w, &[("revoked", &revoked)]);
        w.rt("status").exits(1).says("is revoked");
    }
    w.sh(&format!(
        "sed 's/^:-/-/' ~/.gnupg/openpgp-revocs.d/{print}.rev | gpg --batch --import"
    ))
    .ok();
    publish(&w, &[("revoked", "\n"), ("signers", &list())]);
    w.rt("status").exits(1).says("is revoked");
}
