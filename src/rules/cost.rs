//! What calls to agents cost.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::count;
use crate::base::json::is_default;

/// As an agent reports it. What it does not report stays `None`, which is not the same as nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// Those read from a cache included.
    #[serde(default)]
    pub input_tokens: Option<u64>,
    #[serde(default)]
    pub output_tokens: Option<u64>,
    #[serde(default)]
    pub dollars: Option<f64>,
}

impl Usage {
    /// Each count is the sum of the numbers that `answers` have at those JSON pointers.
    pub fn summed(answers: &[&Value], input: &[&str], output: &[&str]) -> Self {
        let sum = |pointers: &[&str]| {
            let counts = answers.iter().flat_map(|answer| {
                pointers
                    .iter()
                    .filter_map(|at| answer.pointer(at)?.as_u64())
            });
            counts.reduce(u64::saturating_add)
        };
        Self {
            input_tokens: sum(input),
            output_tokens: sum(output),
            dollars: None,
        }
    }

    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        fn sum<T>(one: Option<T>, other: Option<T>, add: fn(T, T) -> T) -> Option<T> {
            one.into_iter().chain(other).reduce(add)
        }
        Self {
            input_tokens: sum(self.input_tokens, other.input_tokens, u64::saturating_add),
            output_tokens: sum(self.output_tokens, other.output_tokens, u64::saturating_add),
            dollars: sum(self.dollars, other.dollars, |a, b| a + b),
        }
    }
}

/// One call, whether or not it gave a valid report.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CallCost {
    pub agent: String,
    pub part: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: Option<String>,
    /// How hard the model was asked to think.
    #[serde(default, skip_serializing_if = "is_default")]
    pub effort: Option<String>,
    /// The size of the brief.
    pub bytes: usize,
    pub millis: u64,
    #[serde(flatten)]
    pub usage: Usage,
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed: bool,
}

/// A rough count for text that no agent has counted.
pub fn estimated_tokens(bytes: usize) -> u64 {
    bytes.div_ceil(4) as u64
}

impl CallCost {
    /// A limit on tokens must also hold for an agent that reports none.
    pub fn tokens(&self) -> u64 {
        let input = self
            .usage
            .input_tokens
            .unwrap_or(estimated_tokens(self.bytes));
        input.saturating_add(self.usage.output_tokens.unwrap_or(0))
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Cost {
    pub calls: usize,
    pub bytes: usize,
    /// The agents' time, added up.
    pub seconds: f64,
    #[serde(flatten)]
    pub usage: Usage,
}

impl<'a> FromIterator<&'a CallCost> for Cost {
    fn from_iter<I: IntoIterator<Item = &'a CallCost>>(calls: I) -> Self {
        calls.into_iter().fold(Self::default(), |sum, call| Self {
            calls: sum.calls + 1,
            bytes: sum.bytes.saturating_add(call.bytes),
            seconds: sum.seconds + call.millis as f64 / 1000.0,
            usage: sum.usage.plus(call.usage),
        })
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, ", count(self.calls, "call"))?;
        match self.usage.input_tokens {
            Some(input) => write!(
                f,
                "{input} tokens in and {} out",
                self.usage.output_tokens.unwrap_or(0)
            )?,
            None => write!(f, "{} kB sent", self.bytes.div_ceil(1000))?,
        }
        self.usage
            .dollars
            .map_or(Ok(()), |dollars| write!(f, ", ${dollars:.2}"))
    }
}
