//! Filling in a prompt's template. A value is written as it is, and never read as a template itself.

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior, Value};

use crate::base::markdown::as_data;

/// A tag on a line of its own leaves no line behind, and `{{ text | data }}` puts text between the data markers.
///
/// Only text that is compiled in can be a template, so one that does not render is a bug.
pub fn render(template: &'static str, values: Value) -> String {
    let mut engine = Environment::new();
    engine.set_undefined_behavior(UndefinedBehavior::Strict);
    engine.add_filter("data", |text: &str| as_data(text).trim_end().to_owned());
    let syntax = SyntaxConfig::builder()
        .trim_blocks(true)
        .keep_trailing_newline(true)
        .build();
    engine.set_syntax(syntax.expect("the delimiters are the default ones"));
    engine
        .render_str(template, values)
        .expect("a prompt's template fits its values")
}
