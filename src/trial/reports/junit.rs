//! JUnit XML as runners write it. The totals that a report declares are often wrong, so only its cases count.

use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use super::source::Source;
use super::{Failure, Malformed, classes};
use crate::base::{clip, clip_middle, decode_lossy, squeeze};
use crate::checks::mask;
use crate::rules::compare::Outcome;

const DEEPEST: usize = 100;
const MOST_CASES: usize = 2_000_000;
/// Failures after these keep only the start of their message, which bounds the memory.
const TOLD_IN_FULL: usize = 1000;
const MESSAGE: usize = 4000;

/// Tells a report from the other XML that runners leave beside it.
pub fn is_one(bytes: &[u8]) -> bool {
    decode_lossy(&bytes[..bytes.len().min(4096)]).contains("<testsuite")
}

/// Tells `each` of every case, and returns those that failed. An error comes with its line.
pub fn read(
    report: &[u8],
    each: impl FnMut(&str, Outcome),
) -> Result<Vec<Failure>, (usize, Malformed)> {
    let mut source = Source::new(report).map_err(|cause| (1, Malformed::Io(cause)))?;
    failures(&mut source, each).map_err(|fault| (source.line(), fault))
}

pub(super) fn failures(
    source: &mut Source<'_>,
    each: impl FnMut(&str, Outcome),
) -> Result<Vec<Failure>, Malformed> {
    let mut reader = Reader::from_reader(source);
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = true;
    let mut walk = Walk {
        each,
        open: Vec::new(),
        test: None,
        failures: Vec::new(),
        cases: 0,
        started: false,
    };
    let mut buffer = Vec::new();
    loop {
        let event = reader.read_event_into(&mut buffer);
        match event.map_err(Malformed::Xml)? {
            Event::Start(tag) => walk.enter(&tag)?,
            Event::End(_) => walk.leave()?,
            Event::Text(text) => walk.say(&text),
            Event::CData(text) => walk.say(&text),
            Event::GeneralRef(name) => walk.say(&unescaped(&format!("&{};", &*name))),
            Event::Eof => break,
            _ => {}
        }
        buffer.clear();
        reader.get_mut().next_piece();
    }
    if !walk.open.is_empty() {
        return Err(Malformed::CutOff);
    }
    if !walk.started {
        return Err(Malformed::NoSuite);
    }
    classes::join_by_cause(&mut walk.failures);
    Ok(walk.failures)
}

enum Element {
    Suite(String),
    Case,
    Fault,
    /// A fault of a whole suite, which stands for a case.
    SuiteFault,
    Other,
}

struct Walk<F> {
    each: F,
    open: Vec<Element>,
    test: Option<(Failure, Outcome)>,
    failures: Vec<Failure>,
    cases: usize,
    started: bool,
}

impl<F: FnMut(&str, Outcome)> Walk<F> {
    fn enter(&mut self, tag: &BytesStart<'_>) -> Result<(), Malformed> {
        if self.open.len() == DEEPEST {
            return Err(Malformed::TooDeep(DEEPEST));
        }
        let name = tag.local_name().into_inner().to_ascii_lowercase();
        let element = match (name.as_str(), self.open.last()) {
            ("testsuites" | "testsuite", None | Some(Element::Suite(_))) => {
                Element::Suite(squeeze(&attribute(tag, "name")?))
            }
            (_, None) => return Err(Malformed::OtherRoot(clip(&name, 40).into_owned())),
            ("testcase", Some(parent)) if self.test.is_none() => {
                let suite = if let Element::Suite(suite) = parent {
                    suite.as_str()
                } else {
                    ""
                };
                self.test = Some(case(tag, suite)?);
                Element::Case
            }
            ("testcase", _) => return Err(Malformed::NestedCase),
            ("failure" | "error", Some(Element::Case)) => Element::Fault,
            ("failure" | "error", Some(Element::Suite(suite))) => {
                let id = format!("{suite}::[suite failed]");
                let class = classes::named(&[suite, "suite"]);
                self.test = Some((
                    Failure {
                        id,
                        class,
                        message: String::new(),
                        case: None,
                    },
                    Outcome::Failed,
                ));
                Element::SuiteFault
            }
            ("skipped", Some(Element::Case)) => {
                self.worsen(Outcome::Skipped);
                Element::Other
            }
            _ => Element::Other,
        };
        self.started = true;
        self.open.push(element);
        if self.in_fault() {
            self.worsen(Outcome::Failed);
            self.say(&format!("\n{}\n", attribute(tag, "message")?));
        }
        Ok(())
    }

    fn in_fault(&self) -> bool {
        matches!(self.open.last(), Some(Element::Fault | Element::SuiteFault))
    }

    fn worsen(&mut self, to: Outcome) {
        if let Some((_, outcome)) = &mut self.test {
            *outcome = to.max(*outcome);
        }
    }

    fn say(&mut self, text: &str) {
        if self.in_fault()
            && let Some((failure, _)) = &mut self.test
        {
            failure.message += text;
            if failure.message.len() > 64 * MESSAGE {
                failure.message = clip_middle(&failure.message, 8 * MESSAGE).into_owned();
            }
        }
    }

    fn leave(&mut self) -> Result<(), Malformed> {
        let ends_case = matches!(self.open.pop(), Some(Element::Case | Element::SuiteFault));
        let Some((failure, outcome)) = self.test.take_if(|_| ends_case) else {
            return Ok(());
        };
        self.cases += 1;
        if self.cases > MOST_CASES {
            return Err(Malformed::TooManyCases(MOST_CASES));
        }
        (self.each)(&failure.id, outcome);
        if outcome == Outcome::Failed {
            // More is masked than is kept, since a secret that was cut in two would not be known.
            let message = clip_middle(failure.message.trim(), 4 * MESSAGE);
            let message = mask(&message);
            let message = if self.failures.len() < TOLD_IN_FULL {
                clip_middle(&message, MESSAGE).into_owned()
            } else {
                clip(&message, 160).into_owned()
            };
            self.failures.push(Failure { message, ..failure });
        }
        Ok(())
    }
}

fn case(tag: &BytesStart<'_>, suite: &str) -> Result<(Failure, Outcome), Malformed> {
    let name = squeeze(&attribute(tag, "name")?);
    let classname = squeeze(&attribute(tag, "classname")?);
    // Jest repeats the name as the classname, and pytest calls every suite after itself.
    let owner = if classname == name { "" } else { &classname };
    let class = classes::named(&[owner, if suite == "pytest" { "" } else { suite }, &name]);
    let id = if owner.is_empty() {
        name
    } else {
        format!("{owner}::{name}")
    };
    // GoogleTest and CTest say it in an attribute.
    let outcome = match attribute(tag, "status")?.to_ascii_lowercase().as_str() {
        "notrun" | "disabled" | "skipped" => Outcome::Skipped,
        "fail" | "failed" => Outcome::Failed,
        _ => Outcome::Passed,
    };
    Ok((
        Failure {
            id,
            class,
            message: String::new(),
            case: None,
        },
        outcome,
    ))
}

fn attribute(tag: &BytesStart<'_>, name: &str) -> Result<String, Malformed> {
    let found = tag.try_get_attribute(name).map_err(Malformed::Attribute)?;
    Ok(found
        .map(|found| unescaped(&found.value))
        .unwrap_or_default())
}

/// An entity that XML does not define itself stays as it is written, and is never expanded.
fn unescaped(text: &str) -> String {
    unescape(text).unwrap_or(text.into()).into_owned()
}
