# What the gathering of facts takes from its play, and what a delegate has.
- hosts: all
  run_once: true
  gather_subset: ["!all", "!min", env]
  environment:
    OWN: "{{ inventory_hostname }}"
    PATH: "/opt/tools:{{ ansible_env.PATH }}"
    LEFT_OUT: "{{ omit }}"
  tasks:
    - name: show the environments
      debug:
        msg: "{{ [ansible_play_hosts | map('extract', hostvars, ['ansible_env', 'OWN']), ansible_env.LEFT_OUT is defined, '/opt/tools' in ansible_env.PATH] }}"
    - meta: clear_facts
    - {name: without facts, command: printenv OWN}
    - {name: no mapping, command: "true", environment: A=b}

- hosts: a
  module_defaults:
    ansible.builtin.gather_facts: {gather_subset: ["!all", "!min", user]}
  tasks:
    - {name: show the subset, debug: {msg: "{{ [ansible_user_id is defined, ansible_env is defined] }}"}}
    - name: a delegate outside the inventory has its host_vars
      command: "true"
      delegate_to: outside
    - name: show its variables
      debug: {msg: "{{ [its.colour, its.size, its.group_names, its.inventory_hostname, colour] }}"}
      vars: {its: "{{ ansible_delegated_vars.outside }}"}
      delegate_to: outside
    - name: show those of one inside
      debug: {msg: "{{ ansible_delegated_vars.b.colour }}"}
      delegate_to: b
    - {set_fact: {given: early}, delegate_to: outside, delegate_facts: true}
    - add_host: name=outside
    - {name: show what it was given, debug: {msg: "{{ [hostvars.outside.given, given is defined] }}"}}
