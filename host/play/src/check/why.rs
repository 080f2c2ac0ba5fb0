//! What a host's variable is, where it is set, and what it overrides.

use std::path::Path;

use serde_json::Value as Json;
use wexec_inventory::{Definition, HostId};
use wexec_vars::{Map, Origin, Value};

use super::Checker;
use crate::load::with_extension;
use crate::model::{Error, Play, Playbook, TaskError};
use crate::variables::TaskVars;

/// A variable of one host, outside any play or at the start of one. Secrets are masked.
pub struct Explanation {
    /// The play's name.
    pub play: Option<String>,
    /// The rendered value, or why there is none.
    pub value: Result<Json, String>,
    /// Where it is set, strongest first.
    pub definitions: Vec<Definition>,
}

impl Checker {
    /// Explains the variable that the inventory has traced: for each play that has the host, or
    /// without playbooks for the inventory alone.
    pub fn explain(
        &self,
        host: HostId,
        name: &str,
        playbooks: &[Playbook],
    ) -> Result<Vec<Explanation>, Error> {
        self.check_plugins()?;
        if playbooks.is_empty() {
            let folder = self.state.settings.folder.as_deref();
            self.state.set_playbook_dir(folder.unwrap_or(".".as_ref()));
            return Ok(vec![self.explain_in(
                None,
                &TaskVars::of_run(&self.state).for_host(host),
                name,
            )?]);
        }
        let mut all = Vec::new();
        for play in playbooks.iter().flat_map(|playbook| &playbook.plays) {
            let mut variables = TaskVars::enter_play(&self.state, play, Map::new())?.for_host(host);
            let pattern = variables.render(&play.hosts).map_err(Error::Syntax)?;
            let pattern = crate::model::texts_of(&pattern).join(",");
            if self.state.select_hosts(&pattern)?.0.contains(&host) {
                variables.files = Default::default();
                variables.add_vars_files(play);
                let mut explanation = self.explain_in(Some(play), &variables, name)?;
                explanation.play = Some(
                    play.name
                        .as_ref()
                        .map_or(pattern, |it| self.mask(&it.value.to_string())),
                );
                all.push(explanation);
            }
        }
        Ok(all)
    }

    fn explain_in(
        &self,
        play: Option<&Play>,
        variables: &TaskVars,
        name: &str,
    ) -> Result<Explanation, Error> {
        let (loader, host) = (&self.state.loader, variables.host.expect("it is a host's"));
        self.state.inventory().check_vars(host)?;
        let in_map = |what: &str, map: &Map, place| {
            let (what, value) = (what.to_owned(), map.get(name)?.clone());
            Some(Definition { what, place, value })
        };
        let of_roles = |part: &str| {
            let roles = play.iter().flat_map(|play| &play.contributions.roles);
            let mut roles =
                Vec::from_iter(roles.filter(|_| !self.state.settings.config.private_role_vars));
            roles.dedup_by_key(|role| &role.path);
            Vec::from_iter(roles.into_iter().flat_map(|role| {
                let what = format!("{part} of the role {}", role.full_name());
                let file = with_extension(role.path.join(part).join("main"));
                file.map(|file| Definition::in_files(&what, &file, name, loader))
                    .unwrap_or_default()
            }))
        };

        let mut definitions = of_roles("defaults");
        definitions.extend(self.state.inventory().definitions(host, loader));
        definitions.extend(
            self.state
                .with_facts(host, |facts| in_map("the fact cache", &facts.long, None))
                .flatten(),
        );
        if let Some(play) = play {
            let place = play.hosts.place.as_ref().map(|at| {
                (
                    at.path().to_owned(),
                    self.line_in_play(at.path(), at.line(), name),
                )
            });
            definitions.extend(in_map("vars of the play", &play.vars, place));
            let files = play
                .vars_files
                .iter()
                .filter_map(|it| variables.find_vars_file(it, &play.folder).ok());
            definitions.extend(
                files.flat_map(|file| Definition::in_files("vars_files", &file, name, loader)),
            );
        }
        definitions.extend(of_roles("vars"));
        definitions.extend(in_map(
            "--extra-vars",
            &self.state.settings.extra_vars,
            None,
        ));
        definitions.reverse();

        let undefined = || TaskError::new(format!("'{name}' is undefined"));
        let value = self
            .state
            .templar
            .variable(name, variables)
            .ok_or_else(undefined);
        let value = value.and_then(|value| Ok(wexec_template::ops::plain(&value)?));
        let secrets = self.reporter.secrets();
        for definition in &mut definitions {
            let shown = match &definition.value {
                Value::Deferred(_) => "(a vault)".into(),
                value => secrets.mask_value(&value.to_json()),
            };
            definition.value = Value::from_json(&shown, Origin::Data);
        }
        Ok(Explanation {
            play: None,
            value: value
                .map(|it| secrets.mask_value(&it.to_json()))
                .map_err(|why| self.mask(&why.to_string())),
            definitions,
        })
    }

    /// Returns the line that sets a variable in the `vars` of the play whose `hosts` is at `line`.
    fn line_in_play(&self, playbook: &Path, line: usize, name: &str) -> Option<usize> {
        let file = self.state.loader.already_read(playbook)?;
        let mut plays = file.as_list()?.iter();
        let play =
            plays.find(|play| play.get("hosts").is_some_and(|it| it.place.line() == line))?;
        let mut entries = play.get("vars")?.as_map()?.iter();
        Some(
            entries
                .find(|(key, _)| key.as_str() == Some(name))?
                .0
                .place
                .line(),
        )
    }
}
