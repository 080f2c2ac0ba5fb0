//! Lists the tables of `cases/` for e2e/modules.rs, which makes a test of each.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=cases");
    let mut names = Vec::new();
    for entry in fs::read_dir("cases")? {
        let file = entry?.file_name().to_string_lossy().into_owned();
        names.extend(file.strip_suffix(".cases").map(str::to_owned));
    }
    names.sort();
    let path = Path::new(&env::var("OUT_DIR").unwrap()).join("compare.rs");
    fs::write(path, format!("compare! {{ {} }}\n", names.join(" ")))
}
