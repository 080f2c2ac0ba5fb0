mod checksum;

use std::path::{Path, PathBuf};
use std::time::Instant;

use file_attributes::{FileArgs, describe, text};
use web_request::{WebArgs, downloaded};
use wexec_sdk::files::{self, Algorithm, Metadata, Replace};
use wexec_sdk::{Error, Outcome, Result, bail, task};

/// Download a file to the target, over HTTP or HTTPS, or copy one that a `file:` URL names.
#[derive(wexec_sdk::Args)]
#[args(refused(tmp_dest = "a download waits in the call's scratch folder"))]
struct Args {
    /// What to download.
    url: String,
    /// The path in a `file:` URL. A task fills it in.
    url_path: Option<PathBuf>,
    /// The file. In a folder, the server names it, and it is downloaded every time.
    dest: PathBuf,
    /// `sha256:DIGEST` or `sha256:URL`, or another algorithm. A file that matches is not downloaded.
    checksum: Option<String>,
    /// Keep the old content beside the file.
    backup: bool,
    /// The longest wait, in seconds, for the connection and for each byte.
    #[arg(default = 10)]
    timeout: u32,
    #[arg(flatten)]
    web: WebArgs,
    #[arg(flatten)]
    file: FileArgs,
}

#[wexec_sdk::module(
    net = ["{url}", "{checksum}"],
    redirect = ["*"],
    write = ["{dest}"],
    read = ["{url_path}", "{ca_path}", "{client_cert}", "{client_key}", "{netrc}", "~/.netrc"],
    env = ["HOME"],
    deadline = 900,
    example = "- get_url:\n    url: https://example.com/app.tar.gz\n    dest: /opt/app.tar.gz\n    checksum: sha256:https://example.com/SHA256SUMS"
)]
fn get_url(args: Args) -> Result<Outcome> {
    let start = Instant::now();
    let url = web_request::without_login(&args.url);
    let outcome =
        get(&args).map_err(|error| error.with("url", &*url).with("dest", text(&args.dest)))?;
    Ok(outcome
        .with("url", url)
        .with("elapsed", start.elapsed().as_secs()))
}

fn get(args: &Args) -> Result<Outcome> {
    let (dest, wanted) = (&args.dest, args.file.resolve()?);
    let expected = checksum::expected(args)?;
    let present = files::stat(dest)?;
    let kept = present.filter(|file| file.is_file() && !args.web.force);
    let keep = |file: &Metadata| -> Result<Outcome> {
        Ok(about(Outcome::new(wanted.apply(dest, true, file)?), dest))
    };
    if let (Some(file), Some(expected)) = (&kept, &expected)
        && files::digest(dest, expected.algorithm)? == expected.digest
    {
        let outcome = keep(file)?;
        let but = if outcome.is_changed() {
            " but file attributes changed"
        } else {
            ""
        };
        return Ok(outcome.msg(format!("file already exists{but}")));
    }

    if let Some(source) = &args.url_path {
        let Some(size) = files::stat(source)?.map(|file| file.size) else {
            bail!("Request failed: {} does not exist", source.display());
        };
        let path = destination(dest, present, web_request::last_name(&args.url))?;
        let outcome = place(args, source, &path, expected)?;
        return Ok(outcome
            .msg(format!("OK ({size} bytes)"))
            .with("status_code", None::<u16>));
    }

    let kept = if expected.is_none() { kept } else { None };
    let shape = |request| web_request::if_newer(request, kept.map(|file| file.modified));
    let send = |request: &_| args.web.download(request);
    let response = args
        .web
        .fetch(("GET", &args.url), args.timeout, shape, send)?;
    let (status, summary) = (response.status, web_request::summary(&response));
    match (status, &kept) {
        (304, Some(file)) => return Ok(keep(file)?.msg(summary).with("status_code", status)),
        (200, _) => {}
        _ => {
            let error = Error::new(format!("Request failed: {summary}"));
            return Err(error.with("status_code", status).with("response", summary));
        }
    }

    let path = destination(dest, present, web_request::file_name(&response))?;
    let outcome = place(args, &downloaded()?, &path, expected)?;
    Ok(outcome.msg(summary).with("status_code", status))
}

fn destination(dest: &Path, present: Option<Metadata>, name: impl AsRef<Path>) -> Result<PathBuf> {
    match present {
        Some(found) if found.is_dir() => Ok(dest.join(name)),
        None if dest.to_string_lossy().ends_with('/') && !task::check_mode() => {
            bail!("Destination {} does not exist", dest.display())
        }
        _ => Ok(dest.to_owned()),
    }
}

/// Puts the file `new` at `path`, if it has the expected digest.
fn place(
    args: &Args,
    new: &Path,
    path: &Path,
    expected: Option<checksum::Checksum>,
) -> Result<Outcome> {
    let wanted = args.file.resolve()?;
    if let Some(checksum::Checksum { algorithm, digest }) = expected {
        let found = files::digest(new, algorithm)?;
        if found != digest {
            bail!(
                "The checksum for {} did not match {digest}; it was {found}.",
                path.display()
            );
        }
    }
    let old_digest = files::digest(path, Algorithm::Sha1).ok();
    let (attributes, follow) = wanted.for_file_or_link(path, new)?;
    let mut replaced = Replace::new(path)
        .attributes(attributes)
        .follow(follow)
        .backup(args.backup)
        // In check mode the folder may be one that an earlier task would have made.
        .parents(task::check_mode())
        .in_place_fallback(args.file.unsafe_writes)
        .copy(new)?;
    replaced.attributes_changed |= wanted.finish(path, follow)?;
    Ok(about(replaced.into(), path)
        .with("md5sum", files::digest(new, Algorithm::Md5)?)
        .with("checksum_dest", old_digest)
        .with("checksum_src", files::digest(new, Algorithm::Sha1)?))
}

fn about(outcome: Outcome, path: &Path) -> Outcome {
    outcome
        .with("dest", text(path))
        .with_all(describe(path, false))
}
