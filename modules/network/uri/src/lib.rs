mod answer;
mod body;
mod charset;
mod location;
mod media_type;
mod multipart;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use file_attributes::{FileArgs, describe, text};
use web_request::{WebArgs, downloaded, without_login};
use wexec_sdk::files::{self, Metadata, Replace, Time};
use wexec_sdk::http::{Redirects, Request, Response};
use wexec_sdk::{ErrorKind, Outcome, Result, Source, Value, bail, task};

/// An answer that is kept in memory must be whole after this long, or after twice `timeout`.
const PATIENCE_SECONDS: u64 = 300;

/// Make an HTTP or HTTPS request from the target.
#[derive(wexec_sdk::Args)]
#[args(
    exclusive = ["body", "src"],
    refused(unix_socket = "requests go over TCP only; use `command` with curl")
)]
struct Args {
    /// What to request.
    url: String,
    /// Such as `GET` or `POST`.
    #[arg(default = "GET")]
    method: String,
    /// What to send. A field of a multipart form is text, or has `content`, `content_base64` or a
    /// `filename` of the controller, and perhaps `mime_type` and `multipart_encoding`.
    body: Option<Value>,
    /// How to write a `body` that is not text. It also sets `Content-Type`.
    #[arg(default = "raw")]
    body_format: body::Format,
    /// A file to send, instead of `body`.
    #[arg(remote_if = "remote_src")]
    src: Option<Source>,
    /// Look for `src` on the target.
    remote_src: bool,
    /// The statuses that mean success. -1 stands for no answer.
    #[arg(default = [200])]
    status_code: Vec<i32>,
    /// Give the answer's body as `content`. JSON is always given as `json`.
    return_content: bool,
    /// A file or folder to save the answer in.
    dest: Option<PathBuf>,
    /// `safe` (only for GET and HEAD), `all` or `none`.
    #[arg(default = "safe")]
    follow_redirects: String,
    /// Do nothing if this path exists.
    creates: Option<PathBuf>,
    /// Do nothing unless this path exists.
    removes: Option<PathBuf>,
    /// The longest wait, in seconds, for the connection and for each byte.
    #[arg(default = 30)]
    timeout: u32,
    #[arg(flatten)]
    web: WebArgs,
    #[arg(flatten)]
    file: FileArgs,
}

#[wexec_sdk::module(
    net = ["{url}"],
    redirect = ["*"],
    write = ["{dest}"],
    read = ["{src}", "{creates}", "{removes}", "{ca_path}", "{client_cert}", "{client_key}", "{netrc}", "~/.netrc", "/etc/mime.types"],
    env = ["HOME"],
    deadline = 3600,
    example = "- uri:\n    url: http://localhost/health\n    status_code: [200, 204]"
)]
fn uri(mut args: Args) -> Result<Outcome> {
    if task::check_mode() {
        return Ok(Outcome::skipped("uri makes no request in check mode"));
    }
    for (path, stops, why) in [
        (&args.creates, true, "exists"),
        (&args.removes, false, "does not exist"),
    ] {
        if let Some(path) = path.as_ref().filter(|path| !path.as_os_str().is_empty())
            && files::exists(path)? == stops
        {
            let note = format!("skipped, since '{}' {why}", path.display());
            return Ok(Outcome::unchanged().with("stdout", note));
        }
    }
    if matches!(args.body_format, body::Format::Multipart) {
        // Only ours names the boundary.
        args.web.drop_header("content-type");
    }
    let present = args.dest.as_ref().map(files::stat).transpose()?.flatten();
    let since = present
        .filter(|file| file.is_file() && !args.web.force)
        .map(|file| file.modified);
    let (start, url) = (Instant::now(), without_login(&args.url));
    let mut outcome = Outcome::unchanged();
    let (status, message) = match request(&args, since)? {
        Ok(mut response) => {
            let status = i32::from(response.status);
            if let Some(dest) = &args.dest {
                if args.status_code.contains(&status) && status != 304 {
                    outcome = save(&args, dest, present, &response)?;
                } else {
                    outcome = outcome
                        .with("path", text(dest))
                        .with_all(describe(dest, true));
                }
                if args.return_content || answer::is_json(&response) {
                    response.body = files::read(downloaded()?)?;
                }
            }
            // Ansible tells where it was sent only if that ended well.
            let is_redirected = status < 300 && !is_same(&url, &response.url);
            outcome = outcome
                .with_all(answer::keys(&response, &url, args.return_content)?)
                .with("url", if is_redirected { &*response.url } else { &*url })
                .with("redirected", is_redirected);
            (status, web_request::summary(&response))
        }
        Err(why) => {
            outcome = outcome
                .with("status", -1)
                .with("url", url)
                .with("redirected", false);
            if args.return_content {
                outcome = outcome.with("content", "");
            }
            (-1, format!("Request failed: {why}"))
        }
    };
    let outcome = outcome.with("elapsed", start.elapsed().as_secs());
    if args.status_code.contains(&status) || status == 304 && since.is_some() {
        return Ok(outcome.msg(message));
    }
    let wanted = &args.status_code;
    Err(outcome.fail(format!(
        "Status code was {status} and not {wanted:?}: {message}"
    )))
}

/// The inner error says why there was no answer.
fn request(args: &Args, since: Option<Time>) -> Result<Result<Response>> {
    let follow_redirects = args.follow_redirects.to_lowercase();
    let redirects = match &*follow_redirects {
        "safe" => Redirects::Safe,
        "urllib2" if !args.method.eq_ignore_ascii_case("POST") => Redirects::Safe,
        "all" | "yes" | "true" | "urllib2" => Redirects::All,
        "none" | "no" | "false" => Redirects::None,
        other => bail!("`follow_redirects` must be safe, all or none, not {other:?}"),
    };
    let shape = |mut request: Request| {
        if follow_redirects == "urllib2" {
            request = request.header(":no-repost", "");
        }
        Ok(web_request::if_newer(body::add(request, args)?, since)?.redirects(redirects))
    };
    let total = Duration::from_secs(PATIENCE_SECONDS.max(2 * u64::from(args.timeout)));
    let mut is_unanswered = false;
    let send = |request: &Request| {
        let sent = match args.dest {
            Some(_) => args.web.download(request),
            None => args.web.send(&request.clone().total_timeout(total)),
        };
        is_unanswered = (sent.as_ref())
            .is_err_and(|error| matches!(error.kind(), ErrorKind::Other | ErrorKind::TimedOut));
        sent
    };
    let method = args.method.to_uppercase();
    match args
        .web
        .fetch((&method, &args.url), args.timeout, shape, send)
    {
        Err(error) if !is_unanswered => Err(error),
        fetched => Ok(fetched),
    }
}

fn save(
    args: &Args,
    dest: &Path,
    present: Option<Metadata>,
    response: &Response,
) -> Result<Outcome> {
    let path = match present {
        Some(found) if found.is_dir() => dest.join(web_request::file_name(response)),
        _ => dest.to_owned(),
    };
    let (wanted, new) = (args.file.resolve()?, downloaded()?);
    let (attributes, follow) = wanted.for_file_or_link(&path, &new)?;
    Replace::new(&path)
        .attributes(attributes)
        .follow(follow)
        .in_place_fallback(args.file.unsafe_writes)
        .copy(&new)?;
    wanted.finish(&path, follow)?;
    // In Ansible every saved answer is a change, and so notifies.
    Ok(Outcome::new(true)
        .with("path", text(&path))
        .with_all(describe(&path, false)))
}

/// The host writes a URL in its normal form, in which the path is at least `/`.
fn is_same(asked: &str, answered: &str) -> bool {
    let plain = |url: &str| {
        let root = if url.matches('/').count() < 3 {
            "/"
        } else {
            ""
        };
        let (place, query) = url.split_once('?').unwrap_or((url, ""));
        let text = format!("{place}{root}?{query}").to_lowercase();
        Vec::from_iter(percent_encoding::percent_decode_str(&text))
    };
    plain(asked) == plain(answered)
}
