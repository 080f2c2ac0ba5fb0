# Writes the sample.*.txt files: ansible-playbook record.yml
- hosts: localhost
  gather_facts: false
  tasks:
    - include_vars: {file: sample.yml, name: sample}
    - copy: {dest: "{{ playbook_dir }}/sample.{{ item.key }}.txt", content: "{{ item.value }}"}
      with_dict:
        str: "{{ sample | string }}"
        to_yaml: "{{ sample | to_yaml }}"
        to_nice_yaml: "{{ sample | to_nice_yaml }}"
        narrow: "{{ sample | to_nice_yaml(indent=2, width=30, sort_keys=false, explicit_start=true) }}"
