- name: show
  debug: {msg: "{{ [leaf_value | d('-'), ansible_parent_role_names | d('-')] }}"}
