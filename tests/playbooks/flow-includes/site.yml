- hosts: a
  gather_facts: false
  roles:
    - base
    - {role: base, become: false}
    - {role: base, ignore_errors: true, environment: {A: b}}
    - {role: base, when: true}
    - {role: base, tags: again}
    - {role: base, level: 1}
    - {role: base, vars: {level: 2}}
  tasks:
    - {name: include with a parameter, include_tasks: grow.yml, vars: {grown: []}}
    - {name: show what grew, debug: {msg: "{{ grown }}"}}
    - name: grow on another host
      set_fact: {far: "{{ far | default([]) + [item] }}"}
      loop: [1, 2]
      delegate_to: b
      delegate_facts: true
    - {name: show what grew there, debug: {msg: "{{ hostvars.b.far }}"}}
    - name: add hosts
      add_host: {name: "{{ item }}", groups: picked}
      loop: [x, y]
      when: groups.picked is undefined
    - name: join groups
      group_by: {key: "{{ item }}"}
      loop: [one, two]
      when: "'one' not in group_names"
    - {name: show the groups, debug: {msg: "{{ [groups.picked, group_names] }}"}}
    - block:
        - {name: judged, stat: {path: /}, failed_when: true}
      rescue:
        - {name: show that it has a message, debug: {msg: "{{ ansible_failed_result.msg is string }}"}}
    - {name: outside the inventory, command: echo here, delegate_to: nowhere.invalid}

- hosts: a,b
  gather_facts: false
  tasks:
    - run_once: true
      block:
        - {name: include once, include_tasks: teach.yml, vars: {lesson: block}}
    - {name: show what all learnt, debug: {msg: "{{ [taught, heard.stdout] }}"}}
    - {name: include on one, include_tasks: teach.yml, vars: {lesson: when}, when: inventory_hostname == 'b'}
    - {name: show what all learnt again, debug: {msg: "{{ [taught, heard.stdout] }}"}}

- hosts: c,d
  gather_facts: false
  tasks:
    - {name: missing file, include_tasks: absent.yml, ignore_errors: true, when: inventory_hostname == 'c'}
    - {name: undefined name, include_tasks: "{{ nothing }}", ignore_errors: true}
    - {name: after the includes, debug: {}}

- hosts: a,b
  gather_facts: false
  tasks:
    - run_once: true
      when: how == 'block'
      block:
        - {name: include a failure once, include_tasks: fail.yml}
    - {name: include a failure on one, include_tasks: fail.yml, when: inventory_hostname == 'b'}
    - {name: after the failure, debug: {}}
