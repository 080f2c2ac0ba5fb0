//! The variables that a play gives to all of its hosts.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::RwLock;
use wexec_template::find_file;
use wexec_vars::{Map, Value};

use super::state::RunState;
use super::task_vars::TaskVars;
use crate::model::{Error, Play, Result, Role, Spanned, TaskError, fail};

/// What a play adds for all of its hosts.
#[derive(Default)]
pub(crate) struct PlayVars {
    pub magic: RwLock<Map>,
    /// The play's `vars`, and then the answers to `vars_prompt`.
    pub vars: Map,
    /// What the play's roles show to each other. Including a role in public adds to them.
    pub role_defaults: RwLock<Map>,
    pub role_vars: RwLock<Map>,
}

impl PlayVars {
    /// Makes a play's variables. `answers` are those of `vars_prompt`.
    pub fn new(play: &Play, answers: Map) -> PlayVars {
        PlayVars {
            magic: RwLock::default(),
            vars: play.vars.clone().into_iter().chain(answers).collect(),
            role_defaults: play.contributions.defaults.clone().into(),
            role_vars: play.contributions.vars.clone().into(),
        }
    }
}

impl TaskVars {
    /// Makes this the run's current play, and returns its variables without any host's.
    pub fn enter_play(state: &Arc<RunState>, play: &Play, answers: Map) -> Result<TaskVars, Error> {
        let mut variables = TaskVars::without_files(state, play, answers)?;
        variables.add_vars_files(play);
        Ok(variables)
    }

    /// Enters a play before its time. A file whose name needs a lookup with effects is left out.
    pub fn enter_play_ahead(state: &Arc<RunState>, play: &Play) -> Result<TaskVars, Error> {
        let mut variables = TaskVars::without_files(state, play, Map::new())?;
        let mut ahead = variables.tracked_by(&Arc::default());
        ahead.add_vars_files(play);
        variables.files = ahead.files;
        Ok(variables)
    }

    fn without_files(state: &Arc<RunState>, play: &Play, answers: Map) -> Result<TaskVars, Error> {
        if state.folder.lock().replace(play.folder.clone()).as_ref() != Some(&play.folder) {
            (state.inventory.write()).set_playbook_folder(&play.folder, &state.loader)?;
        }
        state.set_playbook_dir(&play.folder);
        let mut variables = TaskVars::of_run(state).in_scope(&play.scope);
        variables.play = Some(Arc::new(PlayVars::new(play, answers)));
        variables.name_roles(&play.contributions.roles, true);
        Ok(variables)
    }

    /// Adds those of the play's `vars_files` that can be read without a host.
    pub fn add_vars_files(&mut self, play: &Play) {
        for names in &play.vars_files {
            if let Ok(file) = self.vars_file(names, &play.folder) {
                self.files = self.files.iter().cloned().chain([file]).collect();
            }
        }
    }

    /// Reads an item of `vars_files`: a name, or a list of which the first that exists is meant.
    pub fn vars_file(&self, names: &Spanned, folder: &Path) -> Result<Arc<Map>> {
        self.read_vars_file(&self.find_vars_file(names, folder)?)
    }

    pub fn find_vars_file(&self, names: &Spanned, folder: &Path) -> Result<PathBuf> {
        let (rendered, folders) = (self.render(names)?, [folder.to_owned()]);
        let find = |name: &Value| find_file(&folders, "vars", &name.to_string()).ok();
        rendered.each().iter().find_map(find).ok_or_else(|| {
            let why = format!("there is no file of variables named {}", rendered.repr());
            TaskError::new(why).at(names.place.as_ref())
        })
    }

    pub fn read_vars_file(&self, path: &Path) -> Result<Arc<Map>> {
        let value = self.state.loader.value(path);
        match value.map_err(TaskError::caused_by)? {
            Value::Null => Ok(Arc::default()),
            Value::Map(variables) => Ok(variables),
            _ => fail!("{} must hold a mapping of variables", path.display()),
        }
    }

    pub fn set_play_magic(&self, name: &str, value: impl Into<Value>) {
        if let Some(play) = &self.play {
            play.magic.write().insert(name.into(), value.into());
        }
    }

    /// Sets `ansible_play_hosts`, unless an earlier batch has done so at this version of the host
    /// states.
    pub fn list_play_hosts(&self, version: Option<u64>, names: impl FnOnce() -> Value) {
        let Some(play) = &self.play else { return };
        let mut listed = self.state.hosts_listed.lock();
        if version.is_none() || version != listed.1 || listed.0.as_ptr() != Arc::as_ptr(play) {
            *listed = (Arc::downgrade(play), version);
            self.set_play_magic("ansible_play_hosts", names());
        }
    }

    /// Adds roles to the lists of the play's roles, which are emptied first if `is_anew`.
    pub fn name_roles(&self, roles: &[Arc<Role>], is_anew: bool) {
        let Some(play) = &self.play else { return };
        let mut magic = play.magic.write();
        let lists = [
            ("role_names", Some(true)),
            ("ansible_play_role_names", Some(true)),
            ("ansible_dependent_role_names", Some(false)),
            ("ansible_role_names", None),
        ];
        for (list, is_top) in lists {
            let known = magic.entry(list.into()).or_default();
            let mut names = match std::mem::take(known) {
                Value::List(names) if !is_anew => Arc::unwrap_or_clone(names),
                _ => Vec::new(),
            };
            let added = roles
                .iter()
                .filter(|role| is_top.is_none_or(|is_top| role.is_dependency != is_top));
            for name in added.map(|role| Value::from(role.full_name())) {
                // The play's own roles are listed once for each use.
                if is_top == Some(true) || !names.contains(&name) {
                    names.push(name);
                }
            }
            *known = names.into();
        }
    }
}
