- name: show
  debug: {msg: "{{ seen }}"}
- name: show
  debug: {msg: "own {{ seen }}"}
  vars: {v: task, k: task}
