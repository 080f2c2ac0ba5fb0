# `vars_files` are read again for each task.
- hosts: a
  gather_facts: false
  vars_files: [rewritten.yml]
  tasks:
    - {name: before, shell: "echo {{ release }} >> out/releases"}
    - {name: rewrites, copy: {dest: rewritten.yml, content: "{release: 2, more: 3}"}}
    - {name: after, shell: "echo {{ more | default(0) }} >> out/releases"}
    - {name: again, shell: "echo {{ release }} >> out/releases"}
