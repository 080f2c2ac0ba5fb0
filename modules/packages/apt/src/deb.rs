//! Installing package files.

use std::collections::BTreeSet;
use std::path::Path;

use apt_system::status::{self, Package, Status};
use apt_system::{command, version};
use wexec_sdk::http::Request;
use wexec_sdk::{Outcome, Result, bail, files, task};

use crate::Args;

/// The file's own recommendations count only with `install_recommends`, whose option comes later.
const INSTALL: [&str; 2] = ["install", "--no-install-recommends"];
const RELATIONS: [&str; 3] = ["Pre-Depends", "Depends", "Recommends"];

pub fn install(args: &Args, deb: &str) -> Result<Outcome> {
    let paths = local_paths(deb)?;
    let database = status::read()?;
    let status = Status::parse(&database);
    let (mut due, mut related) = (Vec::new(), BTreeSet::new());
    for path in paths {
        let mut fields = command("dpkg-deb");
        fields
            .args(["--field", &path, "Package", "Version", "Architecture"])
            .args(RELATIONS);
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
            Some(order) if order.is_eq() => {}
            Some(order) if order.is_gt() && !args.allow_downgrade && !args.force => {
                bail!(
                    "A later version of {name} is already installed; `allow_downgrade` replaces it"
                );
            }
            _ => {
                due.push(path);
                related.extend(related_names(&fields).map(str::to_owned));
            }
        }
    }
    if due.is_empty() {
        return Ok(Outcome::unchanged());
    }
    if !related.is_empty() && !task::check_mode() {
        install_related(args, &due, &related)?;
    }
    args.apt_get(&INSTALL, &due)
}

/// The packages that a control file names in its relations, alternatives included.
fn related_names(fields: &str) -> impl Iterator<Item = &str> {
    let pairs = fields.lines().filter_map(|line| line.split_once(':'));
    let relations = pairs.filter(|(field, _)| RELATIONS.contains(field));
    let entries = relations.flat_map(|(_, list)| list.split([',', '|']));
    entries.filter_map(|entry| entry.trim().split([' ', '(', ':']).next())
}

/// Installs what the files lack as if it had been asked for: with what it recommends, and marked
/// as manually installed.
fn install_related(args: &Args, files: &[String], related: &BTreeSet<String>) -> Result<()> {
    let plan = args.finish(
        "Resolving the package file",
        &args.command(&INSTALL, files, true),
    )?;
    let plan = plan.stdout_text();
    // As in `Inst lib [1.0] (1.1 Debian:12 [amd64])`. A file is from `local-deb`.
    let steps = plan.lines().filter(|line| !line.contains(" local-deb "));
    let coming = steps.filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
    let is_related = |name: &&str| related.contains(name.split(':').next().unwrap_or(name));
    let lacking: Vec<_> = coming.filter(is_related).map(str::to_owned).collect();
    if !lacking.is_empty() {
        args.apt_get(&["install"], &lacking).map(drop)?;
    }
    Ok(())
}

/// apt-get takes a word for a file only if it starts with `/` or `./`, and ends in `.deb`.
fn local_paths(deb: &str) -> Result<Vec<String>> {
    let anchored = |path: &str| Path::new(".").join(path).display().to_string();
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
