//! Inventory, vars and cache plugins.

use serde_json::json;

use super::Site;

const VARS: &str = "from ansible.plugins.vars import BaseVarsPlugin
class VarsModule(BaseVarsPlugin):
  def get_vars(self, loader, path, entities):
    return {'seen_' + it.name: '{{ 6 * 7 }}' for it in entities} | {'rank': entities[-1].name}
";

#[test]
fn a_vars_plugin_ranks_with_the_files_of_each_group_and_host() {
    let site = site!(
        "vars_plugins/own.py" => VARS,
        "hosts" => "[web]\na",
        "group_vars/web.yml" => "{rank: file, seen_web: file, kept: 1}",
    );
    let tasks = "  - assert: {that: [rank == 'a', kept == 1, seen_web == 'file', seen_all == seen_a, seen_a | length == 11]}";
    site.play("-i hosts -c local", tasks).assert_code(0);
    let listed = site
        .wexec("inventory -i hosts --playbook-dir . --host a")
        .run();
    listed.assert_code(0).assert_says("seen_a");

    let curious = VARS.replace("return", "getattr(entities[0], 'get_hosts', 0) #");
    site.0.write("vars_plugins/own.py", curious);
    (site.play("-i hosts -c local", tasks).assert_code(1)).assert_says("`get_hosts` of a group");

    site.0.write(
        "vars_plugins/own.py",
        VARS.replace("return", "raise OSError('no key') #"),
    );
    (site.play("-i hosts -c local", tasks).assert_code(1))
        .assert_says("a vars plugin failed: OSError: no key")
        .assert_says("vars_plugins/own.py:4");
}

#[test]
fn an_inventory_plugin_sees_the_sources_before_it_and_gives_data() {
    let plugin = "from ansible.plugins.inventory import BaseInventoryPlugin
DOCUMENTATION = '''
name: racks
short_description: racks
description: racks
options: {plugin: {description: x}, rack: {description: x}}
'''
class InventoryModule(BaseInventoryPlugin):
  NAME = 'racks'
  def parse(self, inventory, loader, path, cache=True):
    super().parse(inventory, loader, path)
    self._read_config_data(path)
    group = inventory.add_group(self.get_option('rack'))
    for name in [*inventory.hosts, 'new']:
      inventory.add_host(name, group)
      inventory.set_variable(name, 'tag', '{' + '{ 6 * 7 }}')
";
    let site = site!(
        "inventory_plugins/racks.py" => plugin,
        "sources/1.ini" => "old",
        "sources/2.yml" => "{plugin: racks, rack: r4}",
        "sources/3.yml" => "{plugin: generator, hosts: {name: 'made{{ n }}'}, layers: {n: ['1']}}",
        "ansible.cfg" => "[defaults]\ninventory = sources",
    );
    site.write_play("  - ping:");
    (site.wexec("play site.yml").run().assert_code(1)).assert_says("is not approved");
    let tasks = "  - assert:
      that:
      - groups.r4 == ['old', 'new'] and groups.ungrouped == ['made1']
      - hostvars.new.tag | length == 11 and hostvars.new.inventory_file is search('2.yml')";
    site.play("-c local", tasks).assert_code(0);
}

#[test]
fn constructed_and_toml_give_what_ansible_gives_without_it() {
    let hosts = "[all.vars]\nzone = 'eu-1'\n[ungrouped.hosts.u1]\nport = 1\n[web]\nchildren = ['edge']\n[web.vars]\nport = 80
[web.hosts]\n'w[1:2]' = {tags = {role = 'app', blank = ''}}\n[edge.hosts.'e1:2222']\nroles = ['a b', '']";
    let constructed = "plugin: constructed
compose: {url: port + 1, lost: nothing, far: zone | length}
groups: {first: inventory_hostname is search('1'), in-web: \"'web' in group_names\", none: nothing}
keyed_groups:
- {key: zone, prefix: zone, parent_group: 'all_{{ port }}'}
- {key: tags, prefix: tag, trailing_separator: false}
- {key: roles, default_value: other, separator: ''}
- {key: url | string}";
    let site = site!("sources/1.toml" => hosts, "sources/2.yml" => constructed);
    let ours = site.0.wexec("inventory -i sources --list").run();
    let theirs = site.0.program(site.1.join("bin/ansible-inventory"));
    let theirs = theirs
        .args(["-i", "sources", "--list"])
        .env("LC_ALL", "C.UTF-8")
        .run();
    let [ours, theirs] = [ours, theirs].map(|output| {
        let mut all: serde_json::Value =
            serde_json::from_str(&output.assert_code(0).stdout).unwrap();
        all["_meta"] = json!(all["_meta"]["hostvars"]);
        all
    });
    assert_eq!(ours, theirs);
    assert_eq!(ours["tag_role_app"]["hosts"], json!(["w1", "w2"]));
}

#[test]
fn a_cache_plugin_keeps_facts_as_data() {
    let site = site!(
        "ansible.cfg" => "[defaults]\nfact_caching = yaml\nfact_caching_connection = facts",
    );
    let tasks = "  - {shell: printf '\\173\\173 6 * 7 \\175\\175', register: said}
  - set_fact: {kept: '{{ said.stdout }}', cacheable: true}";
    site.play("-i a, -c local", tasks).assert_code(0);
    let read = "  - assert: {that: ansible_facts.kept | length == 11}";
    site.play("-i a, -c local", read).assert_code(0);
    site.play("-i a, -c local --flush-cache", read)
        .assert_code(2);
}
