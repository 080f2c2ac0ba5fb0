# Hosts whose errors are cleared.
- hosts: all
  gather_facts: false
  tags: always_part
  tasks:
    - block:
        - block:
            - {name: fails on a, fail: , when: inventory_hostname == 'a'}
            - {name: not on a, debug: }
          always:
            - meta: clear_host_errors
        - {name: goes on, debug: }
      always:
        - {name: outer always, debug: }
    - block:
        - {name: fails on b, fail: , when: inventory_hostname == 'b'}
        - meta: clear_host_errors
      always:
        - {name: tidy, debug: }
    - {name: fails on c, fail: , when: inventory_hostname == 'c'}
    - meta: clear_host_errors
    - {name: not on c, debug: }
- hosts: all
  gather_facts: false
  tags: always_part
  tasks:
    - {name: all are back, debug: }

- hosts: all
  gather_facts: false
  tags: lost
  tasks:
    - {name: notifies, debug: , changed_when: true, notify: handler}
    - block:
        - {include_tasks: lose.yml, loop: [1, 2]}
        - {name: fails, fail: }
      rescue:
        - {name: rescues, debug: }
      always:
        - {name: tidies, debug: }
    - meta: clear_host_errors
    - {name: after, debug: }
  post_tasks:
    - {name: last, debug: }
  handlers:
    - {name: handler, debug: }

- hosts: all
  gather_facts: false
  tags: earlier
  tasks:
    - {include_tasks: {file: lose.yml, apply: {tags: earlier}}, loop: [1]}
- hosts: all
  gather_facts: false
  tags: earlier
  tasks:
    - {name: before, debug: }
    - meta: clear_host_errors
    - {name: after, debug: }
