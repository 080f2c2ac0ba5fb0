- name: show
  debug: {msg: "{{ [port_number, item | d('-'), lookup('fileglob', '*.txt', wantlist=true) | map('basename')] }}"}
- include_tasks: inner.yml
  vars: {nested: "{{ port_number }}"}
- include_tasks: "{{ role_path }}/tasks/inner.yml"
  loop: [a]
  loop_control: {loop_var: nested}
- include_tasks: tasks/inner.yml
