//! A client for servers that speak JSON.
//!
//! ```no_run
//! use wexec_sdk::api::Client;
//! use wexec_sdk::json;
//!
//! # fn converge(token: &str, name: &str) -> wexec_sdk::Result<bool> {
//! let api = Client::new("https://app.example.test/v1").bearer(token);
//! let missing = api.get("/users").segment(name).optional()?.is_none();
//! if missing {
//!     api.post("/users").json(&json!({"name": name})).send()?;
//! }
//! # Ok(missing)
//! # }
//! ```
//!
//! Every failure is one line that names the request and gives the server's own message.

mod message;

use std::thread::sleep;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::http::{Request, Response};
use crate::{Error, ErrorKind, Result, Value, task};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
const RETRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// A server, and what all requests to it share.
///
/// ```no_run
/// use std::time::Duration;
/// use wexec_sdk::api::Client;
///
/// let api = Client::new("https://app.example.test/v1")
///     .basic("admin", "password")
///     .timeout(Duration::from_secs(10))
///     .configure(|request| request.use_proxy(false));
/// api.put("/maintenance").send()?;
/// api.call("PURGE", "/cache").send()?;
/// api.delete("/maintenance").send()?;
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
#[derive(Clone)]
pub struct Client {
    base: String,
    template: Request,
}

/// A request that is being put together.
///
/// ```no_run
/// # let api = wexec_sdk::api::Client::new("");
/// let user = api.patch("/users").segment("a/b").query("notify", "no");
/// let user = user.json(&wexec_sdk::json!({"admin": true})).header("if-match", "7").send()?;
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
#[must_use]
pub struct Call {
    method: String,
    /// The URL, without its query.
    url: String,
    query: String,
    request: Request,
    mistake: Option<String>,
}

/// The server's answer, whatever its status.
///
/// ```no_run
/// # fn create(api: &wexec_sdk::api::Client) -> wexec_sdk::Result<bool> {
/// match api.post("/locks").answer()? {
///     answer if answer.is_success() => Ok(true),
///     answer if answer.status == 409 && answer.message().contains("exists") => Ok(false),
///     answer => Err(answer.error()),
/// }
/// # }
/// ```
#[derive(Debug, Clone)]
pub struct Answer {
    /// The HTTP status, such as 404.
    pub status: u16,
    /// The body, which is `Null` if it is empty or is not JSON.
    pub body: Value,
    request: String,
    /// A summary of a body that is not JSON.
    page: Option<String>,
}

impl Client {
    /// Paths are added to `base`. Each request may take 60 seconds in all.
    pub fn new(base: &str) -> Client {
        Client {
            base: base.trim_end_matches('/').to_owned(),
            template: Request::get(base)
                .header("accept", "application/json")
                .total_timeout(Duration::from_secs(60)),
        }
    }

    /// Changes what all requests share, such as headers and certificates.
    #[must_use]
    pub fn configure(mut self, change: impl FnOnce(Request) -> Request) -> Client {
        self.template = change(self.template);
        self
    }

    /// The longest that one request may take, from connecting to the last byte.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Client {
        self.configure(|request| request.timeout(timeout).total_timeout(timeout))
    }

    /// Logs in with a token, which becomes a secret.
    #[must_use]
    pub fn bearer(self, token: &str) -> Client {
        self.authorize("Bearer", token.trim())
    }

    /// Logs in with a password. Its encoded form becomes a secret.
    #[must_use]
    pub fn basic(self, user: &str, password: &str) -> Client {
        let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
        self.authorize("Basic", &encoded)
    }

    fn authorize(self, scheme: &str, credentials: &str) -> Client {
        task::keep_secret(credentials);
        self.configure(|request| request.header("authorization", format!("{scheme} {credentials}")))
    }

    /// `path` starts with a slash, and is sent as it is. Add the operator's text with
    /// [`Call::segment`] and [`Call::query`].
    pub fn call(&self, method: &str, path: &str) -> Call {
        Call {
            method: method.to_owned(),
            url: format!("{}{path}", self.base),
            query: String::new(),
            request: self.template.clone(),
            mistake: None,
        }
    }

    /// A GET request.
    pub fn get(&self, path: &str) -> Call {
        self.call("GET", path)
    }

    /// A POST request.
    pub fn post(&self, path: &str) -> Call {
        self.call("POST", path)
    }

    /// A PUT request.
    pub fn put(&self, path: &str) -> Call {
        self.call("PUT", path)
    }

    /// A PATCH request.
    pub fn patch(&self, path: &str) -> Call {
        self.call("PATCH", path)
    }

    /// A DELETE request.
    pub fn delete(&self, path: &str) -> Call {
        self.call("DELETE", path)
    }
}

impl Call {
    /// Adds one step to the path. Whatever the text holds, it stays one step.
    pub fn segment(mut self, text: &str) -> Call {
        if matches!(text, "" | "." | "..") {
            self.mistake = Some(format!("{text:?} cannot be a name below {}", self.url));
        }
        self.url.push('/');
        self.url.extend(utf8_percent_encode(text, RESERVED));
        self
    }

    /// Adds a parameter to the query.
    pub fn query(mut self, name: &str, value: &str) -> Call {
        let [name, value] = [name, value].map(|text| utf8_percent_encode(text, RESERVED));
        let joint = if self.query.is_empty() { '?' } else { '&' };
        self.query += &format!("{joint}{name}={value}");
        self
    }

    /// Sends this as `application/json`. A later [`Call::header`] may name another type.
    pub fn json(mut self, body: &Value) -> Call {
        self.request = self.request.body(body.to_string());
        self.header("content-type", "application/json")
    }

    /// Sets a header, in place of any with that name.
    pub fn header(mut self, name: &str, value: &str) -> Call {
        self.request = self.request.header(name, value);
        self
    }

    /// The body of a successful answer. Any other answer is an error.
    pub fn send(self) -> Result<Value> {
        self.answer()?.success()
    }

    /// Sends the request as [`Call::send`] does, but returns `None` for a 404 in JSON. A 404 page
    /// is from some other server, and stays an error.
    pub fn optional(self) -> Result<Option<Value>> {
        match self.answer()? {
            answer if answer.status == 404 && answer.page.is_none() => Ok(None),
            answer => answer.success().map(Some),
        }
    }

    /// Makes the request. While the server says that it is busy (429 or 503; for GET also 502 or
    /// 504), it is repeated up to three times.
    pub fn answer(self) -> Result<Answer> {
        if let Some(mistake) = self.mistake {
            return Err(Error::new(mistake));
        }
        let request = (self.request).aim(&self.method, format!("{}{}", self.url, self.query));
        let send = || {
            request.send().map_err(|error| {
                let is_unanswered = matches!(error.kind(), ErrorKind::Other | ErrorKind::TimedOut);
                error.temporary_if(is_unanswered)
            })
        };
        let mut response = send()?;
        for retry in 0..RETRIES {
            let is_busy = matches!(
                (response.status, &*self.method),
                (429 | 503, _) | (502 | 504, "GET")
            );
            let asked = response.header("retry-after").and_then(|s| s.parse().ok());
            let pause = asked.map_or(FIRST_PAUSE * 2u32.pow(retry), Duration::from_secs);
            if !is_busy || pause > LONGEST_PAUSE.min(task::time_left() / 2) {
                break;
            }
            sleep(pause);
            response = send()?;
        }
        let request = format!("{} {}", self.method, self.url);
        Ok(Answer::new(request, &response))
    }
}

impl Answer {
    fn new(request: String, response: &Response) -> Answer {
        let parsed = match response.body.trim_ascii() {
            [] => Ok(Value::Null),
            body => serde_json::from_slice(body).map_err(|_| message::of_page(body)),
        };
        Answer {
            status: response.status,
            request,
            page: parsed.as_ref().err().cloned(),
            body: parsed.unwrap_or_default(),
        }
    }

    /// Whether the status is 2xx, and the body JSON or empty.
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status) && self.page.is_none()
    }

    /// The body, if the answer is a success.
    pub fn success(self) -> Result<Value> {
        if self.is_success() {
            Ok(self.body)
        } else {
            Err(self.error())
        }
    }

    /// The server's own words, on one line. Empty if it gave none.
    pub fn message(&self) -> String {
        (self.page.clone()).unwrap_or_else(|| message::of_json(&self.body))
    }

    /// The answer as a failure, with the key `status`.
    pub fn error(&self) -> Error {
        let (request, status, said) = (&self.request, self.status, self.message());
        let form = self.page.as_ref().map_or("", |_| ", not in JSON");
        let colon = if said.is_empty() { "" } else { ": " };
        Error::new(format!("{request} answered {status}{form}{colon}{said}"))
            .with("status", status)
            .temporary_if(matches!(status, 429 | 500..))
    }
}
