mod archive;
mod compare;
mod links;
mod options;
mod pieces;
mod transform;
mod unpack;

use std::path::PathBuf;

use file_attributes::{FileArgs, describe, text, unless_private};
use wexec_sdk::files::{self, Kind, Replace};
use wexec_sdk::http::Request;
use wexec_sdk::{Error, Outcome, Result, Source, bail};

use crate::archive::Archive;
use crate::options::Options;
use crate::unpack::Unpacker;

/// Unpack a zip file, or a tar file that is plain or compressed with gzip, bzip2, xz or zstd.
#[derive(wexec_sdk::Args)]
#[args(refused(io_buffer_size = "buffers have a fixed size"))]
struct Args {
    /// The archive. With `remote_src`, it may be a URL.
    #[arg(remote_if = "remote_src")]
    src: Source,
    /// The folder to unpack into, which must exist. No entry can climb out of it.
    dest: PathBuf,
    /// Look for `src` on the target. In a playbook, `copy: false` means the same.
    remote_src: bool,
    /// Do nothing if this path exists.
    creates: Option<PathBuf>,
    /// Unpack only these entries, and what is below them.
    include: Vec<String>,
    /// Shell patterns of entries to leave out.
    exclude: Vec<String>,
    /// Leave files that are newer than the archive's.
    keep_newer: bool,
    /// Report the entries in `files`.
    list_files: bool,
    /// Any of `--strip-components`, `--transform`, `--exclude`, `--wildcards`, `--no-same-owner`,
    /// `--no-same-permissions`, `--skip-old-files`, `--overwrite`, `--keep-directory-symlink`, `-j`,
    /// and names to unpack.
    extra_opts: Vec<String>,
    /// Check the certificate of the URL's server.
    #[arg(default = true)]
    validate_certs: bool,
    #[arg(flatten)]
    file: FileArgs,
}

#[wexec_sdk::module(
    write = ["{dest}"],
    read = ["{src}", "{creates}"],
    link = ["*"],
    net = ["{src}"],
    redirect = ["*"],
    deadline = 3600,
    example = "- unarchive:\n    src: app.tar.gz\n    dest: /opt/app\n    extra_opts: [--strip-components=1]"
)]
fn unarchive(args: Args) -> Result<Outcome> {
    let (dest, mut options) = (&args.dest, Options::new(&args)?);
    if let Some(creates) = args
        .creates
        .as_ref()
        .filter(|path| !path.as_os_str().is_empty())
        && files::exists(creates)?
    {
        return Ok(Outcome::skipped(format!(
            "skipped, since {} exists",
            creates.display()
        )));
    }
    if !files::stat(dest)?.is_some_and(|found| found.is_dir()) {
        bail!("dest '{}' must be an existing dir", dest.display());
    }
    let path = obtain(&args)?;
    let (mut unpacker, mut listed) = (Unpacker::new(&args, &path)?, Vec::new());
    let failed = |why| {
        Error::new(format!(
            "cannot unpack the archive into {}: {why}",
            dest.display()
        ))
    };
    let mut archive = Archive::new(&path);
    links::require_confined(&args, &mut archive).map_err(failed)?;
    let handler = archive.read(&mut |mut entry| {
        let Some(name) = options.choose(&mut entry)? else {
            return Ok(());
        };
        if args.list_files {
            listed.push(wexec_sdk::raw_bytes::decode(&entry.name).into_owned());
        }
        unless_private(unpacker.put(&name, entry, &options))
    });
    let finished = handler.and_then(|handler| Ok((handler, unpacker.finish()?)));
    let (handler, changed) = finished.map_err(failed)?;
    options.require_all_found()?;
    let outcome = Outcome::new(changed)
        .with("handler", handler)
        .with("src", text(args.src.path()))
        .with("dest", text(dest))
        .with_all(describe(dest, true));
    if args.list_files {
        return Ok(outcome.with("files", listed));
    }
    Ok(outcome)
}

/// Returns a path on the target at which the archive can be read.
fn obtain(args: &Args) -> Result<PathBuf> {
    let src = args.src.path();
    let url = src.to_str().filter(|src| src.contains("://"));
    if args.remote_src && url.is_none() {
        return Ok(src.to_owned());
    }
    let copy = files::scratch()?.join("archive");
    match url {
        Some(url) if args.remote_src => {
            let status = Request::get(url)
                .verify(args.validate_certs)
                .download(&copy)?
                .status;
            if status != 200 {
                bail!("cannot download `src`: the server answered with status {status}");
            }
        }
        _ => match &args.src.items()?[..] {
            [item] if item.kind == Kind::File => drop(item.place(&Replace::new(&copy))?),
            _ => bail!("the source {} is not a file", src.display()),
        },
    }
    Ok(copy)
}
