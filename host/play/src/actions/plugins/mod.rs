//! wexec's own plugins. Each file defines a `Plugin`, and gets the common names with `use super::*`.

use std::sync::Arc;

use wexec_vars::{Map, Value};

use super::context::{SourceOptions, TaskContext};
use super::registry::ActionRegistry;
use super::{ActionPlugin, ActionResult, PrepareResult, Prepared};
use crate::model::*;

/// Declares each file as a module, and registers its `Plugin`.
macro_rules! plugins {
    ($($file:ident;)*) => {
        $(mod $file;)*

        pub(super) fn add_plugins(registry: &mut ActionRegistry) {
            $(registry.add($file::Plugin);)*
        }
    };
}

plugins! {
    add_host;
    ansible_module;
    assemble;
    assert;
    async_status;
    clean;
    copy;
    debug;
    fail;
    fetch;
    get_url;
    group_by;
    include_vars;
    k8s;
    package;
    pause;
    pip;
    raw;
    reboot;
    script;
    set_fact;
    set_stats;
    setup;
    shell;
    stat;
    synchronize;
    template;
    templated;
    unarchive;
    uri;
    validate_argument_spec;
    wait_for_connection;
}
