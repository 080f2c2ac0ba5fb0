- hosts: all
  gather_facts: false
  tasks:
    - set_fact: {kept: fact}
    - add_host: {name: added, groups: web, port: 3}
    - group_by: {key: "by_{{ inventory_hostname }}"}
    - copy:
        dest: "{{ inventory_file }}"
        content: "[web]\nb port=2\nc\n[all:vars]\nansible_connection=local\n"
      run_once: true
    - meta: refresh_inventory
    - name: show in the same play
      debug: {msg: "{{ [groups.web | sort, port | default('-'), kept] }}"}

- hosts: all
  gather_facts: false
  tasks:
    - name: show in the next play
      debug: {msg: "{{ [group_names, port | default('-'), kept | default('-')] }}"}
