//! The built-in modules whose arguments the engine must settle, such as a file on the controller
//! that is not simply the path in an argument.

use std::path::{Component, Path, PathBuf};

use wexec_client::Module;
use wexec_vars::{Loader, Map, Value};

use super::Take;
use super::job::TaskContext;
use crate::connection::route;
use crate::model::TaskError;

/// Rewrites the arguments for the module. Returns the name of its source, if they no longer hold it.
pub fn settle(
    cx: &TaskContext,
    module: &Module,
    arguments: &mut Map,
) -> Result<Option<String>, TaskError> {
    match module.name() {
        _ if module.path().is_some() => Ok(None),
        "fetch" => place_fetched(cx, arguments).map(|()| None),
        "unarchive" => invert_copy(arguments).map(|()| None),
        "script" => take_script(arguments),
        "k8s" | "k8s_info" => find_kubernetes_files(cx, arguments).map(|()| None),
        "stat" => {
            choose_get_mime(cx, module, arguments);
            Ok(None)
        }
        _ => Ok(None),
    }
}

/// Ansible's default is true, which starts a program on the target.
fn choose_get_mime(cx: &TaskContext, module: &Module, arguments: &mut Map) {
    let is_given = arguments.iter().any(|(name, value)| {
        let field = module.manifest().args.answering_to(&name.to_string());
        field.is_some_and(|field| field.name == "get_mime") && *value != Value::Null
    });
    if !is_given && cx.engine.may_read_mime_type(cx.task) {
        arguments.insert("get_mime".into(), true.into());
    }
}

/// Whether what the links in a source folder lead to is to be read.
pub fn follows_links(module: &Module, arguments: &Map) -> bool {
    let is_copy = module.path().is_none() && module.name() == "copy";
    !is_copy || arguments.get("local_follow").and_then(Value::to_bool) != Some(false)
}

/// Has the target spell out a leading `~` in the `src` of `fetch`, which names folders in `dest`.
pub async fn expand_fetched_home(
    cx: &TaskContext<'_>,
    module: &Module,
    arguments: &mut Map,
) -> Result<(), TaskError> {
    if module.path().is_some() || module.name() != "fetch" {
        return Ok(());
    }
    let src = arguments.get("src").and_then(Value::as_str);
    let is_flat = arguments.get("flat").and_then(Value::to_bool) == Some(true);
    let src = src.filter(|src| src.starts_with('~') && !is_flat);
    let Some((home, rest)) = src.and_then(|src| src.split_once('/')) else {
        return Ok(());
    };
    let stat = cx.engine.client.module("ansible.builtin.stat");
    let asked = Map::from([("path".into(), home.into())]);
    let call = cx.prepare(&stat.map_err(TaskError::unsupported)?, &asked)?;
    let result = Box::pin(cx.send(&call)).await?;
    if let Some(home) = result.data.get("stat").and_then(|stat| stat.get("path")) {
        let src = format!("{home}/{rest}");
        arguments.insert("src".into(), src.into());
    }
    Ok(())
}

/// Makes `dest` the very file. Nothing that the target says can lead out of its own folder there.
fn place_fetched(cx: &TaskContext, arguments: &mut Map) -> Result<(), TaskError> {
    let given = |name: &str| {
        let value = arguments.get(name).filter(|value| **value != Value::Null);
        let text = value.map(Value::to_string).filter(|text| !text.is_empty());
        text.ok_or_else(|| TaskError::new("fetch: `src` and `dest` are required"))
    };
    let (src, dest) = (without_climbing(&given("src")?), given("dest")?);
    let search_path = cx.variables.search_path();
    let base = match (Path::new(&dest).strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => search_path.last().cloned().unwrap_or_default().join(&dest),
    };
    let Some(name) = src.file_name() else {
        return Err(TaskError::new("fetch: `src` must name a file"));
    };
    let path = match arguments.take_bool("flat", false)? {
        true if dest.ends_with('/') => base.join(name),
        true if base.is_dir() => {
            return Err(TaskError::new(format!(
                "fetch: {dest} is a folder; end it with `/` to fetch into it"
            )));
        }
        true => base,
        false => {
            let host = cx.variables.name.as_deref().unwrap_or_default();
            if Path::new(host).file_name() != Some(host.as_ref()) {
                return Err(TaskError::new(format!(
                    "fetch: the host name {host:?} cannot name a folder; use `flat`"
                )));
            }
            below_host_folder(&absolute(&base.join(host))?, &src)?
        }
    };
    arguments.insert("dest".into(), (&*absolute(&path)?.to_string_lossy()).into());
    Ok(())
}

fn absolute(path: &Path) -> Result<PathBuf, TaskError> {
    let path = std::path::absolute(path).map_err(TaskError::new)?;
    Ok(Path::new("/").join(without_climbing(&path.to_string_lossy())))
}

/// The target may have chosen `src`, so no link may lead it out of the host's folder.
fn below_host_folder(folder: &Path, src: &Path) -> Result<PathBuf, TaskError> {
    let path = folder.join(src);
    let mut below = path.ancestors().take_while(|above| *above != folder);
    if let Some(deepest) = below.find(|above| above.symlink_metadata().is_ok()) {
        let real = deepest.canonicalize().ok().zip(folder.canonicalize().ok());
        if !real.is_some_and(|(deepest, folder)| deepest.starts_with(folder)) {
            return Err(TaskError::new(format!(
                "fetch: {} passes through a link that leads out of {}, or nowhere; remove the link, or use `flat`",
                path.display(),
                folder.display()
            )));
        }
    }
    Ok(path)
}

/// A relative path, in which each `..` has taken away the name before it, if there was one.
fn without_climbing(path: &str) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in Path::new(path).components() {
        match part {
            Component::Normal(name) => plain.push(name),
            Component::ParentDir => _ = plain.pop(),
            _ => {}
        }
    }
    plain
}

/// `copy` is the older, opposite spelling of `remote_src`.
fn invert_copy(arguments: &mut Map) -> Result<(), TaskError> {
    if arguments.contains_key("copy") {
        if arguments.take("remote_src").is_some() {
            return Err(TaskError::new(
                "unarchive: give `remote_src` or `copy`, not both",
            ));
        }
        let is_remote = !arguments.take_bool("copy", true)?;
        arguments.insert("remote_src".into(), is_remote.into());
    }
    Ok(())
}

/// The first word of `cmd` is the script. Its bare name, with no quote or space, stays there.
fn take_script(arguments: &mut Map) -> Result<Option<String>, TaskError> {
    let line = arguments.take_text("cmd").unwrap_or_default();
    let (mut letters, mut script, mut quote) = (line.trim().chars(), String::new(), None);
    while let Some(letter) = letters.next() {
        match (quote, letter) {
            (None, ' ' | '\t' | '\n') => break,
            (None, '\'' | '"') => quote = Some(letter),
            (None, '\\') => script.extend(letters.next()),
            (Some(open), _) if open == letter => quote = None,
            _ => script.push(letter),
        }
    }
    let Some(name) = Path::new(&script).file_name().filter(|_| quote.is_none()) else {
        return Err(TaskError::new(
            "script: give the script's name, and close any quotes around it",
        ));
    };
    let name = name.to_string_lossy().replace(' ', "_");
    arguments.insert("cmd".into(), format!("{name} {}", letters.as_str()).into());
    Ok(Some(script))
}

/// Where they run on the controller, these modules look for `src` and `kubeconfig` in `files`, and
/// a kubeconfig may be a vault.
fn find_kubernetes_files(cx: &TaskContext, arguments: &mut Map) -> Result<(), TaskError> {
    let path_in = |name: &str| {
        let text = arguments.get(name)?.as_str()?;
        let is_path = !text.is_empty() && !text.contains(['\n', '{']) && !text.contains("://");
        is_path.then(|| text.to_owned())
    };
    let (src, kubeconfig) = (path_in("src"), path_in("kubeconfig"));
    if (src.is_none() && kubeconfig.is_none())
        || !route(cx.delegate.unwrap_or(cx.variables), cx.variables)?.is_local()
    {
        return Ok(());
    }
    let find = |name: &str| match cx.find("files", name) {
        // An earlier task may yet write it, so the call is not sent ahead.
        Err(error) if cx.variables.tracker().is_some() => Err(error),
        // The module says what is missing, or does without one kubeconfig of several.
        Err(_) => Ok(name.to_owned()),
        Ok(path) => (std::path::absolute(path).map_err(TaskError::new))
            .map(|path| path.to_string_lossy().into_owned()),
    };
    if let Some(src) = src {
        arguments.insert("src".into(), find(&src)?.into());
    }
    if let Some(list) = kubeconfig {
        let paths: Vec<_> = list.split(':').map(find).collect::<Result<_, _>>()?;
        let given = match paths.iter().find(|path| Loader::is_vault(path.as_ref())) {
            None => paths.join(":"),
            Some(vault) if paths.len() == 1 => {
                let plain = cx.variables.state().loader.bytes(vault.as_ref());
                String::from_utf8(plain.map_err(TaskError::new)?).map_err(TaskError::new)?
            }
            Some(vault) => {
                return Err(TaskError::new(format!(
                    "the kubeconfig {vault} is a vault, so it cannot be one of several; give it alone"
                )));
            }
        };
        arguments.insert("kubeconfig".into(), given.into());
    }
    Ok(())
}
