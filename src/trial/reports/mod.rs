//! Failures from any source as one list, each in the class of its root cause.

mod cases;
mod classes;
pub mod junit;
mod list;
mod outline;
pub mod printed;
mod source;
#[cfg(test)]
mod tests;

use std::fs;
use std::fs::File;
use std::io::{BufRead, ErrorKind, Read};
use std::path::{Path, PathBuf};

use source::Source;

use crate::base::{Context, Error, Result, SAVE_AS_UTF_8, reports_matching};
use crate::rules::compare::Failure;

/// What is wrong with a file of failures, at the line that was read last.
#[derive(Debug, derive_more::Display)]
pub enum Malformed {
    Io(std::io::Error),
    #[display("the file is empty")]
    Empty,
    #[display("the XML is malformed or cut off: {_0}")]
    Xml(quick_xml::Error),
    #[display("an attribute is malformed: {_0}")]
    Attribute(quick_xml::events::attributes::AttrError),
    #[display("the report is cut off: it ends inside an element")]
    CutOff,
    #[display("this is no JUnit report: it has no <testsuite>")]
    NoSuite,
    #[display("this is no JUnit report: it starts with <{_0}>")]
    OtherRoot(String),
    #[display("elements are nested more than {_0} deep")]
    TooDeep(usize),
    #[display("a <testcase> is inside another")]
    NestedCase,
    #[display("there are more than {_0} cases")]
    TooManyCases(usize),
    #[display("this is no whole JSON object: {}", _0.to_string().replace("line 1 ", ""))]
    Json(serde_json::Error),
    #[display("this is a JSON array, and not one object a line")]
    JsonArray,
    #[display("it has no {_0}")]
    Lacks(&'static str),
    #[display("the id {_0} is used twice")]
    RepeatedId(String),
    #[display("it says that tests failed, but no line up to here names one in a form that we know")]
    UnnamedFailure,
    #[display("the log is cut off: it has fewer results than its plan announces")]
    ShortOfItsPlan,
    #[display("no line up to here names a test")]
    NoTest,
}

/// Each path is a file, whose content tells its format, or a folder or a glob of JUnit reports.
pub fn read(paths: &[PathBuf]) -> Result<Vec<Failure>> {
    let mut failures = Vec::new();
    for path in paths {
        let mut files = reports_matching(Path::new("."), path);
        if let Some(files) = &mut files {
            files.retain(|file| fs::read(file).is_ok_and(|bytes| junit::is_one(&bytes)));
        }
        if files.as_ref().is_some_and(Vec::is_empty) {
            return Err(
                Error::usage(format!("there is no JUnit report in {}", path.display()))
                    .hint("run the tests again, and check where they write their reports"),
            );
        }
        for file in files.unwrap_or_else(|| vec![path.clone()]) {
            let name = file.display().to_string();
            failures.extend(parse(
                &name,
                File::open(&file).cannot(format_args!("read {name}"))?,
            )?);
        }
    }
    Ok(failures)
}

pub fn parse(name: &str, input: impl Read) -> Result<Vec<Failure>> {
    let mut source = Source::new(input).map_err(|cause| {
        let error = Error::usage(format!("cannot read {name}: {cause}"));
        if cause.kind() == ErrorKind::InvalidData {
            error.hint(SAVE_AS_UTF_8)
        } else {
            error
        }
    })?;
    let (read, hint) = match source
        .first_character()
        .cannot(format_args!("read {name}"))?
    {
        None => (
            Err(Malformed::Empty),
            "run the tests again, and check that they write it",
        ),
        Some(b'<') => (
            junit::failures(&mut source, |_, _| {}),
            "run the tests again, and pass their whole JUnit report",
        ),
        Some(b'{') => (
            cases::failures(&mut source),
            "write one object a line, with id, text, class, kind, target and oracle",
        ),
        Some(_) => (
            list::failures(&mut source),
            "pass a JUnit report, a failures.jsonl, or one test id a line",
        ),
    };
    read.map_err(|why| {
        let message = format!("{name}:{}: {why}", source.line());
        if source.is_line_invalid() {
            return Error::usage(format!("{message}; the line has bytes that are not UTF-8"))
                .hint(SAVE_AS_UTF_8);
        }
        Error::usage(message).hint(hint)
    })
}

/// Stops at the first line that `each` objects to, so that the source still knows its number.
fn each_line(
    source: &mut Source<'_>,
    mut each: impl FnMut(&str) -> Result<(), Malformed>,
) -> Result<(), Malformed> {
    let mut line = String::new();
    while source.read_line(&mut line).map_err(Malformed::Io)? > 0 {
        line.split(['\r', '\n'])
            .filter(|part| !part.trim().is_empty())
            .try_for_each(&mut each)?;
        line.clear();
        source.next_piece();
    }
    Ok(())
}
