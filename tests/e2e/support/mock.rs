//! A loopback HTTP server that stands in for a vendor's API: it records each request and answers from a closure.

use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use serde_json::Value;
use tiny_http::{Header, Server};

#[derive(Clone, Debug)]
pub struct Request {
    /// Without the query.
    pub path: String,
    pub headers: Vec<Header>,
    pub body: String,
}

impl Request {
    pub fn header(&self, name: &'static str) -> Option<&str> {
        self.headers
            .iter()
            .find(|header| header.field.equiv(name))
            .map(|header| header.value.as_str())
    }

    /// `null` if the body is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    /// The ticket of the brief in this request.
    pub fn ticket(&self) -> Option<&str> {
        self.body.rsplit_once("`ticket` field: ")?.1.get(..32)
    }
}

pub struct Response(tiny_http::Response<std::io::Cursor<Vec<u8>>>);

impl Response {
    pub fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self(tiny_http::Response::from_data(body).with_status_code(status))
            .header("content-type", content_type)
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::new(status, "application/json", body.to_string())
    }

    /// Server-sent events. Each is named after its `type`, where it has one.
    pub fn events(events: impl IntoIterator<Item = Value>) -> Self {
        let frame = |event: Value| match event["type"].as_str() {
            Some(name) => format!("event: {name}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        };
        Self::new(
            200,
            "text/event-stream",
            events.into_iter().map(frame).collect::<String>(),
        )
    }

    pub fn into_text(self) -> String {
        String::from_utf8(self.0.into_reader().into_inner()).unwrap()
    }

    pub fn header(self, name: &str, value: &str) -> Self {
        Self(self.0.with_header(Header::from_bytes(name, value).unwrap()))
    }
}

/// Serves until it is dropped.
pub struct Mock {
    /// `http://127.0.0.1:PORT`
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
    server: Arc<Server>,
    thread: Option<JoinHandle<()>>,
}

impl Mock {
    pub fn start(mut answer: impl FnMut(&Request) -> Response + Send + 'static) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let (listener, record) = (server.clone(), requests.clone());
        let thread = thread::spawn(move || {
            for mut incoming in listener.incoming_requests() {
                let mut body = Vec::new();
                // A client may hang up at any point, and what it sent until then still counts.
                let _ = incoming.as_reader().read_to_end(&mut body);
                let request = Request {
                    path: incoming.url().split('?').next().unwrap().to_owned(),
                    headers: incoming.headers().to_vec(),
                    body: String::from_utf8_lossy(&body).into_owned(),
                };
                record.lock().unwrap().push(request.clone());
                let _ = incoming.respond(answer(&request).0);
            }
        });
        Self {
            url: format!("http://{}", server.server_addr()),
            requests,
            server,
            thread: Some(thread),
        }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// Whether any request's body held this text.
    pub fn heard(&self, text: &str) -> bool {
        self.requests()
            .iter()
            .any(|request| request.body.contains(text))
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.server.unblock();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
