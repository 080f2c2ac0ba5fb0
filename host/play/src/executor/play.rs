//! A play from its pattern to its batches.

use std::sync::Arc;

use wexec_inventory::HostId;
use wexec_template::Context;
use wexec_vars::{Map, Value};

use super::PlaybookExecutor;
use super::batch::{Batch, Ending};
use super::host_states::HostState;
use crate::model::*;
use crate::report::Event;
use crate::variables::{PlayOptions, TaskVars};

impl PlaybookExecutor {
    /// Runs each play in turn. Returns false if failures, or an interrupt, have ended the run.
    pub async fn play(&self, playbook: &Playbook) -> Result<bool, Error> {
        self.checker.check_slicing(playbook)?;
        self.checker.check_plugins()?;
        self.callbacks.start(&self.state.settings.config);
        self.callbacks.playbook_started(playbook.path());
        for play in &playbook.plays {
            if self.is_stopped() || !Box::pin(self.run_play(play)).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn run_play(&self, play: &Play) -> Result<bool, Error> {
        let mut answers = Map::new();
        let extra_vars = &self.state.settings.extra_vars;
        for prompt in (play.prompts.iter()).filter(|it| !extra_vars.contains_key(&*it.name)) {
            let variables = TaskVars::enter_play(&self.state, play, answers.clone())?;
            let answer = self.prompt(prompt, &variables).await;
            answers.insert(prompt.name.as_str().into(), answer.map_err(Error::Syntax)?);
        }
        let variables = TaskVars::enter_play(&self.state, play, answers)?;
        let (name, matched) = self.matching(play, &variables)?;
        (self.state.inventory.write()).begin_play(&matched, &self.state.loader)?;
        let ordered = self.in_order(play, &variables, matched.clone())?;
        let active = |hosts| self.host_states.borrow().in_state(hosts, HostState::Active);
        let hosts = active(&matched);
        if hosts.is_empty() {
            self.pass_over(play);
            self.start_batch(play, &variables, name, 0);
            return Ok(true);
        }
        let options = PlayOptions::of(play, &variables).map_err(Error::Syntax)?;
        variables.set_play_magic("ansible_play_name", name.as_str());
        let all = matched.iter().map(|host| self.state.name(*host));
        let all: Value = all.collect();

        let mut goes_on = true;
        // Hosts that failed in earlier plays keep their places in the batches.
        for all_members in batches(play, &variables, &ordered).map_err(Error::Syntax)? {
            let members = &active(all_members)[..];
            if members.is_empty() {
                continue;
            }
            self.start_batch(play, &variables, name.clone(), members.len());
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
            let is_out = |host: &HostId| self.host_states.borrow().get(*host).is_out();
            let is_wiped_out = members.len() == all_members.len() && members.iter().all(is_out);
            match batch.ending.get() {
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

    fn start_batch(&self, play: &Play, variables: &TaskVars, name: String, hosts: usize) {
        self.play_name.replace(Some(name.as_str().into()));
        if self.callbacks.are_on() {
            let variables = Value::object(variables.clone());
            (self.callbacks).play_started(play, &name, hosts > 0, variables);
        }
        self.emit(Event::PlayStarted { name, hosts });
    }

    /// Skips a play without hosts. Other slices may start in it, and then this one starts after it.
    fn pass_over(&self, play: &Play) {
        let settings = &self.state.settings;
        if settings.slice.is_some() && settings.start_at_task.is_some() {
            (self.has_reached_start).update(|has| has || settings.starts_in(play));
        }
    }

    /// Returns the hosts that the play would run on now, in its order.
    pub fn hosts_of(&self, play: &Play) -> Result<Vec<HostId>, Error> {
        let variables = TaskVars::enter_play(&self.state, play, Map::new())?;
        self.in_order(play, &variables, self.matching(play, &variables)?.1)
    }

    /// Returns the play's name, and the hosts that match its pattern, the limit and the slice.
    fn matching(&self, play: &Play, variables: &TaskVars) -> Result<(String, Vec<HostId>), Error> {
        let patterns = variables.render(&play.hosts).map_err(Error::Syntax)?;
        let patterns = texts_of(&patterns);
        let pattern = patterns.join(",");
        let render = |name: &Spanned| variables.render(name).unwrap_or(name.value.clone());
        let name = play.name.as_ref().map(|name| render(name).to_string());
        let (hosts, unmatched) = self.state.select_hosts(&pattern)?;
        for term in unmatched {
            (self.reporter).warn(format!("no host or group matches '{term}'"));
        }
        for host in &hosts {
            self.state.inventory().check_vars(*host)?;
        }
        Ok((self.reporter.mask(&name.unwrap_or(pattern)), hosts))
    }

    fn in_order(
        &self,
        play: &Play,
        variables: &TaskVars,
        mut hosts: Vec<HostId>,
    ) -> Result<Vec<HostId>, Error> {
        let expected =
            "order must be inventory, reverse_inventory, sorted, reverse_sorted or shuffle";
        let order = variables.typed(&play.order, expected, |order| match order.as_str()? {
            "inventory" | "reverse_inventory" | "sorted" | "reverse_sorted" | "shuffle" => {
                Some(order.to_string())
            }
            _ => None,
        });
        let order = order.map_err(Error::Syntax)?.unwrap_or_default();

        match &*order {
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

    async fn prompt(&self, prompt: &Prompt, variables: &TaskVars) -> Result<Value> {
        let options = variables.render(&prompt.options)?.as_map();
        let mut options = Arc::unwrap_or_clone(options.unwrap_or_default());
        let (default, is_private) = (options.take("default"), options.take_bool("private", true)?);
        let confirms = options.take_bool("confirm", false)?;
        let mut question = options
            .take_text("prompt")
            .unwrap_or_else(|| format!("input for {}", prompt.name));
        if !is_private && let Some(default) = &default {
            question += &format!(" [{default}]");
        }
        let ask = |start: &str| (self.services).ask(format!("{start}{question}: "), !is_private);
        let answer = loop {
            let Some(answer) = ask("").await? else {
                let name = &prompt.name;
                let why = format!(
                    "nobody is there to ask for '{name}'; give it with -e, or give it a default"
                );
                default
                    .as_ref()
                    .ok_or_else(|| TaskError::new(why).at(prompt.options.place.as_ref()))?;
                break String::new();
            };
            if !confirms || ask("confirm ").await?.as_ref() == Some(&answer) {
                break answer;
            }
            self.reporter.warn("the two answers differ");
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
        let mut args = wexec_template::Args::from(vec![scheme.into()]);
        for name in ["salt", "salt_size"] {
            (args.named).extend(options.take(name).map(|value| (name.into(), value)));
        }
        Ok(Context::new(&self.state.templar, variables).filter("password_hash", value, args)?)
    }
}

/// Returns the hosts in the groups that `serial` makes.
fn batches<'a>(
    play: &Play,
    variables: &TaskVars,
    hosts: &'a [HostId],
) -> Result<Vec<&'a [HostId]>> {
    let size = |value: &Value| match value.to_string().trim().strip_suffix('%') {
        Some(percent) => {
            Some(((seconds(&percent.into())? * hosts.len() as f64 / 100.0) as usize).max(1))
        }
        None => match value.to_string().trim().parse::<i64>().ok()? {
            size @ 1.. => Some(size as usize),
            _ => Some(hosts.len()),
        },
    };
    let sizes = |value: &Value| value.each().iter().map(size).collect::<Option<Vec<_>>>();
    let expected = "serial must be a number, a percentage or a list of those";
    let sizes = (variables.typed(&play.serial, expected, sizes)?).unwrap_or_default();
    let (mut batches, mut rest) = (Vec::new(), hosts);
    while !rest.is_empty() {
        let size = sizes.get(batches.len()).or(sizes.last());
        let size = size.copied().unwrap_or(rest.len());
        let batch;
        (batch, rest) = rest.split_at(size.min(rest.len()));
        batches.push(batch);
    }
    Ok(batches)
}
