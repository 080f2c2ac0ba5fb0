//! `k8s` and `k8s_info`, which may read files of the playbook.

use wexec_vars::Loader;

use super::*;
use crate::connection::route;

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec {
            other_modules: &["k8s_info"],
            ..ActionSpec::module("k8s")
        }
    }

    fn prepare<'a>(&self, cx: &'a TaskContext, mut args: Map) -> PrepareResult<'a> {
        find_kubernetes_files(cx, &mut args)?;
        Prepared::call(cx.module_call(&args, SourceOptions::default())?)
    }
}

/// Looks for `src` and `kubeconfig` in `files`, if the module runs on the controller. A kubeconfig
/// may be a vault.
fn find_kubernetes_files(cx: &TaskContext, arguments: &mut Map) -> Result<()> {
    let path_in = |name: &str| {
        let text = arguments.get(name)?.as_str()?;
        let is_path = !text.is_empty() && !text.contains(['\n', '{']) && !text.contains("://");
        is_path.then(|| text.to_owned())
    };
    let (src, kubeconfig) = (path_in("src"), path_in("kubeconfig"));
    if (src.is_none() && kubeconfig.is_none())
        || !route(cx.target_variables(), cx.variables())?.is_local()
    {
        return Ok(());
    }
    let find = |name: &str| match cx.find_file("files", name) {
        // An earlier task may yet write it, so the call is not sent ahead.
        Err(error) if cx.variables().tracker().is_some() => Err(error),
        // The module says what is missing, or does without one kubeconfig of several.
        Err(_) => Ok(name.to_owned()),
        Ok(path) => (std::path::absolute(path).map_err(TaskError::caused_by))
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
                let plain = cx.state().loader.bytes(vault.as_ref());
                String::from_utf8(plain.map_err(TaskError::caused_by)?)
                    .map_err(TaskError::caused_by)?
            }
            Some(vault) => {
                fail!(
                    "the kubeconfig {vault} is a vault, so it cannot be one of several; give it alone"
                );
            }
        };
        arguments.insert("kubeconfig".into(), given.into());
    }
    Ok(())
}
