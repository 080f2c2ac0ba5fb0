//! Inventory sources that are modules.

use std::path::Path;
use std::sync::Arc;

use wexec_client::{Approver, Client, Limits, Module, Options, Status};
use wexec_inventory::{Listing, Plugins};
use wexec_template::Templar;
use wexec_vars::{Loader, Map};

use crate::connection::call_blocking;

/// The inventory plugins for [`Inventory::load_with`](wexec_inventory::Inventory::load_with). They
/// run the module that a file names as its `plugin` on the controller, and take the key `inventory`
/// of its result.
pub struct ModuleSources {
    /// The loader that opens vaults in the arguments, and keeps the call's secrets.
    pub loader: Arc<Loader>,
    /// The approver of modules that are not built in, as in [`Options`].
    pub approver: Option<Arc<dyn Approver>>,
    /// The limits of the module's call.
    pub limits: Limits,
}

impl Plugins for ModuleSources {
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
}

impl ModuleSources {
    fn list(&self, client: &Client, module: &Module, options: Map) -> Result<Listing, String> {
        let rendered = Templar::new(self.loader.clone()).render(&options.into(), &Map::new());
        let arguments = rendered.map_err(|error| error.to_string())?.to_json();
        let call = module.call(arguments.as_object().cloned().unwrap_or_default());
        // Listing hosts must change nothing, whatever the run goes on to do.
        let call = call.map_err(|error| error.to_string())?.check(true);
        self.loader.keep_secret(call.secrets());
        let report = call_blocking(client, &call.limits(self.limits.clone()))?;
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
