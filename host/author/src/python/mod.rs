//! Projects in Python: the template, and building with componentize-py.

mod imports;
mod tools;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;
use wexec_manifest::Digest;

use crate::project::replace;
use crate::{Error, Project, Result, sdk};

pub(crate) const TEMPLATE: &[(&str, &str)] = &[
    (".gitignore", "/.wexec-sdk\n/MODULE_NAME.wasm\n"),
    (
        "pyproject.toml",
        include_str!("../../templates/python/pyproject.toml.in"),
    ),
    (
        "src/main.py",
        include_str!("../../templates/python/src/main.py"),
    ),
    ("tests.yml", include_str!("../../templates/rust/tests.yml")),
];

macro_rules! package {
    ($($name:literal)*) => {
        &[$(($name, include_str!(concat!("../../python-sdk/", $name)))),*]
    };
}

/// The package `wexec`.
const PACKAGE: &[(&str, &str)] = package!(
    "__init__.py" "_args.py" "_bundle.py" "_entry.py" "_error.py" "_host.py" "_module.py"
    "_outcome.py" "files.py" "http.py" "process.py" "py.typed" "system.py" "task.py" "transfer.py"
    "wait.py"
);

/// The folders of a build, in the order in which `_entry.py` expects them to be mounted.
const MOUNTS: [&str; 4] = ["src", "dependencies", "package", "messages"];
const FOR_EDITORS: &str = ".wexec-sdk";

/// Paths within a folder, and their bytes.
type Files = Vec<(PathBuf, Vec<u8>)>;

pub(crate) fn build(project: &Project) -> Result<Vec<u8>> {
    let requirements = requirements(project)?;
    let mut inputs = inputs(project)?;
    inputs.push(("requirements".into(), requirements.join("\n").into()));
    // No two builds give the same bytes, and new bytes must be compiled and approved anew.
    let stamp = custom_section("wexec-sources", &fingerprint(&inputs));
    let has_local_dependency = requirements.iter().any(|text| text.contains('/'));
    if let Ok(built) = fs::read(project.dir().join(format!("{}.wasm", project.name())))
        && built.ends_with(&stamp)
        && !has_local_dependency
    {
        return Ok(built);
    }

    tools::check()?;
    let stage = tempfile::tempdir().map_err(Error::io(std::env::temp_dir()))?;
    let stage = stage.path();
    write(stage, &inputs)?;
    provide_sdk(project, stage)?;
    let dependencies = stage.join("dependencies");
    fs::create_dir(&dependencies).map_err(Error::io(&dependencies))?;
    tools::install(project, &requirements, &dependencies)?;
    let bundled = read(&dependencies)?;
    refuse_native_code(project, &bundled)?;

    let own = inputs.iter().filter(|(path, _)| path.starts_with("src"));
    let capabilities = (own.chain(&bundled))
        .filter(|(path, _)| path.extension().is_some_and(|ending| ending == "py"))
        .flat_map(|(_, code)| imports::capabilities(code));
    let world = world(&capabilities.collect());
    replace(&stage.join("wit/python.wit"), world.as_bytes())?;
    let built = tools::componentize(stage, &MOUNTS);
    if let Ok(message) = fs::read_to_string(stage.join("messages/error")) {
        return Err(Error::invalid(project.dir(), message));
    }
    let component = built?;
    let manifest = stage.join("messages/manifest");
    let manifest = fs::read(&manifest).map_err(Error::io(&manifest))?;
    let manifest = custom_section("wexec-manifest", &manifest);
    Ok([component, manifest, stamp].concat())
}

fn requirements(project: &Project) -> Result<Vec<&str>> {
    let Some(list) = project.settings()["project"].get("dependencies") else {
        return Ok(Vec::new());
    };
    let texts = (list.as_array()).and_then(|list| list.iter().map(|item| item.as_str()).collect());
    let advice = "`dependencies` must be a list of texts, such as [\"idna==3.10\"]";
    texts.ok_or_else(|| Error::invalid(project.dir().join("pyproject.toml"), advice))
}

/// Returns the files that a build starts from, by their paths in the build's folder.
fn inputs(project: &Project) -> Result<Files> {
    let source = project.dir().join("src");
    if !source.join("main.py").is_file() {
        let advice = "it has no src/main.py, where the function with @module belongs";
        return Err(Error::invalid(project.dir(), advice));
    }
    let mut files = read(&source)?;
    for (path, _) in &mut files {
        *path = Path::new("src").join(&path);
    }
    let mut add = |path: &str, text: &str| files.push((path.into(), text.into()));
    for (name, text) in PACKAGE {
        add(&format!("package/wexec/{name}"), text);
    }
    for (path, text) in sdk::FILES.iter().filter(|file| file.0.starts_with("wit/")) {
        add(path, text);
    }
    add("messages/name", project.name());
    Ok(files)
}

/// Reads all files below a folder, but for Python's caches and hidden files, which may hold
/// secrets.
fn read(folder: &Path) -> Result<Files> {
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
    let wanted = walk.min_depth(1).into_iter().filter_entry(|entry| {
        let name = entry.file_name().to_string_lossy();
        !name.starts_with('.') && name != "__pycache__"
    });
    let mut files = Files::new();
    for entry in wanted {
        let entry = entry.map_err(|why| Error::invalid(folder, why))?;
        if entry.file_type().is_file()
            && let Ok(name) = entry.path().strip_prefix(folder)
        {
            let bytes = fs::read(entry.path()).map_err(Error::io(entry.path()))?;
            files.push((name.to_owned(), bytes));
        }
    }
    Ok(files)
}

fn write(folder: &Path, files: &Files) -> Result<()> {
    (files.iter()).try_for_each(|(path, bytes)| replace(&folder.join(path), bytes))
}

fn fingerprint(files: &Files) -> [u8; 32] {
    let parts =
        (files.iter()).flat_map(|(path, bytes)| [path.as_os_str().as_encoded_bytes(), bytes]);
    Digest::of(&Vec::from_iter(parts.flat_map(|part| Digest::of(part).0))).0
}

fn provide_sdk(project: &Project, stage: &Path) -> Result<()> {
    let folder = project.dir().join(FOR_EDITORS);
    write(&folder, &read(&stage.join("package"))?)?;
    write(&folder, &read(&tools::bindings(stage)?)?)
}

/// Fails if a dependency holds a native library, as even a wheel that claims to be pure can.
fn refuse_native_code(project: &Project, bundled: &Files) -> Result<()> {
    const ENDINGS: [&str; 3] = [".so", ".pyd", ".dylib"];
    let is_native = |path: &&str| ENDINGS.iter().any(|end| path.ends_with(end));
    for (path, record) in bundled {
        let path = path.to_str().unwrap_or_default();
        let Some(release) = path.strip_suffix(".dist-info/RECORD") else {
            continue;
        };
        let record = String::from_utf8_lossy(record);
        let mut paths = record.lines().filter_map(|line| line.split(',').next());
        if let Some(library) = paths.find(is_native) {
            let reason = format!("the dependency {release} has native code ({library})");
            return Err(tools::not_pure(project, &reason));
        }
    }
    Ok(())
}

fn world(capabilities: &BTreeSet<&str>) -> String {
    let imports = String::from_iter(capabilities.iter().map(|name| format!("import {name}; ")));
    format!("world python {{ import task; {imports}export entry; }}")
}

fn custom_section(name: &str, content: &[u8]) -> Vec<u8> {
    // A size is in LEB128, which may be padded to five bytes.
    let sized = |bytes: &[u8]| {
        let digit = |at: usize| (bytes.len() >> (7 * at)) as u8 & 0x7f | u8::from(at < 4) << 7;
        [&[0, 1, 2, 3, 4].map(digit), bytes].concat()
    };
    [vec![0], sized(&[&sized(name.as_bytes()), content].concat())].concat()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_file_of_the_package_is_embedded() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/python-sdk");
        let files = super::read(folder.as_ref()).unwrap();
        let names = files.iter().map(|(path, _)| path.to_str().unwrap());
        assert!(names.eq(super::PACKAGE.iter().map(|(name, _)| *name)));
    }
}
