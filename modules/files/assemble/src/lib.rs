mod escapes;

use std::path::{Path, PathBuf};

use file_attributes::{FileArgs, describe, text};
use python_regex::LinePattern;
use wexec_sdk::files::{self, Algorithm, Kind, Replace};
use wexec_sdk::{Outcome, Result, Source, Validate, bail, task};

/// Join the files of a folder, in the order of their names, into one file.
#[derive(wexec_sdk::Args)]
struct Args {
    /// The folder of fragments.
    #[arg(remote_if = "remote_src")]
    src: Source,
    /// The file to make.
    dest: PathBuf,
    /// Look for `src` on the target, not on the controller.
    #[arg(default = true)]
    remote_src: bool,
    /// A line to put between fragments. It may hold Python's escapes, such as `\n` and `\x1e`.
    delimiter: Option<String>,
    /// Take only the files in whose names this pattern is found.
    regexp: Option<String>,
    /// Leave out files whose names start with a dot.
    ignore_hidden: bool,
    /// Keep the old content beside the file.
    backup: bool,
    /// A command that must accept the new file, with `%s` for its path.
    #[arg(rename = "validate")]
    _validate: Option<Validate>,
    #[arg(flatten)]
    file: FileArgs,
}

// A fragment may be a link to anywhere.
#[wexec_sdk::module(
    write = ["{dest}"],
    read = ["*"],
    example = "- assemble:\n    src: /etc/app/conf.d\n    dest: /etc/app/app.conf"
)]
fn assemble(args: Args) -> Result<Outcome> {
    let (dest, wanted) = (&args.dest, args.file.resolve()?);
    let content = join(fragments(&args)?, &delimiter(&args)?);
    let draft = files::scratch()?.join("assembled");
    files::append(&draft, content)?;
    let checksum = files::digest(&draft, Algorithm::Sha1)?;
    // For the controller's fragments, Ansible always replaces a link at `dest`.
    let (attributes, follow) = if args.remote_src {
        wanted.for_file_or_link(dest, &draft)?
    } else {
        (wanted.for_file(dest, false)?, false)
    };
    let mut replaced = Replace::new(dest)
        .attributes(attributes)
        .follow(follow)
        .backup(args.backup)
        .parents(task::check_mode())
        .in_place_fallback(args.file.unsafe_writes)
        .copy(&draft)?;
    replaced.attributes_changed |= wanted.finish(dest, follow)?;
    Ok(Outcome::from(replaced)
        .msg("OK")
        .with("src", text(args.src.path()))
        .with("dest", text(dest))
        .with("checksum", checksum)
        .with("md5sum", files::digest(&draft, Algorithm::Md5)?)
        .with_all(describe(dest, false)))
}

fn fragments(args: &Args) -> Result<Vec<Vec<u8>>> {
    let pattern = args.regexp.as_deref().map(LinePattern::new).transpose()?;
    let is_wanted = |name: &Path| -> Result<bool> {
        let name = name.as_os_str().as_encoded_bytes();
        let is_ignored = args.ignore_hidden && name.starts_with(b".");
        Ok(!is_ignored && pattern.as_ref().map_or(Ok(true), |it| it.is_match(name))?)
    };
    let (src, mut fragments) = (args.src.path(), Vec::new());
    if args.remote_src {
        for entry in files::read_dir(src)? {
            let path = src.join(&entry.name);
            if is_wanted(&entry.name)? && files::stat(&path)?.is_some_and(|found| found.is_file()) {
                fragments.push(files::read(path)?);
            }
        }
        return Ok(fragments);
    }
    let items = args.src.items()?;
    if items.first().is_none_or(|top| top.kind != Kind::Directory) {
        bail!("the source {} is not a folder", src.display());
    }
    for item in items {
        if item.kind == Kind::File && item.name.iter().count() == 1 && is_wanted(&item.name)? {
            fragments.push(item.read()?);
        }
    }
    Ok(fragments)
}

fn delimiter(args: &Args) -> Result<Vec<u8>> {
    let given = args.delimiter.as_deref().unwrap_or_default();
    let mut bytes = escapes::decode(given.as_bytes())?;
    // For the controller's fragments, Ansible adds a newline even to one that has its own.
    let is_ended = args.remote_src && bytes.ends_with(b"\n");
    if !given.is_empty() && !is_ended {
        bytes.push(b'\n');
    }
    Ok(bytes)
}

fn join(fragments: Vec<Vec<u8>>, delimiter: &[u8]) -> Vec<u8> {
    let (mut joined, count) = (Vec::new(), fragments.len());
    for (index, fragment) in fragments.into_iter().enumerate() {
        joined.extend(&fragment);
        if index + 1 < count {
            joined.extend((!fragment.ends_with(b"\n")).then_some(b'\n'));
            joined.extend(delimiter);
        }
    }
    joined
}
