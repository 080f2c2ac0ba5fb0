//! `fetch`, whose `dest` the controller works out so that no target can choose it.

use std::path::{Component, Path, PathBuf};

use wexec_client::manifest::expand_home;

use super::*;

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec {
            hides_diff: true,
            ignores_unknown: true,
            has_ansible_action: true,
            ..ActionSpec::module("fetch")
        }
    }

    fn prepare<'a>(&self, cx: &'a TaskContext, mut args: Map) -> PrepareResult<'a> {
        // The file is written on the controller, so the call is never sent ahead.
        Prepared::steps(async move {
            expand_remote_home(cx, &mut args).await?;
            place_fetched(cx, &mut args)?;
            let call = cx.module_call(&args, SourceOptions::default())?;
            cx.send(&call).await
        })
    }
}

/// Has the target spell out a leading `~` in `src`, since that path names folders in `dest`.
async fn expand_remote_home(cx: &TaskContext<'_>, args: &mut Map) -> Result<()> {
    let src = args.get("src").and_then(Value::as_str);
    let is_flat = args.get("flat").and_then(Value::to_bool) == Some(true);
    let src = src.filter(|src| src.starts_with('~') && !is_flat);
    let Some((home, rest)) = src.and_then(|src| src.split_once('/')) else {
        return Ok(());
    };
    let call = cx.built_in_call("stat", &map_of([("path", home.into())]))?;
    let result = cx.send(&call).await?;
    if let Some(home) = result.data.get("stat").and_then(|stat| stat.get("path")) {
        let src = format!("{home}/{rest}");
        args.insert("src".into(), src.into());
    }
    Ok(())
}

/// Makes `dest` the very file. Nothing that the target says can lead out of its own folder there.
fn place_fetched(cx: &TaskContext, arguments: &mut Map) -> Result<()> {
    let given = |name: &str| {
        let value = arguments.get(name).filter(|value| **value != Value::Null);
        let text = value.map(Value::to_string).filter(|text| !text.is_empty());
        text.ok_or_else(|| TaskError::new("fetch: `src` and `dest` are required"))
    };
    let (src, dest) = (without_climbing(&given("src")?), given("dest")?);
    let folder = cx.variables().search_path().pop().unwrap_or_default();
    let base = folder.join(expand_home(&dest));
    let Some(name) = src.file_name() else {
        fail!("fetch: `src` must name a file");
    };
    let path = match arguments.take_bool("flat", false)? {
        true if dest.ends_with('/') => base.join(name),
        true if base.is_dir() => {
            fail!("fetch: {dest} is a folder; end it with `/` to fetch into it");
        }
        true => base,
        false => {
            let host = cx.variables().name.as_deref().unwrap_or_default();
            if Path::new(host).file_name() != Some(host.as_ref()) {
                fail!("fetch: the host name {host:?} cannot name a folder; use `flat`");
            }
            below_host_folder(&absolute(&base.join(host))?, &src)?
        }
    };
    arguments.insert("dest".into(), (&*absolute(&path)?.to_string_lossy()).into());
    Ok(())
}

fn absolute(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path).map_err(TaskError::caused_by)?;
    Ok(Path::new("/").join(without_climbing(&path.to_string_lossy())))
}

/// Returns `src` below the host's folder. The target may have chosen it, so no link may lead out.
fn below_host_folder(folder: &Path, src: &Path) -> Result<PathBuf> {
    let path = folder.join(src);
    let mut below = path.ancestors().take_while(|above| *above != folder);
    if let Some(deepest) = below.find(|above| above.symlink_metadata().is_ok()) {
        let real = deepest.canonicalize().ok().zip(folder.canonicalize().ok());
        if !real.is_some_and(|(deepest, folder)| deepest.starts_with(folder)) {
            fail!(
                "fetch: {} passes through a link that leads out of {}, or nowhere; remove the link, or use `flat`",
                path.display(),
                folder.display()
            );
        }
    }
    Ok(path)
}

/// Returns a relative path, in which each `..` has taken away the name before it, if there was one.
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
