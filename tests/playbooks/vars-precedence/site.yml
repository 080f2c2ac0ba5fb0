- hosts: all
  gather_facts: false
  vars: {l6: play, l7: play}
  vars_files: file.yml
  pre_tasks:
    - set_fact: {l5: cached, cacheable: true}
  roles:
    - {role: "{{ role_to_use }}", l13: parameter, l14: parameter}
  post_tasks:
    - name: show
      debug: {msg: "{{ [l0, l8, l11, l13, hostvars.one.l11, hostvars.one.l8 is defined] }}"}
- hosts: "{{ target | default('all') }}"
  gather_facts: "{{ false }}"
  tasks:
    - name: show
      debug: {msg: "{{ [l0 is defined, l11, l12] }}"}
    - include_role: {name: passing}
      vars: {port_number: "{{ item }}"}
      loop: [80]
    - import_role: {name: passing}
      when: l11 is defined
    - import_role: {name: exports, public: false}
    - name: show
      debug: {msg: "{{ [exported | d('-'), exported_var | d('-')] }}"}
    - include_role: {name: exports, public: true}
    - name: show
      debug: {msg: "{{ [exported | d('-'), exported_var | d('-'), leaf_value | d('-')] }}"}
    - include_role: {name: leaf, tasks_from: "{{ omit }}"}
    - import_role: {name: leaf, tasks_from: "{{ omit }}"}
    - {import_role: , args: {name: leaf}}
    - block:
        - {name: show, debug: , module_defaults: {debug: {verbosity: 0}}}
        - name: show
          debug:
        - {name: show, debug: , module_defaults: {debug: {}}}
      module_defaults: {debug: {msg: "{{ l12 }}"}}
    - block:
        - {shell: echo "$A $B $C", environment: {B: 2, C: "{{ omit }}"}, register: said}
        - {action: "{{ 'shell' }} echo {{ l12 }} $A", register: chosen}
      environment: "{{ {'A': true, 'B': 1} }}"
    - name: show
      debug: {msg: "{{ [said.stdout, chosen.stdout] }}"}
    - set_fact:
        first: 1
        second: "{{ first | d('not yet') }}"
        counted: "{{ (counted | d([])) + [item] }}"
      loop: [1, 2]
    - name: show
      debug: {msg: "{{ [second, counted] }}"}
    - name: show
      debug: var=hostvars[inventory_hostname]['l12']
    - name: show
      debug: >
        msg="folded {{ l12 }}"
        verbosity=0
    - name: show
      debug: msg="a\nb \"c\" {{ 'd e' | replace(" ", "=") }}"
