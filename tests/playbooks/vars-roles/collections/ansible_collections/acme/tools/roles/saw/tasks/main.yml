- name: show
  debug: {msg: "{{ [role_name, ansible_role_name, ansible_collection_name] }}"}
- include_role: {name: blade}
