- hosts: all
  gather_facts: false
  vars: {conf: {play: 1}}
  roles: [one, two]
  tasks:
    - name: show after the roles
      debug: {msg: "{{ [conf, rank, second, from_one | default('-')] }}"}
      vars: {conf: {task: 1}}
    - include_vars: more.yml
    - set_fact: {conf: {deep: {fact: 1}}}
    - set_fact: {conf: {fact: 2}}
    - name: show what tasks have set
      debug: {msg: "{{ [conf, hostvars.a.conf] }}"}
