//! The names of modules and plugins, which Ansible lets one write with or without a collection.

/// The name of a module or plugin as it was written: `copy`, `ansible.builtin.copy` or
/// `community.general.ini_file`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PluginName<'a>(&'a str);

impl<'a> PluginName<'a> {
    /// The collection of what comes with ansible-core.
    pub const BUILTIN: &'static str = "ansible.builtin";
    /// The collection that stands for a short name, so a file of the user's may override it.
    pub const LEGACY: &'static str = "ansible.legacy";

    /// Takes any text, since only a search can tell whether it names something.
    pub fn new(written: &'a str) -> Self {
        PluginName(written)
    }

    /// Returns the name without `ansible.builtin.` or `ansible.legacy.`. Any other collection
    /// stays, so that its plugin cannot pass for one of ansible-core's.
    pub fn short(self) -> &'a str {
        self.within(Self::BUILTIN)
            .unwrap_or_else(|| self.without_legacy())
    }

    /// Returns the name without `ansible.legacy.`, as it is looked up among the user's own files.
    pub fn without_legacy(self) -> &'a str {
        self.within(Self::LEGACY).unwrap_or(self.0)
    }

    /// Returns the rest of the name if it starts with this collection.
    pub fn within(self, collection: &str) -> Option<&'a str> {
        self.0.strip_prefix(collection)?.strip_prefix('.')
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_collections_of_ansible_core_are_dropped() {
        let short = |name| PluginName::new(name).short();
        assert_eq!(short("ansible.builtin.copy"), "copy");
        assert_eq!(short("ansible.legacy.copy"), "copy");
        assert_eq!(short("acme.ops.copy"), "acme.ops.copy");
        assert_eq!(short("ansible.builtins.copy"), "ansible.builtins.copy");
    }

    #[test]
    fn a_name_in_builtin_cannot_be_overridden() {
        let name = PluginName::new("ansible.builtin.copy");
        assert_eq!(name.without_legacy(), "ansible.builtin.copy");
    }
}
