- include_tasks: deep/first.yml
- include_role: {name: inner}
- import_role: {name: inner}
- name: show
  debug: {msg: "{{ 'outer ' ~ seen }}"}
- include_vars: "{{ lookup('first_found', params) }}"
  vars: {params: {files: [no.yml, os.yml], paths: [vars]}}
- include_vars: "{{ lookup('first_found', ['no.yml', 'os.yml']) }}"
  ignore_errors: true
- include_vars: "{{ item }}"
  with_first_found: [no.yml, os.yml]
- block:
    - include_tasks: "{{ lookup('first_found', ['no.yml', 'last.yml']) }}"
  rescue: [{debug: {msg: not found}}]
- include_tasks: "{{ item }}"
  with_first_found: [no.yml, last.yml]
- template: {src: "{{ lookup('first_found', ['no.j2', 'outer.j2']) }}", dest: /tmp/never-written}
  check_mode: true
  ignore_errors: true
- name: show
  debug: {msg: "{{ os }}"}
