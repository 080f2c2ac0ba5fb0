- name: show
  debug: {msg: "{{ [seen, ansible_parent_role_names | d('none')] }}"}
