- hosts: all
  gather_facts: false
  roles:
    - {role: nest, when: inventory_hostname == 'a'}
  tasks:
    - {name: notify, debug: {}, changed_when: true, notify: [restart, reload]}

- hosts: a
  gather_facts: false
  tasks:
    - include_role: {name: nest, tasks_from: sub/entry.yml}
    - {include_role: {name: nest}, when: false}
    - {name: with another shell, shell: 'echo $0 > out/shell', vars: {ansible_shell_executable: /bin/bash}}
    - name: with a continued line
      shell: "cat >out/continued <<E\nfoo \\\n    bar \\\nend\nE\n"
