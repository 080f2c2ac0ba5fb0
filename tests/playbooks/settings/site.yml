- hosts: all
  gather_facts: false
  tags: chosen
  tasks:
    - name: show the inventory
      debug: {msg: "{{ groups.all }} {{ group_names }} {{ colour }} {{ unread is defined }}"}
    - group_by: {key: late-comers}
    - name: show a group that was made
      debug: {msg: "{{ group_names }}"}
    - {shell: 'echo ${BASH_VERSION:+bash}', register: shell}
    - name: show the shell
      debug: {msg: "{{ shell.stdout }}"}
    - {name: a length counts as true, debug: {}, when: "[1] | length"}
    - {name: an empty list counts as false, debug: {}, when: "[]"}
    - {name: left out, debug: {}, tags: slow}

- hosts: all
  gather_facts: false
  tasks:
    - {name: only with the flag, debug: {}, tags: extra}
