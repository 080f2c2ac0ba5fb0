- name: show
  debug: {msg: "{{ 'file ' ~ seen }}"}
- name: show
  debug: {msg: "own {{ seen }}"}
  vars: {k: task}
