- name: show
  debug: {msg: "{{ [version, src] }}"}
