//! The `system` capability: facts about the target. Only its variables need a grant.

use std::io;
use std::time::Duration;

use wexec_manifest::Bound;

use super::is_granted;
use super::process::ProcessState;
use crate::bindings::system::{Address, Group, Host, Identity, Kernel, Key, Mount, User};
use crate::bindings::{HostError, Result, denied};
use crate::targets::Target;
use crate::targets::local::time_zone::zone_at;

#[derive(Default)]
pub struct SystemState {
    /// The variables that the module may read.
    env: Vec<String>,
}

impl SystemState {
    pub fn grant(&mut self, grants: &mut Bound) {
        self.env = std::mem::take(&mut grants.env);
    }
}

capability!(system => System(all) {
    state: &'a SystemState = &all.system,
    process: &'a mut ProcessState = &mut all.process,
});

impl System<'_> {
    fn ask<T>(
        &self,
        doing: &'static str,
        subject: &str,
        query: impl FnOnce(&dyn Target) -> io::Result<T>,
    ) -> Result<T> {
        (self.call).host_call(doing, subject, || Ok(query(self.call.target())?))
    }

    /// Returns the wait that a module asks for, but no more than a host call may take.
    fn bounded_wait(&self, wait_ms: u64) -> Duration {
        Duration::from_millis(wait_ms).min(self.call.control.limits.host_call)
    }
}

impl Host for System<'_> {
    fn uname(&mut self) -> wasmtime::Result<Kernel> {
        Ok(self.call.target().kernel())
    }

    fn whoami(&mut self) -> wasmtime::Result<Identity> {
        Ok(self.call.target().identity())
    }

    fn find_user(&mut self, key: Key) -> Result<Option<User>> {
        self.ask("look up", "a user", |target| target.user(&key))
    }

    fn find_group(&mut self, key: Key) -> Result<Option<Group>> {
        self.ask("look up", "a group", |target| target.group(&key))
    }

    fn addresses(&mut self) -> Result<Vec<Address>> {
        self.ask("list", "the network interfaces", |it| it.addresses())
    }

    fn utc_offset(&mut self, at: i64) -> wasmtime::Result<i32> {
        Ok(zone_at(self.call.environment.of_task("TZ"), at)?.offset)
    }

    fn zone_name(&mut self, at: i64) -> wasmtime::Result<String> {
        Ok(zone_at(self.call.environment.of_task("TZ"), at)?.name)
    }

    fn mounts(&mut self, wait_ms: u64) -> Result<Vec<Mount>> {
        let wait = self.bounded_wait(wait_ms);
        self.ask("list", "the mounts", |target| target.mounts(wait))
    }

    fn resolved_hostname(&mut self, wait_ms: u64) -> Result<Option<String>> {
        let wait = self.bounded_wait(wait_ms);
        self.ask("look up", "the host name", |it| it.resolved_hostname(wait))
    }

    fn limit_probes(&mut self, wait_ms: u64) -> wasmtime::Result<()> {
        self.process.probe_limit = Some(self.bounded_wait(wait_ms));
        Ok(())
    }

    fn variable(&mut self, name: String) -> Result<Option<String>> {
        self.call.quick_host_call()?;
        if !is_granted(&self.state.env, &name) {
            return Err(denied!(
                "reading the variable {name} needs the grant env = [{name:?}]"
            ));
        }
        let value = self.call.environment.get(&name);
        if let Some(value) = &value {
            self.process.variables_read.insert(name, value.clone());
        }
        Ok(value)
    }

    fn variables(&mut self) -> wasmtime::Result<Vec<(String, String)>> {
        self.call.quick_host_call()?;
        let mut all = self.call.environment.all();
        all.retain(|name, _| is_granted(&self.state.env, name));
        Ok(all.into_iter().collect())
    }
}
