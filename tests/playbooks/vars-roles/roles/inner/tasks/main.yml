- name: show
  debug: {msg: "{{ [seen, ansible_parent_role_names, ansible_parent_role_paths | map('basename'), ansible_search_path | map('relpath', playbook_dir)] }}"}
- name: show
  debug: {msg: "{{ [lookup('file', 'note', errors='ignore'), lookup('template', 'outer.j2', errors='ignore')] }}"}
