# Under `gathering = smart`, a plain `setup` does not count as gathering.
- hosts: all
  gather_facts: false
  tasks:
    - setup: {gather_subset: ["!all", "!min", env]}
- hosts: all
  gather_subset: ["!all", "!min", platform]
  tasks:
    - {name: show the system, debug: {msg: "{{ ansible_system | default('unknown') }}"}}
- hosts: all
  tasks:
    - {name: nothing is gathered again, debug: }
