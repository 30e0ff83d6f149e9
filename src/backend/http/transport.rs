//! One request to a vendor, with its retries: within the deadline, open to Ctrl-C, and bounded in size.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use ureq::http::{HeaderMap, Response, Uri};

use super::{AgentEntry, Failure, Vendor, client, overflow};
use crate::backend::MOST_OUTPUT;
use crate::base::Stopwatch;
use crate::base::interrupt;

const RETRIES: u32 = 3;
const TICK: Duration = Duration::from_millis(50);
/// How OpenAI, llama.cpp, vLLM, Anthropic and Ollama say that a prompt does not fit.
const OVERFLOW: [&str; 5] =
    ["context_length", "context_size", "context length", "context window", "prompt is too long"];

pub struct Transport {
    client: ureq::Agent,
    uri: Uri,
    headers: Vec<(&'static str, String)>,
    key: Option<String>,
    started: Instant,
    deadline: Duration,
    excused: Stopwatch,
}

enum Fault {
    Final(Failure),
    /// Why, and how long the server asked us to wait.
    Busy(String, Option<Duration>),
}

impl Transport {
    pub fn new<V: Vendor>(
        vendor: &V,
        entry: &AgentEntry,
        deadline: Duration,
        excused: &Stopwatch,
    ) -> Result<Self, Failure> {
        let base = entry.url.as_deref().unwrap_or(V::DEFAULT_URL).trim_end_matches('/');
        // A vendor's key goes unasked only to that vendor.
        let vendors = V::KEY_VARIABLE.filter(|_| base == V::DEFAULT_URL);
        let key = entry.api_key_env.as_deref().or(vendors).map(key_in).transpose()?;
        // People also write the whole address, or part of its path.
        let path = V::PATH;
        let given = (0..=path.len()).rev().find(|&at| base.ends_with(&path[..at])).unwrap_or(0);
        let rest = Some(&path[given..]).filter(|rest| rest.is_empty() || rest.starts_with('/')).unwrap_or(path);
        let uri = format!("{base}{rest}").parse().map_err(|_| Failure::Final("has a url that we cannot use".into()))?;
        let client = client::to(&uri)?;
        let headers = vendor.headers(key.as_deref());
        Ok(Self { client, uri, headers, key, started: Instant::now(), deadline, excused: excused.clone() })
    }

    /// A server may echo the key. A short one is a placeholder such as `none`, and hiding that would garble a report.
    pub fn without_key(&self, text: String) -> String {
        let Some(key) = self.key.as_ref().filter(|key| key.len() >= 8) else { return text };
        text.replace(key, "[key]").replace(&key.replace('/', "\\/"), "[key]")
    }

    pub fn time_left(&self) -> Result<Duration, Failure> {
        if interrupt::raised() {
            return Err(Failure::Interrupted);
        }
        self.deadline.checked_sub(self.started.elapsed().saturating_sub(self.excused.elapsed())).ok_or_else(|| {
            Failure::Final(format!("gave no report within {} s (its timeout_secs)", self.deadline.as_secs()))
        })
    }

    pub fn post(&self, body: &Value) -> Result<Value, Failure> {
        let mut retries = 0;
        loop {
            let outcome = self.send(body.to_string())?.map_err(|error| self.unreached(&error));
            let (why, asked) = match outcome.and_then(|response| self.judge(&response)) {
                Ok(answer) => return Ok(answer),
                Err(Fault::Final(failure)) => return Err(failure),
                Err(Fault::Busy(why, asked)) => (why, asked),
            };
            let wait = asked.unwrap_or_else(|| backoff(retries));
            if retries == RETRIES {
                return Err(Failure::Final(format!("{why} (tried {} times)", RETRIES + 1)));
            }
            if wait >= self.time_left()? {
                return Err(Failure::Final(format!("{why} (a wait of {} s would pass its deadline)", wait.as_secs())));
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
        let mut request = self.client.post(&self.uri).config().timeout_global(Some(timeout)).build();
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            let _ = sender.send(request.content_type("application/json").send(body).and_then(|response| {
                let (head, body) = response.into_parts();
                Ok(Response::from_parts(head, body.into_with_config().limit(MOST_OUTPUT as u64).read_to_vec()?))
            }));
        });
        loop {
            match receiver.recv_timeout(TICK) {
                Ok(Ok(response)) => return Ok(Ok(response)),
                Ok(Err(error)) => return self.time_left().map(|_| Err(error)),
                Err(RecvTimeoutError::Timeout) => self.time_left()?,
                Err(RecvTimeoutError::Disconnected) => return Err(Failure::Final("lost its connection".into())),
            };
        }
    }

    fn unreached(&self, error: &ureq::Error) -> Fault {
        let proxy = self.client.config().proxy().map(|proxy| format!(" through the proxy {}", proxy.host()));
        let why = format!("could not reach {}{}: {error}", self.uri, proxy.unwrap_or_default());
        let last = |why| Fault::Final(Failure::Final(why));
        match error {
            ureq::Error::BodyExceedsLimit(_) => last(format!("sent more than {} MB", MOST_OUTPUT >> 20)),
            _ if error.to_string().contains("certificate") => {
                last(format!("{why}; if a private authority signed it, name that one's file in SSL_CERT_FILE"))
            }
            ureq::Error::Io(_) | ureq::Error::Timeout(_) | ureq::Error::ConnectionFailed => Fault::Busy(why, None),
            _ => last(why),
        }
    }

    fn judge(&self, response: &Response<Vec<u8>>) -> Result<Value, Fault> {
        let answer: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        let status = response.status();
        let error = &answer["error"];
        if status.is_success() && answer.is_object() && error.is_null() {
            return Ok(answer);
        }
        let whole = String::from_utf8_lossy(response.body());
        let said = error["message"].as_str().or(error.as_str()).unwrap_or(&whole);
        let why = |advice: &str| format!("got HTTP {} from {}{advice}: {said}", status.as_u16(), self.uri);
        let last = |advice| Fault::Final(Failure::Final(why(advice)));
        // OpenRouter reports a provider's failure inside a 200.
        let code = error["code"].as_u64().filter(|_| status.is_success()).unwrap_or(status.as_u16().into());
        let retry = match header(response.headers(), "x-should-retry") {
            Some("true") => true,
            Some("false") => false,
            _ => matches!(code, 408 | 409 | 429 | 500..),
        };
        Err(match code {
            300..=399 => last(", a redirect, which is never followed (correct its url)"),
            _ if error["type"] == "insufficient_quota" || error["code"] == "insufficient_quota" => last(""),
            _ if code == 413 || OVERFLOW.iter().any(|sign| whole.contains(sign)) => Fault::Final(overflow(said)),
            _ if said.contains("does not support tools") || said.contains("--jinja") => last(" (set tools = false)"),
            _ if retry => Fault::Busy(why(""), asked_wait(response.headers())),
            401 | 403 => last(" (check its api_key_env, and the key)"),
            200..=299 | 404 => last(" (check its url and model)"),
            _ => last(""),
        })
    }
}

fn key_in(variable: &str) -> Result<String, Failure> {
    match std::env::var(variable).unwrap_or_default().trim() {
        // Some keys look like a variable's name, and people paste them into api_key_env.
        "" if variable.contains(char::is_lowercase) && variable.len() > 20 => {
            Err(Failure::Final("needs a key, and the variable that its api_key_env names is not set".into()))
        }
        "" => Err(Failure::Final(format!("needs a key in {variable}, which is not set"))),
        key if key.chars().all(|c| c.is_ascii_graphic()) => Ok(key.to_owned()),
        _ => Err(Failure::Final(format!("cannot send the key in {variable}: it holds a space or an odd character"))),
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn asked_wait(headers: &HeaderMap) -> Option<Duration> {
    let number = |name| header(headers, name)?.parse::<f64>().ok();
    let until_date = || {
        let date = jiff::fmt::rfc2822::parse(header(headers, "retry-after")?).ok()?;
        Some(date.timestamp().duration_since(jiff::Timestamp::now()).as_secs_f64())
    };
    let seconds =
        number("retry-after-ms").map(|ms| ms / 1000.0).or_else(|| number("retry-after")).or_else(until_date)?;
    Duration::try_from_secs_f64(seconds).ok()
}

/// Half a second, doubling, less up to a quarter so that parallel calls do not all return at once.
fn backoff(retries: u32) -> Duration {
    let jitter = f64::from(getrandom::u32().unwrap_or(0)) / f64::from(u32::MAX);
    Duration::from_millis(500 << retries).mul_f64(1.0 - jitter / 4.0)
}
