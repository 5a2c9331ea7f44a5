//! An HTTP server on loopback that answers as a test tells it to.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::Value;

/// What a mock was asked.
#[derive(Debug, Clone)]
pub struct Request {
    /// The path, without the query.
    pub path: String,
    /// The query's parameters, decoded.
    pub query: HashMap<String, String>,
    /// The `Authorization` header.
    pub authorization: Option<String>,
    /// The body, or null if it is not JSON.
    pub body: Value,
}

/// What a mock does with a request.
pub enum Reply {
    /// An HTTP response.
    Answer {
        /// The status code.
        status: u16,
        /// Names and values.
        headers: Vec<(&'static str, String)>,
        /// Sent as it is, so it may be malformed.
        body: String,
    },
    /// No answer, on a connection that stays open.
    Hang,
}

impl Reply {
    /// Status 200 with this body.
    pub fn json(body: Value) -> Self {
        Self::Answer { status: 200, headers: Vec::new(), body: body.to_string() }
    }

    /// This status with an empty body.
    pub fn status(status: u16) -> Self {
        Self::Answer { status, headers: Vec::new(), body: String::new() }
    }

    /// Adds a header to an answer.
    #[must_use]
    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        if let Self::Answer { headers, .. } = &mut self {
            headers.push((name, value.to_string()));
        }
        self
    }
}

/// A server on a free port, which stops when this is dropped.
pub struct Mock {
    /// Its origin, such as `http://127.0.0.1:4000`.
    pub url: String,
    server: Arc<tiny_http::Server>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Mock {
    /// Starts a server that calls `answer` for one request at a time.
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + 'static) -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let mock =
            Self { url: format!("http://{}", server.server_addr()), server: server.clone(), requests: Arc::default() };
        let requests = mock.requests.clone();
        std::thread::spawn(move || {
            let mut unanswered = Vec::new();
            for mut incoming in server.incoming_requests() {
                let url = url::Url::parse(&format!("http://127.0.0.1{}", incoming.url())).unwrap();
                let header = incoming.headers().iter().find(|header| header.field.equiv("authorization"));
                let request = Request {
                    path: url.path().into(),
                    query: url.query_pairs().into_owned().collect(),
                    authorization: header.map(|header| header.value.to_string()),
                    body: serde_json::from_reader(incoming.as_reader()).unwrap_or_default(),
                };
                requests.lock().unwrap().push(request.clone());
                let Reply::Answer { status, headers, body } = answer(&request) else {
                    unanswered.push(incoming);
                    continue;
                };
                let mut response = tiny_http::Response::from_string(body).with_status_code(status);
                for (name, value) in headers {
                    response.add_header(tiny_http::Header::from_bytes(name, value).unwrap());
                }
                let _ = incoming.respond(response);
            }
        });
        mock
    }

    /// A Gitea's list of pull requests, which are given newest first.
    pub fn gitea(pulls: Vec<Value>) -> Self {
        Self::start(move |request| {
            let matching: Vec<_> = pulls.iter().filter(|pull| pull["state"] == request.query["state"]).collect();
            let page = matching.chunks(50).nth(request.query["page"].parse::<usize>().unwrap() - 1).unwrap_or_default();
            Reply::json(serde_json::json!(page)).header("X-Total-Count", matching.len())
        })
    }

    /// A pull request as Gitea lists one that was closed without a merge.
    pub fn closed_pull(number: usize) -> Value {
        let side = |label: &str| serde_json::json!({ "label": label, "sha": "1".repeat(40), "repo_id": 1 });
        serde_json::json!({ "number": number, "state": "closed", "merged": false, "updated_at": "2020-01-01T00:00:00Z",
                            "head": side(&format!("old-{number}")), "base": side("main") })
    }

    /// The requests since the last call.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.server.unblock();
    }
}
