- name: What roles see of each other
  hosts: all
  gather_facts: false
  vars:
    seen: "{{ [role_name | d('-'), d | d('-'), v | d('-'), p | d('-'), k | d('-'), base_d | d('-'), base_v | d('-'), late_d | d('-'), late_v | d('-')] | join(' ') }}"
  pre_tasks:
    - name: show
      debug: {msg: "{{ 'pre ' ~ seen }}"}
    - name: show
      debug: {msg: "{{ [role_names | unique | sort, ansible_play_role_names | unique | sort, ansible_dependent_role_names | sort, ansible_role_names | sort] }}"}
  roles:
    - {role: web, p: first, vars: {k: keyword}}
    - db
    - db
    - {role: db, p: other}
    - {role: db, tags: [again]}
    - {role: base, when: false}
    - twice
    - twice
    - {name: shelved}
  tasks:
    - name: show
      debug: {msg: "{{ 'tasks ' ~ seen }}"}
    - include_role: {name: late}
    - name: show
      debug: {msg: "{{ 'private ' ~ seen }}"}
    - include_role: {name: late, public: true}
      vars: {k: included}
    - name: show
      debug: {msg: "{{ 'public ' ~ seen }}"}
    - name: show
      debug: {msg: "{{ [ansible_play_role_names | unique | sort, ansible_role_names | sort] }}"}
    - include_role: {name: web}
    - include_role: {name: db, allow_duplicates: false}
    - include_role: {name: db, allow_duplicates: false}
    - import_role: {name: db, allow_duplicates: false}
- name: Imports and includes
  hosts: all
  gather_facts: false
  vars:
    seen: "{{ [role_name | d('-'), d | d('-'), v | d('-'), p | d('-'), k | d('-'), late_d | d('-'), late_v | d('-')] | join(' ') }}"
  tasks:
    - name: show
      debug: {msg: "{{ 'before ' ~ seen }}"}
    - import_role: {name: late}
      vars: {v: import, k: import}
    - name: show
      debug: {msg: "{{ 'after ' ~ seen }}"}
    - include_role: {name: late, tasks_from: other, vars_from: other.yml, defaults_from: other}
    - include_role: {name: late, apply: {vars: {v: applied, k: applied}}}
    - block: [{include_role: {name: late}}, {import_role: {name: late}}]
      vars: {v: block, d: block}
    - include_role: {name: "{{ item }}"}
      loop: [twice, shelved]
    - include_role: name=outer
      vars: {p: outer}
    - set_fact: {v: fact, k: fact}
    - include_role: {name: late}
      vars: {v: include}
    - import_role: {name: late}
      vars: {v: import}
    - include_tasks: tasks/show.yml
      vars: {v: include, k: include}
    - import_tasks: tasks/show.yml
      vars: {v: import}
    - include_role: {name: acme.tools.saw}
- name: Collections
  hosts: all
  gather_facts: false
  collections: [acme.tools]
  vars: {seen: "{{ [v, k] }}"}
  roles:
    - saw
    - {role: late, vars: {v: keyword}}
    - {role: "{{ 'roles/twice' }}"}
    - {role: empty, become: false, description: a parameter}
    - {role: versioned, version: 8, src: here}
  tasks:
    - {import_tasks: tasks/show.yml, register: unused}
- import_playbook: acme.tools.sharpen
