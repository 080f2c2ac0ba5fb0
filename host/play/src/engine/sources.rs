//! Inventory sources that name a plugin: a module of wexec's, `constructed`, or one in Python.

use std::path::Path;
use std::sync::Arc;

use wexec_client::manifest::PluginName;
use wexec_client::{Approver, Client, Module, Options, Status};
use wexec_inventory::{Inventory, Listing, Parsed, Plugins};
use wexec_template::Templar;
use wexec_vars::{FactCaching, Loader, Map, Value};

use super::constructed::construct;
use crate::actions::ActionRegistry;
use crate::check::Warnings;
use crate::connection::call_blocking;
use crate::model::{Error, Settings, TaskError, TaskErrorKind};
use crate::plugins::{Helper, TemplatePlugins, VarsPlugins, has_vars_plugins, parse_source};
use crate::report::Reporter;
use crate::resolve::ModuleIndex;

/// The plugins of Ansible's whose work the inventory does itself.
const READERS: [&str; 7] = [
    "advanced_host_list",
    "auto",
    "host_list",
    "ini",
    "script",
    "toml",
    "yaml",
];

/// The inventory plugins for [`Inventory::load_with`]. A module runs on the controller, and the key
/// `inventory` of its result is taken.
pub struct InventoryPlugins {
    loader: Arc<Loader>,
    approver: Option<Arc<dyn Approver>>,
    settings: Settings,
    helper: Arc<Helper>,
}

impl InventoryPlugins {
    /// Makes the plugins of a run with these settings. `approver` is that of [`Options`].
    pub fn new(
        loader: Arc<Loader>,
        approver: Option<Arc<dyn Approver>>,
        settings: Settings,
        on_warning: impl Fn(String) + Send + Sync + 'static,
    ) -> InventoryPlugins {
        let specs = ActionRegistry::built_in().specs;
        let index = ModuleIndex::new(specs, settings.folder.as_deref(), &[], &settings.config);
        let reporter = Arc::new(Reporter::new(
            Arc::new(Warnings(on_warning)),
            loader.clone(),
        ));
        let helper = Helper::new(
            Arc::new(index.into()),
            &settings,
            approver.clone(),
            loader.clone(),
            reporter,
        );
        InventoryPlugins {
            loader,
            approver,
            settings,
            helper,
        }
    }

    /// Has the vars plugins add to the inventory's variables. An [`Engine`](crate::Engine) does
    /// that itself.
    pub fn add_vars_plugins(&self, inventory: &mut Inventory) -> Result<(), Error> {
        let config = &self.settings.config;
        if has_vars_plugins(&self.helper.index.read_recursive().python, config) {
            let plugins = VarsPlugins::new(&self.helper, config).map_err(Error::Unsupported)?;
            inventory.set_vars_source(Arc::new(plugins));
        }
        Ok(())
    }

    fn is_own(&self, name: &str) -> bool {
        let (index, name) = (
            self.helper.index.read_recursive(),
            PluginName::new(name).without_legacy(),
        );
        (index.python.plugins.iter()).any(|it| it.kind == "inventory" && it.name == name)
    }

    fn is_constructed(&self, name: &str) -> bool {
        PluginName::new(name).short() == "constructed" && !self.is_own(name)
    }

    fn additions(&self, name: &str, file: &Path, known: Value) -> Result<Value, TaskError> {
        if self.is_constructed(name) {
            let options = self.loader.value(file).map_err(TaskError::caused_by)?;
            let options = Arc::unwrap_or_clone(options.as_map().unwrap_or_default());
            // What these add is known only to Ansible.
            let is_on = |name| options.get(name).and_then(Value::to_bool) == Some(true);
            let has_facts = self.settings.config.fact_caching != FactCaching::Memory;
            if !(has_facts || is_on("use_vars_plugins") || is_on("use_extra_vars")) {
                return construct(&self.templar(), options, &known);
            }
        }
        parse_source(&self.helper, name, file, known)
    }

    fn templar(&self) -> Templar {
        let templar = Templar::new(self.loader.clone());
        templar.add_provider(TemplatePlugins(self.helper.clone()));
        templar
    }
}

impl Plugins for InventoryPlugins {
    fn run(&self, name: &str, options: Map, file: &Path) -> Option<Result<Listing, String>> {
        let client = Client::new(Options {
            approver: self.approver.clone(),
            ..Options::default()
        });
        let module = if name.starts_with("oci://") {
            client.module(name).map_err(|error| error.to_string())
        } else if name.ends_with(".wasm") {
            let beside = file.parent()?.join(name.trim_start_matches("./"));
            (client.module(&beside.to_string_lossy())).map_err(|error| error.to_string())
        } else {
            Ok((client.module(name).ok()).filter(Module::is_inventory_source)?)
        };
        let listing = module.and_then(|module| self.list(&client, &module, options));
        Some(listing.map_err(|problem| self.mask(&problem)))
    }

    fn can_parse(&self, name: &str, only_own: bool) -> bool {
        let is_elsewhere = || {
            self.is_constructed(name)
                || !READERS.contains(&PluginName::new(name).short())
                    && self.helper.find("inventory", name).is_some()
        };
        self.is_own(name) || !only_own && is_elsewhere()
    }

    fn parse(&self, name: &str, file: &Path, known: Value) -> Parsed {
        match self.additions(name, file, known) {
            Ok(Value::Null) => Parsed::Declined,
            Ok(additions) => Parsed::Additions(additions),
            Err(why) if why.kind == TaskErrorKind::Unsupported => {
                Parsed::Refused(self.mask(&why.to_string()))
            }
            Err(why) => Parsed::Failed(self.mask(&format!("{name} failed: {why}"))),
        }
    }
}

impl InventoryPlugins {
    fn list(&self, client: &Client, module: &Module, options: Map) -> Result<Listing, String> {
        let rendered = self.templar().render(&options.into(), &Map::new());
        let arguments = rendered.map_err(|error| error.to_string())?.to_json();
        let call = module.call(arguments.as_object().cloned().unwrap_or_default());
        // Listing hosts must change nothing, whatever the run goes on to do.
        let call = call.map_err(|error| error.to_string())?.check(true);
        self.loader.keep_secret(call.secrets());
        let report = call_blocking(client, &call.limits(self.settings.limits.clone()))?;
        self.loader.keep_secret(&report.secrets);

        let (name, status) = (module.name(), report.status);
        let mut result = serde_json::Value::from(report.into_unmasked());
        let message = result["msg"].as_str().unwrap_or_default();
        match status {
            Status::Failed => return Err(format!("{name} failed: {message}")),
            Status::Skipped => {
                return Err(format!(
                    "{name} was skipped, as a source runs in check mode: {message}"
                ));
            }
            _ if !result["inventory"].is_object() => {
                return Err(format!(
                    "{name} is no inventory source: its result has no map `inventory`"
                ));
            }
            _ => {}
        }
        let warnings = result["warnings"].as_array().into_iter().flatten();
        Ok(Listing {
            warnings: warnings
                .filter_map(|text| Some(self.mask(text.as_str()?)))
                .collect(),
            groups: result["inventory"].take(),
        })
    }

    fn mask(&self, text: &str) -> String {
        self.loader.secrets().mask(text).into_owned()
    }
}
