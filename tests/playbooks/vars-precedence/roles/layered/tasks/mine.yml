- name: show
  debug: {msg: "{{ packages }}"}
