- block:
    - {meta: end_role, when: inventory_hostname == 'h1'}
  always:
    - {name: always after end_role, debug: }
- {name: rest of the role, debug: }
