- hosts: web
  gather_facts: false
  vars: {handed: play, kept: play}
  tasks:
    - name: show
      debug: {msg: "{{ [handed, kept, beside | d('-'), playbook_dir | basename, by_file | d('-')] }}"}
