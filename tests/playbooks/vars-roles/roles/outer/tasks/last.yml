- name: show
  debug: {msg: "{{ 'last' }}"}
