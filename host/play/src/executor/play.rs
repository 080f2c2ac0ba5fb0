//! A play from its pattern to its batches.

use std::sync::Arc;

use wexec_inventory::HostId;
use wexec_template::Context;
use wexec_vars::{Map, Value};

use super::batch::{Batch, Ending};
use super::host_states::HostState;
use crate::actions::{Take, seconds};
use crate::engine::Engine;
use crate::model::{Error, Play, Playbook, Prompt, Step, Task, TaskError};
use crate::report::Event;
use crate::variables::{PlayOptions, PlayVars, TaskVars};

impl Engine {
    /// Runs each play in turn. Returns false if failures, or an interrupt, have ended the run.
    pub async fn play(&self, playbook: &Playbook) -> Result<bool, Error> {
        self.check_slicing(playbook)?;
        self.check_plugins()?;
        for play in &playbook.plays {
            if self.is_stopped() || !Box::pin(self.run_play(play)).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn run_play(&self, play: &Play) -> Result<bool, Error> {
        let mut answers = Map::new();
        for prompt in play
            .prompts
            .iter()
            .filter(|prompt| !self.state.settings.extra_vars.contains_key(&*prompt.name))
        {
            let variables = self.enter(play, answers.clone())?;
            answers.insert(
                prompt.name.as_str().into(),
                self.prompt(prompt, &variables).await.map_err(unusable)?,
            );
        }
        let variables = self.enter(play, answers)?;
        let (name, matched) = self.matching(play, &variables)?;
        (self.state.inventory.write()).begin_play(&matched, &self.state.loader)?;
        let ordered = self.in_order(play, &variables, matched.clone())?;
        let hosts = self
            .host_states
            .borrow()
            .in_state(&matched, HostState::Active);
        if hosts.is_empty() {
            self.pass_over(play);
            self.emit(Event::PlayStarted { name, hosts: 0 });
            return Ok(true);
        }
        let options = PlayOptions::of(play, &variables).map_err(unusable)?;
        variables.set_play_magic("ansible_play_name", name.as_str());
        let all = matched.iter().map(|host| self.state.name(*host));
        let all: Value = all.collect();

        let mut goes_on = true;
        // Hosts that failed in earlier plays keep their places in the batches.
        for all_members in batches(play, &variables, &ordered).map_err(unusable)? {
            let members = &self
                .host_states
                .borrow()
                .in_state(all_members, HostState::Active)[..];
            if members.is_empty() {
                continue;
            }
            self.emit(Event::PlayStarted {
                name: name.clone(),
                hosts: members.len(),
            });
            // What an earlier batch has added to these is forgotten.
            variables.set_play_magic("ansible_play_hosts_all", all.clone());
            variables.name_roles(&play.contributions.roles, true);
            let batch = Batch::new(
                self,
                play,
                &options,
                variables.clone(),
                &matched,
                members,
                all_members,
            );
            batch.run().await?;
            let is_wiped_out = members.len() == all_members.len()
                && members.iter().all(|host| {
                    matches!(
                        self.host_states.borrow().get(*host),
                        HostState::Failed | HostState::Unreachable
                    )
                });
            match batch.ending() {
                _ if batch.has_failed_too_much.get() => self.emit(Event::NoHostsLeft),
                Some(Ending::Play) => break,
                _ if is_wiped_out || self.is_stopped() => {}
                _ => continue,
            }
            goes_on = false;
            break;
        }
        let mut host_states = self.host_states.borrow_mut();
        for host in host_states.in_state(&matched, HostState::LeftPlay) {
            host_states.set(host, HostState::Active);
        }
        Ok(goes_on)
    }

    /// Whether `--start-at-task` names the task, and the tags select it.
    pub(crate) fn is_start(&self, task: &Task) -> bool {
        if !self.state.settings.selects(&task.scope.tags) {
            return false;
        }
        let wanted = self
            .state
            .settings
            .start_at_task
            .as_deref()
            .unwrap_or_default();
        let pattern = glob::Pattern::new(wanted).ok();
        let name = task.keywords.name.as_ref();
        let mut names = name
            .map(Value::to_string)
            .into_iter()
            .chain([task.title(name)]);
        names.any(|name| {
            name == wanted
                || pattern
                    .as_ref()
                    .is_some_and(|pattern| pattern.matches(&name))
        })
    }

    /// Other slices may have hosts in this play, and start in it. Then this one starts after it.
    fn pass_over(&self, play: &Play) {
        let settings = &self.state.settings;
        if settings.slice.is_some() && settings.start_at_task.is_some() {
            (self.has_reached_start).update(|has| has || self.has_start(play));
        }
    }

    pub(crate) fn has_start(&self, play: &Play) -> bool {
        fn is_among(steps: &[Step], engine: &Engine) -> bool {
            steps.iter().any(|step| match step {
                Step::Task(task) | Step::Include(task, _) => engine.is_start(task),
                Step::Block(it) => is_among(&it.body, engine) || is_among(&it.always, engine),
                Step::Role(role) => is_among(&role.steps, engine),
            })
        }
        play.sections.iter().any(|steps| is_among(steps, self))
    }

    /// Makes this the current play, and returns its variables without any host's.
    pub(crate) fn enter(&self, play: &Play, answers: Map) -> Result<TaskVars, Error> {
        let mut variables = self.enter_without_files(play, answers)?;
        variables.add_vars_files(play);
        Ok(variables)
    }

    /// As [`Engine::enter`], but leaves out a file whose name needs a lookup that could have an effect.
    pub(crate) fn enter_ahead(&self, play: &Play) -> Result<TaskVars, Error> {
        let mut variables = self.enter_without_files(play, Map::new())?;
        let mut ahead = variables.tracked_by(&Arc::default());
        ahead.add_vars_files(play);
        variables.files = ahead.files;
        Ok(variables)
    }

    fn enter_without_files(&self, play: &Play, answers: Map) -> Result<TaskVars, Error> {
        if self.folder.replace(Some(play.folder.clone())).as_ref() != Some(&play.folder) {
            self.state
                .inventory
                .write()
                .set_playbook_folder(&play.folder, &self.state.loader)?;
        }
        self.set_playbook_dir(&play.folder);
        let mut variables = TaskVars::of_run(&self.state).in_scope(&play.scope);
        variables.play = Some(Arc::new(PlayVars {
            magic: Default::default(),
            vars: play.vars.clone().into_iter().chain(answers).collect(),
            role_defaults: play.contributions.defaults.clone().into(),
            role_vars: play.contributions.vars.clone().into(),
        }));
        variables.name_roles(&play.contributions.roles, true);
        Ok(variables)
    }

    /// The play's name, and the hosts that match its pattern, the limit and the slice, in its order.
    pub(crate) fn hosts_of(
        &self,
        play: &Play,
        variables: &TaskVars,
    ) -> Result<(String, Vec<HostId>), Error> {
        let (name, hosts) = self.matching(play, variables)?;
        Ok((name, self.in_order(play, variables, hosts)?))
    }

    fn matching(&self, play: &Play, variables: &TaskVars) -> Result<(String, Vec<HostId>), Error> {
        let patterns = variables.render(&play.hosts).map_err(unusable)?;
        let patterns: Vec<_> = patterns.each().iter().map(Value::to_string).collect();
        let pattern = patterns.join(",");
        let name = play.name.as_ref().map(|name| {
            variables
                .render(name)
                .unwrap_or_else(|_| name.value.clone())
                .to_string()
        });
        let mut inventory = self.state.inventory.write();
        let mut selection = inventory.select(&pattern)?;
        if let Some(limit) = &self.state.settings.limit {
            inventory.limit(&mut selection, limit)?;
        }
        for term in &selection.unmatched {
            self.emit(Event::Warning(format!("no host or group matches '{term}'")));
        }
        let mut hosts = selection.hosts;
        hosts.retain(|host| self.state.is_in_slice(*host, inventory.name(*host)));
        hosts
            .iter()
            .try_for_each(|host| inventory.check_vars(*host))?;
        drop(inventory);
        Ok((self.mask(&name.unwrap_or(pattern)), hosts))
    }

    fn in_order(
        &self,
        play: &Play,
        variables: &TaskVars,
        mut hosts: Vec<HostId>,
    ) -> Result<Vec<HostId>, Error> {
        let order = variables.typed(
            play.order.as_ref(),
            "order must be inventory, reverse_inventory, sorted, reverse_sorted or shuffle",
            |order| {
                [
                    "inventory",
                    "reverse_inventory",
                    "sorted",
                    "reverse_sorted",
                    "shuffle",
                ]
                .into_iter()
                .find(|known| order.as_str() == Some(known))
            },
        );
        let order = order.map_err(unusable)?.unwrap_or("inventory");

        match order {
            "sorted" | "reverse_sorted" => hosts.sort_by_cached_key(|host| self.state.name(*host)),
            "shuffle" => {
                let random = std::hash::RandomState::new();
                hosts.sort_by_cached_key(|host| {
                    std::hash::BuildHasher::hash_one(&random, host.index())
                });
            }
            _ => {}
        }
        if order.starts_with("reverse") {
            hosts.reverse();
        }
        Ok(hosts)
    }

    async fn prompt(&self, prompt: &Prompt, variables: &TaskVars) -> Result<Value, TaskError> {
        let mut options = Arc::unwrap_or_clone(
            variables
                .render(&prompt.options)?
                .as_map()
                .unwrap_or_default(),
        );
        let (default, is_private) = (options.take("default"), options.take_bool("private", true)?);
        let confirms = options.take_bool("confirm", false)?;
        let mut question = options
            .take_text("prompt")
            .unwrap_or_else(|| format!("input for {}", prompt.name));
        question.extend(
            default
                .iter()
                .filter(|_| !is_private)
                .map(|default| format!(" [{default}]")),
        );
        let answer = loop {
            let Some(answer) = self.ask(format!("{question}: "), !is_private).await? else {
                let why = format!(
                    "nobody is there to ask for '{}'; give it with -e, or give it a default",
                    prompt.name
                );
                default
                    .as_ref()
                    .ok_or_else(|| TaskError::new(why).at(prompt.options.place.as_ref()))?;
                break String::new();
            };
            if !confirms
                || self
                    .ask(format!("confirm {question}: "), !is_private)
                    .await?
                    .as_ref()
                    == Some(&answer)
            {
                break answer;
            }
            self.emit(Event::Warning("the two answers differ".to_owned()));
        };
        if is_private {
            self.state.loader.keep_answer(&prompt.name, &answer);
        }
        let value = match default {
            Some(default) if answer.is_empty() => default,
            _ if is_private || options.take_bool("unsafe", false)? => answer.into(),
            _ => Value::user_text(&answer),
        };
        let Some(scheme) = options.take_text("encrypt") else {
            return Ok(value);
        };
        let mut args = wexec_template::Args::from(vec![scheme.trim_end_matches("_crypt").into()]);
        args.named.extend(
            ["salt", "salt_size"]
                .into_iter()
                .filter_map(|name| Some((name.into(), options.take(name)?))),
        );
        Ok(Context::new(&self.state.templar, variables).filter("password_hash", value, args)?)
    }
}

/// A play's own keyword cannot be worked out, so no host can go on.
pub(super) fn unusable(error: TaskError) -> Error {
    Error::Syntax(error.message)
}

/// The hosts in the groups that `serial` makes.
fn batches<'a>(
    play: &Play,
    variables: &TaskVars,
    hosts: &'a [HostId],
) -> Result<Vec<&'a [HostId]>, TaskError> {
    let size = |value: &Value| match value.to_string().trim().strip_suffix('%') {
        Some(percent) => {
            Some(((seconds(&percent.into())? * hosts.len() as f64 / 100.0) as usize).max(1))
        }
        None => Some(
            usize::try_from(value.to_string().trim().parse::<i64>().ok()?)
                .ok()
                .filter(|size| *size > 0)
                .unwrap_or(hosts.len()),
        ),
    };
    let sizes = |value: &Value| value.each().iter().map(size).collect::<Option<Vec<_>>>();
    let sizes = variables
        .typed(
            play.serial.as_ref(),
            "serial must be a number, a percentage or a list of those",
            sizes,
        )?
        .unwrap_or_default();
    let (mut batches, mut rest) = (Vec::new(), hosts);
    while !rest.is_empty() {
        let size = sizes
            .get(batches.len())
            .or(sizes.last())
            .copied()
            .unwrap_or(rest.len());
        let batch;
        (batch, rest) = rest.split_at(size.min(rest.len()));
        batches.push(batch);
    }
    Ok(batches)
}
