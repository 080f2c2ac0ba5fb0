# Limits on failures hold only under `linear`.
- hosts: all
  gather_facts: false
  tags: free
  strategy: free
  any_errors_fatal: true
  max_fail_percentage: 0
  tasks:
    - {name: fails on a, fail: , when: inventory_hostname == 'a'}
    - {name: waits, command: "true"}
    - {name: goes on, debug: }

- hosts: all
  gather_facts: false
  tags: pinned
  strategy: host_pinned
  tasks:
    - {name: down, shell: "echo down {{ inventory_hostname }} >> out/log", register: down}
    - {name: fails on b, fail: , when: inventory_hostname == 'b'}
    - {name: up, shell: "echo up {{ inventory_hostname }} >> out/log", when: down is changed}

- hosts: all
  gather_facts: false
  tags: start
  tasks:
    - {name: here, debug: , tags: unwanted}
    - {name: between, debug: }
    - {name: here, debug: }
    - {name: after, debug: }
