- name: show in two
  debug: {msg: "{{ [conf, from_one | default('-'), from_two | default('-')] }}"}
