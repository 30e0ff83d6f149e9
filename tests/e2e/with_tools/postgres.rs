//! A small application on a real PostgreSQL, started by the manual's own recipe.

use serde_json::json;

use crate::support::{World, tools};

const SCHEMA: &str = "CREATE TABLE orders (customer text, cents int, is_paid bool);\n";
const SHOP: &str = r#"
import os, subprocess

def sql(query):
    return subprocess.check_output(["psql", os.environ["DATABASE_URL"], "-qAtc", query], text=True).strip()

def order(customer, cents, is_paid):
    sql(f"INSERT INTO orders VALUES ('{customer}', {cents}, {is_paid})")

def owed(customer):
    return int(sql(f"SELECT coalesce(sum(cents), 0) FROM orders WHERE customer = '{customer}' AND NOT is_paid"))
"#;
/// It fails in a database that an earlier run has used.
const TEST: &str = "import shop\n\ndef test_adds_up():\n    shop.order('ann', 5, False)\n    assert shop.owed('ann') == 5\n";
const PROOF: &str =
    "python3 -c \"import shop; shop.order('bo', 7, True); assert shop.owed('bo') == 0\"";

#[test]
#[ignore = "needs .ci/tools"]
fn a_bug_in_a_query_is_shown_fixed_and_proven() {
    let manual = include_str!("../../../docs/tests.md");
    let mut blocks = manual
        .split("```toml\n")
        .filter_map(|rest| rest.split("```").next());
    let recipe = blocks
        .find(|block| block.starts_with("[test]") && block.contains("initdb"))
        .unwrap();
    for mechanism in ["bubblewrap", "landlock"] {
        let requirements = format!(
            "--no-index\n--find-links {}/wheels\npytest\n",
            tools().display()
        );
        let files = [
            ("schema.sql", SCHEMA),
            ("shop.py", SHOP),
            ("test_shop.py", TEST),
            ("requirements.txt", &requirements),
        ];
        let w = World::with(&[], &files);
        let wheels = tools().join("wheels");
        w.clone_config(&format!(
            "{recipe}\n[sandbox]\nmechanism = '{mechanism}'\nread = [{wheels:?}]\n"
        ));
        assert_eq!(w.json("test --save", 0)["passed"], 1);

        let flawed = SHOP.replace(" AND NOT is_paid\"))", "\"))  # FLAW[paid]");
        let mend = "sed -i 's/\"))  # mended/ AND is_paid IS FALSE\"))/' shop.py";
        w.plan(json!({"proof": PROOF, "edit": mend}));
        w.blocked(&[("shop.py", &flawed)]);
        assert_eq!(w.json("status", 1)["findings"][0]["evidence_kind"], "ran");
        w.rt("loop").ok();
        assert!(
            w.git("log -1")
                .contains("1 test passed, with no regression")
        );
        assert_eq!(w.calls("verifier").len(), 1, "the proof closes it");
    }
}
