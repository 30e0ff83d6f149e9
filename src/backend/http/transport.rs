//! One request to a vendor, with its retries: within the deadline, open to Ctrl-C, and bounded in size.

use std::io::Read;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use ureq::http::response::Parts;
use ureq::http::{HeaderMap, Response};

use super::endpoint::Endpoint;
use super::{Call, Failure, client};
use crate::backend::call::is_overflow;
use crate::backend::{MOST_OUTPUT, Transcript};
use crate::base::{Stopwatch, decode_lossy, interrupt};

const RETRIES: u32 = 3;
const TICK: Duration = Duration::from_millis(50);

pub struct Transport<'a> {
    client: ureq::Agent,
    pub endpoint: Endpoint,
    started: Instant,
    deadline: Duration,
    excused: &'a Stopwatch,
    transcript: &'a Transcript,
}

pub enum Outcome {
    Answer(Value),
    /// The server found fault with the request. `said` is its whole answer.
    Rejected {
        said: String,
        failure: Failure,
    },
}

enum Received {
    Bytes(Vec<u8>),
    End(Result<Parts, ureq::Error>),
}

enum Fault {
    Final(Failure),
    /// Why, and how long the server asked us to wait.
    Busy(String, Option<Duration>),
}

impl<'a> Transport<'a> {
    pub fn new(endpoint: Endpoint, call: &Call<'a>) -> Result<Self, Failure> {
        let client = client::to(&endpoint.uri)?;
        Ok(Self {
            client,
            endpoint,
            started: Instant::now(),
            deadline: call.deadline,
            excused: call.excused,
            transcript: call.transcript,
        })
    }

    pub fn time_left(&self) -> Result<Duration, Failure> {
        if interrupt::raised() {
            return Err(Failure::Interrupted);
        }
        self.deadline
            .checked_sub(
                self.started
                    .elapsed()
                    .saturating_sub(self.excused.elapsed()),
            )
            .ok_or_else(|| {
                Failure::Final(format!(
                    "gave no report within {} s (its timeout_secs)",
                    self.deadline.as_secs()
                ))
            })
    }

    pub fn post(&self, body: &Value) -> Result<Outcome, Failure> {
        let mut retries = 0;
        loop {
            let outcome = self
                .send(body.to_string())?
                .map_err(|error| self.unreached(&error));
            let (why, asked) = match outcome.and_then(|response| self.judge(&response)) {
                Ok(outcome) => return Ok(outcome),
                Err(Fault::Final(failure)) => return Err(failure),
                Err(Fault::Busy(why, asked)) => (why, asked),
            };
            let wait = asked.unwrap_or_else(|| backoff(retries));
            if retries == RETRIES {
                return Err(Failure::Final(format!(
                    "{why} (tried {} times)",
                    RETRIES + 1
                )));
            }
            if wait >= self.time_left()? {
                return Err(Failure::Final(format!(
                    "{why} (a wait of {} s would pass its deadline)",
                    wait.as_secs()
                )));
            }
            tracing::info!(?wait, "no answer yet; trying again");
            let since = Instant::now();
            while since.elapsed() < wait {
                thread::sleep(TICK.min(self.time_left()?));
            }
            retries += 1;
        }
    }

    /// A blocked read cannot be interrupted, so a thread does it, which its own timeout ends if we walk away.
    fn send(&self, body: String) -> Result<Result<Response<Vec<u8>>, ureq::Error>, Failure> {
        let timeout = self.time_left()?.min(Duration::from_secs(u32::MAX.into())) + TICK;
        let mut request = self
            .client
            .post(&self.endpoint.uri)
            .config()
            .timeout_global(Some(timeout))
            .build();
        for (name, value) in &self.endpoint.headers {
            request = request.header(*name, value);
        }
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            let receive = || -> Result<_, ureq::Error> {
                let (head, body) = request
                    .content_type("application/json")
                    .send(body)?
                    .into_parts();
                let mut reader = body.into_with_config().limit(MOST_OUTPUT as u64).reader();
                let mut buffer = vec![0; 64 << 10];
                while let length @ 1.. = reader.read(&mut buffer)? {
                    let _ = sender.send(Received::Bytes(buffer[..length].to_vec()));
                }
                Ok(head)
            };
            let _ = sender.send(Received::End(receive()));
        });
        let mut body = Vec::new();
        let ended = loop {
            match receiver.recv_timeout(TICK) {
                Ok(Received::End(Ok(head))) => return Ok(Ok(Response::from_parts(head, body))),
                Ok(Received::End(Err(error))) => break self.time_left().map(|_| Err(error)),
                Ok(Received::Bytes(more)) => body.extend(more),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    break Err(Failure::Final("lost its connection".into()));
                }
            }
            if let Err(failure) = self.time_left() {
                break Err(failure);
            }
        };
        // For the transcript: it may have found something before its answer broke off.
        self.read(&decode_lossy(&body));
        ended
    }

    fn unreached(&self, error: &ureq::Error) -> Fault {
        let proxy = self
            .client
            .config()
            .proxy()
            .map(|proxy| format!(" through the proxy {}", proxy.host()));
        let why = format!(
            "could not reach {}{}: {error}",
            self.endpoint.uri,
            proxy.unwrap_or_default()
        );
        let last = |why| Fault::Final(Failure::Final(why));
        match error {
            ureq::Error::BodyExceedsLimit(_) => {
                last(format!("sent more than {} MB", MOST_OUTPUT >> 20))
            }
            _ if error.to_string().contains("certificate") => last(format!(
                "{why}; if a private authority signed it, name that one's file in SSL_CERT_FILE"
            )),
            ureq::Error::Io(_) | ureq::Error::Timeout(_) | ureq::Error::ConnectionFailed => {
                Fault::Busy(why, None)
            }
            _ => last(why),
        }
    }

    fn judge(&self, response: &Response<Vec<u8>>) -> Result<Outcome, Fault> {
        let status = response.status();
        let mut whole = decode_lossy(response.body());
        let answer = self.read(&whole);
        if status.is_success() && answer.is_object() {
            if answer["error"].is_null() {
                return Ok(Outcome::Answer(answer));
            }
            // The model's own words, which came before the error, must not be searched for its cause.
            whole = answer["error"].to_string();
        }
        // Gemini's compatible server puts its error in a list.
        let error = answer.pointer("/0/error").unwrap_or(&answer["error"]);
        let said = error["message"]
            .as_str()
            .or(error.as_str())
            .unwrap_or(&whole);
        let why = |advice: &str| {
            format!(
                "got HTTP {} from {}{advice}: {said}",
                status.as_u16(),
                self.endpoint.uri
            )
        };
        let last = |advice| Fault::Final(Failure::Final(why(advice)));
        let rejected = |failure| {
            Ok(Outcome::Rejected {
                failure,
                said: whole.clone(),
            })
        };
        // A failure after the answer has begun comes inside a 200, with a status of its own or with a name.
        let is_named = |names: &[&str]| {
            names
                .iter()
                .any(|&name| error["type"] == name || error["code"] == name)
        };
        let code = match error["code"].as_u64() {
            _ if !status.is_success() => status.as_u16().into(),
            Some(code) => code,
            None if is_named(&[
                "overloaded_error",
                "api_error",
                "server_error",
                "rate_limit_exceeded",
            ]) =>
            {
                503
            }
            None => 200,
        };
        let retry = match header(response.headers(), "x-should-retry") {
            Some("true") => true,
            Some("false") => false,
            _ => matches!(code, 408 | 409 | 429 | 500..),
        };
        Err(match code {
            300..=399 => last(", a redirect, which is never followed (correct its url)"),
            _ if is_named(&["insufficient_quota"]) => last(""),
            400 | 422 if is_overflow(&whole) => return rejected(Failure::overflow(said)),
            _ if code == 413 || is_overflow(&whole) => Fault::Final(Failure::overflow(said)),
            400 | 404 if said.contains("/responses") => last(" (end its url with /responses)"),
            _ if said.contains("does not support tools") || said.contains("--jinja") => {
                last(" (set tools = false)")
            }
            400 | 422 => return rejected(Failure::Final(why(""))),
            _ if retry => Fault::Busy(why(""), asked_wait(response.headers())),
            401 | 403 => last(" (check its api_key_env, and the key)"),
            200..=299 if !error.is_null() => last(", and then an error"),
            200..=299 | 404 => last(" (check its url and model)"),
            _ => last(""),
        })
    }

    /// A server may stream its answer or not, whatever it was asked. A stream ends at its first error.
    fn read(&self, body: &str) -> Value {
        let api = self.endpoint.api;
        let mut error = None;
        let answer = serde_json::from_str(body).unwrap_or_else(|_| {
            // These APIs send each event on one line: bare from Ollama, and after `data:` from the others.
            let lines = body
                .lines()
                .map(|line| line.strip_prefix("data:").unwrap_or(line));
            let mut events: Vec<Value> = lines
                .filter_map(|line| serde_json::from_str(line).ok())
                .filter(Value::is_object)
                .collect();
            if let Some(at) = events
                .iter()
                .position(|event| !event["error"].is_null() || event["type"] == "error")
            {
                error = events
                    .drain(at..)
                    .next()
                    .map(|event| json!({"error": event.get("error").unwrap_or(&event)}));
            }
            if events.is_empty() {
                Value::Null
            } else {
                api.assemble(events)
            }
        });
        self.transcript
            .add(self.endpoint.without_key(api.text(&answer)));
        error.unwrap_or(answer)
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn asked_wait(headers: &HeaderMap) -> Option<Duration> {
    let number = |name| header(headers, name)?.parse::<f64>().ok();
    let until_date = || {
        let date = jiff::fmt::rfc2822::parse(header(headers, "retry-after")?).ok()?;
        Some(
            date.timestamp()
                .duration_since(jiff::Timestamp::now())
                .as_secs_f64(),
        )
    };
    let seconds = number("retry-after-ms")
        .map(|ms| ms / 1000.0)
        .or_else(|| number("retry-after"))
        .or_else(until_date)?;
    Duration::try_from_secs_f64(seconds).ok()
}

/// Half a second, doubling, less up to a quarter so that parallel calls do not all return at once.
fn backoff(retries: u32) -> Duration {
    let jitter = f64::from(getrandom::u32().unwrap_or(0)) / f64::from(u32::MAX);
    Duration::from_millis(500 << retries).mul_f64(1.0 - jitter / 4.0)
}
