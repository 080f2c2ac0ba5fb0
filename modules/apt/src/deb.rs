//! Installing package files.

use apt_system::status::{self, Package, Status};
use apt_system::{command, version};
use wexec_sdk::http::Request;
use wexec_sdk::{Outcome, Result, bail, files};

use crate::Args;

pub fn install(args: &Args, deb: &str) -> Result<Outcome> {
    let paths = local_paths(deb)?;
    let database = status::read()?;
    let status = Status::parse(&database);
    let mut due = Vec::new();
    for path in paths {
        let mut fields = command("dpkg-deb");
        fields.args(["--field", &path, "Package", "Version", "Architecture"]);
        let fields = args.finish("Reading the package file", &fields)?;
        let fields = fields.stdout_text();
        let Some(package) = Package::all_in(&fields).pop() else {
            bail!("{path} does not name its package");
        };
        let name = status.name_of(&package);
        match status
            .installed(&name)
            .map(|old| version::compare(old.version, package.version))
        {
            None if args.only_upgrade => {}
            Some(order) if order.is_eq() => {}
            Some(order) if order.is_gt() && !args.allow_downgrade && !args.force => {
                bail!(
                    "A later version of {name} is already installed; `allow_downgrade` replaces it"
                );
            }
            _ => due.push(path),
        }
    }
    match due.is_empty() {
        true => Ok(Outcome::unchanged()),
        false => args.apt_get(&["install"], &due),
    }
}

/// apt-get takes a word for a file only if it starts with `/` or `./`, and ends in `.deb`.
fn local_paths(deb: &str) -> Result<Vec<String>> {
    let anchored = |path: &str| match path.starts_with('/') {
        true => path.to_owned(),
        false => format!("./{path}"),
    };
    let is_url = deb.contains("://");
    if !is_url && deb.split(',').all(|path| path.ends_with(".deb")) {
        return Ok(deb.split(',').map(anchored).collect());
    }
    let copy = files::scratch()?.join("package.deb");
    if is_url {
        let status = Request::get(deb).download(&copy)?.status;
        if status != 200 {
            bail!("the package could not be downloaded: the server answered with status {status}");
        }
    } else {
        files::copy(deb, &copy)?;
    }
    Ok(vec![copy.to_string_lossy().into_owned()])
}
