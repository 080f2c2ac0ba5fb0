- name: show
  debug: {msg: "{{ [seen, role_name] }}"}
