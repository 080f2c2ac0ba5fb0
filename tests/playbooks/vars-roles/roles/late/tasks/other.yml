- name: show
  debug: {msg: "{{ 'other ' ~ seen }}"}
