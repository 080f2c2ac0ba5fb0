- hosts: all
  gather_facts: false
  strategy: free
  tasks:
    - {name: first, debug: {}}
    - {name: second, debug: {}}

- hosts: all
  gather_facts: false
  tasks:
    - tags: risky
      block:
        - block:
            - block:
                - {name: fails deep, fail: {}, when: inventory_hostname == 'c', tags: deploy}
              rescue:
                - {name: inner undo, debug: {}, tags: undo}
            - {name: after the inner block, debug: {}, tags: deploy}
          rescue:
            - {name: selected undo, debug: {}, tags: deploy}
        - block:
            - {name: migrate, fail: {}, when: inventory_hostname == 'a', tags: deploy}
          rescue:
            - block:
                - {name: roll back, debug: {}, tags: undo}
          always:
            - {name: tidy, debug: {}, tags: deploy}
    - {name: go live, debug: {}, tags: deploy}
