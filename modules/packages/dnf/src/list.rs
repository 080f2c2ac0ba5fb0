//! The `list` parameter.

use wexec_sdk::{Result, Value, json};

use crate::package::{self, Package};
use crate::program::Dnf;

const FORMAT: &str = "--queryformat=%{name} %{epoch} %{version} %{release} %{arch} %{repoid}\n";

pub fn list(dnf: &mut Dnf, what: &str) -> Result<Vec<Value>> {
    let queries: &[&[&str]] = match what {
        "repos" | "repositories" => {
            let printed = dnf.ask(&["repolist"])?;
            let rows = printed.lines().filter(|line| !line.starts_with("repo id"));
            let ids = rows.filter_map(|row| row.split_whitespace().next());
            return Ok(ids
                .map(|id| json!({"repoid": id, "state": "enabled"}))
                .collect());
        }
        "installed" => &[&["--installed"]],
        "updates" | "upgrades" => &[&["--upgrades"]],
        "available" => &[&["--available"]],
        spec => &[&["--installed", spec], &["--available", spec]],
    };
    let mut found = Vec::new();
    for query in queries {
        let printed = dnf.ask(&[&["repoquery", FORMAT], *query].concat())?;
        found.extend(package::parse(&printed).iter().map(describe));
    }
    Ok(found)
}

fn describe(package: &Package) -> Value {
    let Package {
        name,
        epoch,
        version,
        release,
        arch,
        rest: repo,
    } = package;
    let envra = format!("{epoch}:{name}-{version}-{release}.{arch}");
    json!({
        "name": name, "epoch": epoch, "version": version, "release": release, "arch": arch,
        "repo": repo, "envra": envra, "nevra": envra,
        "yumstate": if repo == "@System" { "installed" } else { "available" },
    })
}
