- name: show
  debug: {msg: "{{ ansible_search_path | map('relpath', playbook_dir) }}"}
