- name: show
  debug: {msg: "{{ [role_name, ansible_role_name, ansible_parent_role_names | d('none')] }}"}
