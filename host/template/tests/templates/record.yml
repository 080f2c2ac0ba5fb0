# `cases` and `results` come from `cargo xtask record`.
- hosts: localhost
  gather_facts: false
  vars_files: [variables.yml]
  tasks:
    - debug:
        msg: {value: "{{ cases[item] }}"}
      loop: "{{ range(cases | length) | list }}"
      register: rendered
      ignore_errors: true
    - copy:
        content: "{{ rendered.results | map(attribute='msg') | to_json }}"
        dest: "{{ results }}"
