//! The places in which a variable can be set, in Ansible's order of precedence.

use wexec_template::Variable;
use wexec_vars::{HashBehaviour, Map};

use super::task_vars::{TaskVars, into_value};
use crate::model::is_connection_variable;

#[derive(Clone, Copy)]
pub(super) enum Layer {
    ExtraVars,
    /// The parameters of roles and includes.
    Params,
    /// `set_fact` and `register`.
    Set,
    /// What the running task's `include_vars` has read so far.
    PreviewedVars,
    IncludedVars,
    TaskVars,
    OwnRoleVars,
    RoleVars,
    VarsFiles,
    PlayVars,
    Facts,
    Inventory,
    OwnRoleDefaults,
    RoleDefaults,
}

/// The layers that outrank facts, strongest first.
pub(super) const ABOVE_FACTS: &[Layer] = &[
    Layer::ExtraVars,
    Layer::Params,
    Layer::Set,
    Layer::PreviewedVars,
    Layer::IncludedVars,
    Layer::TaskVars,
    Layer::OwnRoleVars,
    Layer::RoleVars,
    Layer::VarsFiles,
    Layer::PlayVars,
];
pub(super) const FACTS: &[Layer] = &[Layer::Facts];
pub(super) const BELOW_FACTS: &[Layer] = &[
    Layer::Inventory,
    Layer::OwnRoleDefaults,
    Layer::RoleDefaults,
];

impl TaskVars {
    /// Returns a variable from the strongest of these layers, or merged from them.
    pub(super) fn in_layers(&self, layers: &[&[Layer]], name: &str) -> Option<Variable> {
        let layers = layers.iter().copied().flatten();
        let mut found = layers.filter_map(|layer| self.in_layer(*layer, name));
        match self.settings().config.hash_behaviour {
            HashBehaviour::Replace => found.next(),
            merge => (found.rev().map(into_value))
                .reduce(|weaker, stronger| merge.over(weaker, stronger))
                .map(Variable::Written),
        }
    }

    fn in_layer(&self, layer: Layer, name: &str) -> Option<Variable> {
        let written = |map: &Map| map.get(name).cloned().map(Variable::Written);
        let (scope, play) = (self.scope.as_deref(), self.play.as_deref());
        match layer {
            Layer::ExtraVars => written(&self.settings().extra_vars),
            Layer::Params => written(&scope?.params),
            Layer::Set => {
                let all = self.state.host_vars.read_recursive();
                all.get(self.host?.index())?
                    .set
                    .get(name)
                    .cloned()
                    .map(Variable::Data)
            }
            Layer::PreviewedVars => written(&self.preview.as_ref()?.included),
            Layer::IncludedVars => written(
                &self
                    .state
                    .host_vars
                    .read_recursive()
                    .get(self.host?.index())?
                    .included,
            ),
            Layer::TaskVars => written(&scope?.vars),
            Layer::OwnRoleVars => written(&scope?.role.as_ref()?.vars),
            Layer::RoleVars => written(&play?.role_vars.read_recursive()),
            Layer::VarsFiles => {
                let behaviour = self.settings().config.hash_behaviour;
                let values = self.files.iter().filter_map(|file| file.get(name).cloned());
                values
                    .reduce(|weaker, stronger| behaviour.over(weaker, stronger))
                    .map(Variable::Written)
            }
            Layer::PlayVars => written(&play?.vars),
            Layer::Facts => self.fact(name),
            Layer::Inventory => match (self.host, &self.name) {
                (Some(host), _) => self.state.inventory().var(host, name).cloned(),
                (None, host) => self.state.inventory().var_of_unlisted(host.as_ref()?, name),
            }
            .map(Variable::Written),
            Layer::OwnRoleDefaults => written(&scope?.role.as_ref()?.defaults),
            Layer::RoleDefaults => written(&play?.role_defaults.read_recursive()),
        }
    }

    fn fact(&self, name: &str) -> Option<Variable> {
        let is_injected = self.settings().config.inject_facts_as_vars || name == "ansible_local";
        let previewed = (self.preview.as_ref()).and_then(|it| it.facts.long.get(name).cloned());
        let host_vars = || (self.state).with_facts(self.host?, |it| it.long.get(name).cloned())?;
        let fact = previewed.or_else(host_vars)?;
        (is_injected && !is_connection_variable(name)).then_some(Variable::Data(fact))
    }
}
