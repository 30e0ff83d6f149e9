//! What one line of source defines and uses, told without a grammar.

use std::ops::Range;

use crate::base::Syntax;
use crate::base::syntax::is_word;

/// Languages whose files can use each other's names.
#[derive(Debug, PartialEq, Eq)]
pub struct Language {
    pub extensions: &'static str,
    /// Words that the name of a function follows.
    functions: &'static str,
    /// Words that the name of a type or a constant follows.
    others: &'static str,
    syntax: Syntax,
    unmarked: Unmarked,
}

/// Functions that no keyword announces.
#[derive(Debug, PartialEq, Eq)]
enum Unmarked {
    None,
    AfterType,
    Methods,
}

const fn language(syntax: Syntax, words: [&'static str; 3], unmarked: Unmarked) -> Language {
    let [extensions, functions, others] = words;
    Language {
        extensions,
        functions,
        others,
        syntax,
        unmarked,
    }
}

pub static LANGUAGES: [Language; 11] = [
    language(
        Syntax::C,
        ["c h cc cpp cxx hh hpp", "define", "struct enum union class"],
        Unmarked::AfterType,
    ),
    language(
        Syntax::Rust,
        [
            "rs",
            "fn macro_rules",
            "struct enum union trait type const static",
        ],
        Unmarked::None,
    ),
    language(Syntax::Python, ["py pyi", "def", "class"], Unmarked::None),
    language(
        Syntax::JavaScript,
        [
            "js jsx mjs cjs ts tsx mts cts",
            "function",
            "class interface enum type",
        ],
        Unmarked::Methods,
    ),
    language(Syntax::Go, ["go", "func", "type const var"], Unmarked::None),
    language(
        Syntax::Java,
        [
            "java kt scala",
            "fun def",
            "class interface enum record object trait",
        ],
        Unmarked::AfterType,
    ),
    language(
        Syntax::CSharp,
        ["cs", "", "class interface enum record struct"],
        Unmarked::AfterType,
    ),
    language(Syntax::Ruby, ["rb", "def", "class module"], Unmarked::None),
    language(
        Syntax::Php,
        ["php", "function", "class interface trait enum const"],
        Unmarked::None,
    ),
    language(
        Syntax::Java,
        ["swift", "func", "class struct enum protocol typealias"],
        Unmarked::None,
    ),
    language(Syntax::Lua, ["lua", "function", ""], Unmarked::None),
];

/// Words that may stand before the keyword of a definition.
const MODIFIERS: &str = "abstract async case const crate data declare default export extern final inline internal \
    local open override partial private protected pub public sealed static super suspend typedef unsafe";
const STATEMENTS: &str = "assert await case catch defined delete do elif else except for foreach func function goto if \
    lock match new return sizeof super switch synchronized throw try typeof using when while with yield";

#[derive(Debug, PartialEq, Eq)]
pub struct Defined<'a> {
    pub name: &'a str,
    pub is_function: bool,
}

fn among(list: &str, word: &str) -> bool {
    list.split(' ').any(|own| own == word)
}

fn is_constant(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_uppercase()) && !name.contains(char::is_lowercase)
}

impl Language {
    fn is_c(&self) -> bool {
        self.syntax == Syntax::C
    }

    pub fn defines<'a>(&self, line: &'a str) -> Option<Defined<'a>> {
        let words = self.syntax.words(line);
        let first = words
            .iter()
            .position(|word| !among(MODIFIERS, &line[word.clone()]))?;
        let tail = line[words.last()?.end..]
            .split(self.syntax.line_comment())
            .next()?
            .split("/*")
            .next()?
            .trim_end();
        let is_statement = tail.ends_with(';');
        let at_margin = !line.starts_with([' ', '\t']);
        let found = |word: &Range<usize>, is_function| {
            Some(Defined {
                name: &line[word.clone()],
                is_function,
            })
        };
        let opens = |word: &&Range<usize>| line[word.end..].trim_start().starts_with('(');

        let lead = &line[words[first].clone()];
        if among(self.functions, lead) {
            // A receiver or an owner may stand before the name.
            let next = words.get(first + 1)?;
            let gap = line[words[first].end..next.start].trim();
            let is_owned = line[next.end..].starts_with(['.', ':']) && gap.is_empty();
            return match gap {
                "(" if line.starts_with("func (") => {
                    found(words[first + 1..].iter().find(opens)?, true)
                }
                "<" => found(words[first + 1..].iter().find(opens)?, true),
                _ if is_owned => found(words.get(first + 2)?, true),
                "" | "!" | "*" | "&" => found(next, true),
                _ => None,
            };
        }
        for pair in words.windows(2).take(first + 1) {
            let keyword = &line[pair[0].clone()];
            let name = &pair[1];
            let after = line[name.end..].trim_start();
            let is_next = line[pair[0].end..name.start].trim().is_empty()
                && !among(MODIFIERS, &line[name.clone()]);
            // In C, `struct x` far more often uses the type.
            let is_use = self.is_c() && !(after.is_empty() || after.starts_with(['{', ':']));
            if among(self.others, keyword) && is_next && !is_use {
                return found(name, false);
            }
        }
        let after = line[words[first].end..].trim_start();
        let is_bound =
            after.starts_with(['=', ':']) && !after.starts_with("==") && after.contains('=');
        if at_margin && is_bound && (first > 0 || is_constant(lead)) {
            return found(
                &words[first],
                after.contains("=>") || after.contains("function"),
            );
        }

        let name = words.iter().find(opens)?;
        let before = line[..name.start].trim();
        let is_plain = before
            .bytes()
            .all(|byte| is_word(byte) || b" \t*&:<>[],?~".contains(&byte))
            && !before.contains("&&")
            && !before.ends_with("->")
            && !words
                .iter()
                .take_while(|word| word.end <= name.end)
                .any(|word| among(STATEMENTS, &line[word.clone()]));
        let is_typed =
            before.bytes().next().is_some_and(is_word) && !before.ends_with([',', ':', '<']);
        let is_function = match self.unmarked {
            Unmarked::None => false,
            Unmarked::AfterType => is_typed || (at_margin && !is_constant(&line[name.clone()])),
            Unmarked::Methods => {
                !at_margin
                    && tail.ends_with('{')
                    && line.matches('(').count() == line.matches(')').count()
            }
        };
        if is_function && is_plain && !is_statement {
            found(name, true)
        } else {
            None
        }
    }

    /// The names that a line calls, and the types and constants that it names.
    pub fn uses<'a>(&self, line: &'a str) -> Vec<&'a str> {
        let own = self.defines(line).map(|defined| defined.name);
        // A prototype.
        if self.is_c()
            && !line.starts_with([' ', '\t', '#'])
            && own.is_none()
            && !line.contains('=')
        {
            return Vec::new();
        }
        let is_used = |word: &Range<usize>| {
            let before = &line[..word.start];
            let name = &line[word.clone()];
            let after = &line[word.end..];
            ["(", "!(", "![", "::<"]
                .iter()
                .any(|call| after.starts_with(call))
                || name.starts_with(char::is_uppercase)
                || before.ends_with("struct ")
                || before.ends_with("enum ")
        };
        let names = self
            .syntax
            .words(line)
            .into_iter()
            .filter(is_used)
            .map(|word| &line[word]);
        names
            .filter(|&name| Some(name) != own && !among(STATEMENTS, name))
            .collect()
    }

    /// Whether no other file can call what this line defines, unless it includes this one.
    pub fn is_private(&self, line: &str) -> bool {
        (self.is_c() && line.starts_with("static ")) || line.trim_start().starts_with("private ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(extension: &str) -> &'static Language {
        LANGUAGES
            .iter()
            .find(|language| among(language.extensions, extension))
            .unwrap()
    }

    #[test]
    fn definitions_are_told_from_uses() {
        let cases: [(&str, &[&str], &[&str]); 11] = [
            (
                "c",
                &[
                    "static struct a *it(int b,",
                    "it(void)",
                    "#define it(a) b(a)",
                    "struct it {",
                ],
                &[
                    "int it(void);",
                    "\tit(a) {",
                    "\tstruct it *a;",
                    "\treturn it(a,",
                    "\t    a && it(b)) {",
                    " * it(a)",
                ],
            ),
            (
                "cpp",
                &["void A::it(int b) {", "  int it() const {"],
                &["  A::it(b,", "  a->it(b,"],
            ),
            (
                "rs",
                &[
                    "    pub(crate) const fn it<'a>(",
                    "macro_rules! it {",
                    "pub const it: u8 = 1;",
                    "struct it;",
                ],
                &[
                    "    it(a)",
                    "// fn it()",
                    "impl it {",
                    "    let a = \"fn it()\";",
                ],
            ),
            (
                "py",
                &["    async def it(a):", "class it(A):"],
                &["it(a)", "# def it():", "    A = it()"],
            ),
            (
                "ts",
                &[
                    "export default function it(a) {",
                    "export const it = (a) => {",
                    "  async it(a: A): B {",
                ],
                &["  if (it(a)) {", "  it('a', () => {", "  const a = it(b);"],
            ),
            (
                "go",
                &[
                    "func it(a A) {",
                    "func (a *A) it(b B) {",
                    "type it struct {",
                ],
                &["\tfunc(a A) {", "\tit(a)"],
            ),
            (
                "java",
                &["  public List<A> it(B b) {", "final class it {"],
                &["  new it(a) {", "  A a = it(b,"],
            ),
            (
                "cs",
                &["    public async Task<A> it(B b)"],
                &["    await it(b)"],
            ),
            (
                "rb",
                &["  def self.it(a)", "  def it", "module it"],
                &["  it(a)"],
            ),
            (
                "php",
                &["  public static function it($a) {"],
                &["  $a = it($b);"],
            ),
            (
                "lua",
                &["local function it(a)", "function M.it(a)"],
                &["-- function it()"],
            ),
        ];
        for (extension, definitions, others) in cases {
            let name = |line| of(extension).defines(line).map(|defined| defined.name);
            for line in definitions {
                assert_eq!(name(line), Some("it"), "{line}");
            }
            for line in others {
                assert_eq!(name(line), None, "{line}");
            }
        }
    }

    #[test]
    fn strings_comments_and_prototypes_use_nothing() {
        assert_eq!(
            of("rs").uses(r#"fn a<'b>(c: Dé) { e!("f(\"g("); h('"', MAX) } // i()"#),
            ["Dé", "e", "h", "MAX"]
        );
        assert_eq!(of("py").uses("if(a('b()')): # c()"), ["a"]);
        assert_eq!(
            of("c").uses("\tstruct a *b = /* c() */ d(\"é\\"),
            ["a", "d"]
        );
        assert_eq!(of("js").uses("a(`${b()}`)"), ["a", "b"]);
        assert!(of("c").uses("int a(void);").is_empty());
    }
}
