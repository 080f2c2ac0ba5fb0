- name: show in one
  debug: {msg: "{{ [conf, from_one | default('-'), from_two | default('-')] }}"}
