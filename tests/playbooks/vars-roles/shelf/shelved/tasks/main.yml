- name: show
  debug: {msg: "{{ seen }}"}
