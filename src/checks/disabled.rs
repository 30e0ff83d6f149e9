//! Finds tests that a change focuses or switches off.

use std::collections::HashMap;

use super::{Check, FileText, Hit, QUOTE_LIMIT, path};
use crate::base::syntax::FILLER;
use crate::base::{RepoPath, Syntax};

const FOCUSED: &str = "The runner leaves out the other tests and still reports success, so a regression goes \
                       unnoticed. Remove the focus.";
const SKIPPED: &str = "The test no longer runs, so the suite passes whether or not the behaviour works. \
                       Switch it on again, or say on this line why it is off.";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Focus,
    Skip,
    ExplainedSkip,
}

/// A line that changes which tests run.
struct Switch<'a> {
    index: usize,
    effect: Effect,
    /// The line, and the one that names its test. Both stay the same when the test moves.
    identity: (&'a str, &'a str),
}

pub fn inspect(path: &RepoPath, file: &FileText<'_>) -> Vec<Hit> {
    let Some(syntax) = Syntax::of(path) else {
        return Vec::new();
    };
    if path::is_fixture(path) {
        return Vec::new();
    }
    let new = switches(syntax, file.new);
    if !new.iter().any(|switch| file.adds(switch.index)) {
        return Vec::new();
    }
    let old = switches(syntax, file.old);
    let mut growth: HashMap<_, isize> = HashMap::new();
    for switch in &new {
        *growth.entry(switch.identity).or_default() += 1;
    }
    for switch in &old {
        *growth.entry(switch.identity).or_default() -= 1;
    }
    // With no more skips than before, a test that was already off has probably been renamed.
    let skips = |switches: &[Switch<'_>]| {
        switches
            .iter()
            .filter(|switch| switch.effect == Effect::Skip)
            .count()
    };
    let more_skips = skips(&new) > skips(&old);

    let is_new =
        |switch: &&Switch<'_>| file.adds(switch.index) && growth.get(&switch.identity) > Some(&0);
    let hit = |switch: &Switch<'_>| {
        let (blocking, title, scenario) = match switch.effect {
            Effect::Focus => (true, "Focused test", FOCUSED),
            Effect::Skip => (more_skips, "Test switched off", SKIPPED),
            Effect::ExplainedSkip => (
                false,
                "Test switched off",
                "The test no longer runs. Check that the reason holds.",
            ),
        };
        Hit::new(Check::DisabledTest, blocking, switch.index, title, scenario)
    };
    new.iter().filter(is_new).map(hit).collect()
}

fn switches(syntax: Syntax, text: &str) -> Vec<Switch<'_>> {
    let code = syntax.code_only(text);
    let mut found: Vec<Switch<'_>> = Vec::new();
    // The switches from here on are attributes whose test is still to come.
    let mut unnamed = 0;
    // The lines that enclose the current one, by indentation.
    let mut blocks: Vec<(usize, Block)> = Vec::new();
    for (index, (line, code)) in text.split('\n').zip(code.split('\n')).enumerate() {
        let indent = code.len() - code.trim_start().len();
        let commented = line.trim_end().len() > code.trim_end().len();
        let line = line.trim();
        let code = code.trim();
        // The end of a signature that spans lines, or a brace of its own, opens no block of its own.
        if code.is_empty() || code.starts_with([FILLER, ')']) || code == "{" {
            continue;
        }
        blocks.truncate(blocks.partition_point(|&(outer, _)| outer < indent));
        let mut block = blocks.last().map_or(Block::Other, |&(_, block)| block);
        let opened = Block::opened_by(code);
        blocks.push((indent, opened));

        let is_attribute = code.starts_with(['@', '#', '[']);
        if !is_attribute {
            let name = &line[..line.floor_char_boundary(QUOTE_LIMIT)];
            for switch in &mut found[unnamed..] {
                switch.identity.1 = name;
            }
        }
        let effect = code.split(['{', ';']).find_map(|statement| {
            let effect = effect_of(syntax, statement.trim(), block);
            block = opened;
            effect
        });
        let is_conditional = code.contains(" if ") || code.contains(" unless ");
        if let Some(effect) = effect
            && !is_conditional
        {
            let effect = if effect == Effect::Skip && commented {
                Effect::ExplainedSkip
            } else {
                effect
            };
            found.push(Switch {
                index,
                effect,
                identity: (line, ""),
            });
        }
        if !is_attribute {
            unnamed = found.len();
        }
    }
    found
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Block {
    Test,
    Condition,
    Other,
}

impl Block {
    fn opened_by(code: &str) -> Self {
        const CONDITIONS: &[&str] = &[
            "if", "else", "elif", "elsif", "unless", "case", "except", "catch",
        ];
        const TESTS: &[&str] = &[
            "func Test",
            "t.Run(",
            "def test",
            "async def test",
            "public function test",
        ];
        let code = code.trim_start_matches(['}', '#', ' ']);
        if CONDITIONS
            .iter()
            .any(|word| after_word(code, word).is_some())
        {
            Self::Condition
        } else if TESTS.iter().any(|start| code.starts_with(start))
            || ["it", "test", "TEST", "TEST_F"]
                .iter()
                .any(|word| after_word(code, word).is_some())
        {
            Self::Test
        } else {
            Self::Other
        }
    }
}

fn effect_of(syntax: Syntax, statement: &str, block: Block) -> Option<Effect> {
    // Marks switch off the test that they stand on. Calls do so only straight from its body: elsewhere, something
    // decides whether they are reached.
    let (marks, calls): (&[&str], &[&str]) = match syntax {
        Syntax::C => (&[], &["GTEST_SKIP"]),
        Syntax::CSharp => (
            &["[Ignore", "[Test, Ignore", "[Fact(Skip", "[Theory(Skip"],
            &[],
        ),
        Syntax::Go => (&[], &["t.Skip", "t.Skipf", "t.SkipNow"]),
        Syntax::Java => (
            &[
                "@Disabled",
                "@Ignore",
                "@Test @Disabled",
                "@Test @Ignore",
                "@Test(enabled = false",
            ],
            &[],
        ),
        Syntax::JavaScript => (&[], &["this.skip()", "test.skip()"]),
        Syntax::Php => (&[], &["$this->markTestSkipped", "self::markTestSkipped"]),
        Syntax::Python => (
            &[
                "@pytest.mark.skip",
                "@mark.skip",
                "@unittest.skip",
                "@skip",
                "pytestmark = pytest.mark.skip",
            ],
            &["pytest.skip", "self.skipTest", "raise unittest.SkipTest"],
        ),
        Syntax::Ruby => (&[], &["skip"]),
        Syntax::Rust => (&["#[ignore", "#[test] #[ignore"], &[]),
        Syntax::Lua | Syntax::Shell => return None,
    };
    let calls = if block == Block::Test { calls } else { &[] };
    let effect = match marks
        .iter()
        .chain(calls)
        .find_map(|word| after_word(statement, word))
    {
        Some(arguments) if gives_reason(arguments) => Effect::ExplainedSkip,
        Some(_) => Effect::Skip,
        None if matches!(syntax, Syntax::JavaScript | Syntax::Ruby) => declaration(statement)?,
        None if syntax == Syntax::C
            && statement.starts_with("TEST")
            && statement.contains(" DISABLED_") =>
        {
            Effect::Skip
        }
        None => return None,
    };
    (effect == Effect::Focus || block != Block::Condition).then_some(effect)
}

/// Reads a test or a group declared in the manner of Jest, Mocha and RSpec.
fn declaration(statement: &str) -> Option<Effect> {
    const NAMES: &[&str] = &["it", "test", "describe", "context", "suite", "specify"];
    let (callee, arguments) = statement.split_at(statement.find(|c| !is_word(c) && c != '.')?);
    let has = |modifier| callee.split('.').skip(1).any(|part| part == modifier);
    let first = arguments.trim_start_matches(['(', ' ']);
    // Without a title, the first argument of a skip is its condition, and `fit` is some other function.
    let titled = has("each") || first.starts_with(['"', '\'', '`']) || arguments == "(";
    let name = callee.split('.').next()?;
    if NAMES.contains(&name) {
        if has("only") && arguments.starts_with(['(', '`']) {
            return Some(Effect::Focus);
        }
        return (titled && (has("skip") || has("fixme"))).then_some(Effect::Skip);
    }
    let has_body =
        arguments.contains("=>") || arguments.contains("function") || arguments.ends_with(" do");
    match name
        .split_at_checked(1)
        .filter(|(_, name)| NAMES.contains(name))?
    {
        ("f", "it") => (titled && has_body).then_some(Effect::Focus),
        ("f", _) => (titled || has_body).then_some(Effect::Focus),
        ("x", _) => (titled || has_body).then_some(Effect::Skip),
        _ => None,
    }
}

/// Whether there is anything in `arguments` but brackets and an empty string. An open bracket has it on the next line.
fn gives_reason(arguments: &str) -> bool {
    let arguments = arguments
        .split(']')
        .next()
        .unwrap_or_default()
        .replace("reason", "");
    arguments.ends_with('(') || arguments.contains(|c| c == FILLER || is_word(c))
}

fn after_word<'a>(code: &'a str, word: &str) -> Option<&'a str> {
    code.strip_prefix(word)
        .filter(|rest| !rest.starts_with(|c| is_word(c) || c == '.'))
}

fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;

    #[test]
    fn switches() {
        assert_inspects(&[
            (BLOCKS, "a.ts", "it.only('a', () => {}) // for now\n"),
            (
                BLOCKS,
                "a.js",
                "describe('a', () => { test.concurrent.only.each([1])('b', f) })\n",
            ),
            (BLOCKS, "a.js", "fdescribe('a', f)\n"),
            (BLOCKS, "a.js", "fit('a', () => {})\n"),
            (BLOCKS, "a.js", "xit('a', f)\n"),
            (BLOCKS, "a.js", "describe.skip(\n  'a', f)\n"),
            (BLOCKS, "a.rb", "xit 'a' do\nend\n"),
            (BLOCKS, "a.rs", "#[test]\n#[ignore]\nfn a() {}\n"),
            (BLOCKS, "a.py", "@pytest.mark.skip\ndef test_a(): pass\n"),
            (BLOCKS, "a.py", "@unittest.skip('')\ndef test_a(): pass\n"),
            (BLOCKS, "A.java", "@Disabled\nvoid a() {}\n"),
            (BLOCKS, "A.cs", "[Ignore]\nvoid A() {}\n"),
            (BLOCKS, "a.cc", "TEST(A, DISABLED_B) {}\n"),
            (
                BLOCKS,
                "a_test.go",
                "func TestA(t *testing.T) {\n\tt.Skip()\n}\n",
            ),
            (
                MINOR,
                "a_test.go",
                "func TestA(t *testing.T) { t.Skip(\"flaky\") }\n",
            ),
            (MINOR, "a.rs", "#[ignore = \"slow\"]\n"),
            (MINOR, "a.rs", "#[ignore] // slow\n"),
            (MINOR, "a.py", "@pytest.mark.skip(\n    reason='slow')\n"),
            (
                QUIET,
                "a_test.go",
                "func TestA(t *testing.T) {\n\tif short {\n\t\tt.Skip()\n\t}\n}\n",
            ),
            (
                QUIET,
                "a_test.go",
                "func TestA(t *testing.T) {\n\tif short { t.Skip() }\n}\n",
            ),
            (QUIET, "a.rb", "it 'a' do\n  skip if windows?\nend\n"),
            (
                QUIET,
                "a.py",
                "@pytest.mark.skipif(WIN)\n@unittest.skipIf(WIN)\n'''\n@unittest.skip\n'''\n",
            ),
            (
                QUIET,
                "a.rs",
                "#[cfg_attr(miri, ignore)]\nconst A: &str = r#\"\n#[ignore]\n\"#;\nlet a = b.skip(1);\n",
            ),
            (
                QUIET,
                "a.js",
                "// it.only('a')\nconst a = `\nit.only('a')`\nfit('line', points)\nexit('a')\n",
            ),
            (
                QUIET,
                "a.js",
                "test.skip(isMac, 'no')\nconst run = ok ? it : it.skip\nif (a) {\n  it.skip('a', f)\n}\n",
            ),
            (QUIET, "A.java", "@DisabledOnOs(MAC)\n"),
            (QUIET, "a.md", "it.only('a', f)\n"),
        ]);
    }

    #[test]
    fn only_a_new_skip_blocks() {
        let old = "#[ignore]\nfn a() {}\nfn b() {}\n";
        for (expected, new) in [
            (QUIET, "fn b() {}\n  #[ignore]\n  fn a() {}\n"),
            (MINOR, "#[ignore]\nfn renamed() {}\nfn b() {}\n"),
            (BLOCKS, "#[ignore]\nfn a() {}\n#[ignore]\nfn b() {}\n"),
        ] {
            assert_eq!(
                gravest(&inspect_change("a.rs", old, new)),
                expected,
                "{new}"
            );
        }
    }
}
