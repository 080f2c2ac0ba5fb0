//! Filters, tests and lookups.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use wexec_template::{Args, Context, Error, PluginKind, Provider, Result};
use wexec_vars::Value;

use super::{Helper, Request, the_variables};
use crate::model::{TaskError, TaskErrorKind};

/// The provider of every name that wexec lacks, or that the repository takes over.
pub struct TemplatePlugins(pub Arc<Helper>);

impl Provider for TemplatePlugins {
    fn has(&self, kind: PluginKind, name: &str) -> bool {
        self.0.find(kind.as_str(), name).is_some()
    }

    fn is_ready(&self, kind: PluginKind, name: &str) -> bool {
        self.0.is_ready(kind.as_str(), name)
    }

    fn call(&self, cx: &mut Context, kind: PluginKind, name: &str, args: Args) -> Result<Value> {
        if self.0.is_paused.load(Relaxed) {
            return Err(Error::premature());
        }
        self.0.require(kind.as_str(), name).map_err(in_template)?;
        let named = args.named_map().into();
        let mut arguments = vec![name.into(), args.positional.into(), named, the_variables()];
        if kind == PluginKind::Lookup {
            arguments.push(cx.variable("playbook_dir").unwrap_or_else(|| ".".into()));
        }
        let request = Request::new(kind.as_str(), arguments).with_variables(cx.variables());
        self.0.call(request).map_err(in_template)
    }

    /// Leaves that to Ansible, which knows the plugins that take undefined values.
    fn takes_undefined(&self, _: PluginKind, _: &str) -> bool {
        true
    }
}

fn in_template(error: TaskError) -> Error {
    match error.kind {
        TaskErrorKind::Unsupported => Error::unsupported(error.to_string()),
        _ => Error::caused_by(error),
    }
}
