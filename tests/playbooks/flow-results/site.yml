# When the results of a task count, and for whom.
- hosts: all
  gather_facts: false
  tasks:
    - set_fact: {count: 1}
    - name: a loop sees its own facts, and hostvars does not
      set_fact: {count: "{{ count + 1 }}", seen: "{{ hostvars[inventory_hostname].count }}"}
      loop: [1, 2]
    - {name: show both, debug: {msg: "{{ [count, seen] }}"}}
    - name: a loop that fails sets nothing
      set_fact: {count: "{{ 10 // item }}"}
      loop: [5, 0, 2]
      ignore_errors: true
    - {name: nor does one of modules, getent: {database: passwd, key: "{{ item }}"}, loop: [root, no-such-user], ignore_errors: true}
    - {name: show what is left, debug: {msg: "{{ [count, getent_passwd is defined] }}"}}
    - name: conditions see the task's facts
      getent: {database: passwd, key: root}
      until: getent_passwd.root[1] == '0'
      retries: 1
      delay: 0
      changed_when: getent_passwd is defined
    - name: later items see included variables
      include_vars: "{{ item }}"
      loop: [values.yml, values.yml]
      when: doubled | default(0) != 6
      register: included
    - {name: show the second item, debug: {msg: "{{ included.results[1] is skipped }}"}}

    - {name: a failed group_by, group_by: key=undone, failed_when: inventory_hostname == 'a', ignore_errors: true}
    - {name: a failed add_host, add_host: name=undone1, failed_when: true, ignore_errors: true}
    - {name: adds, add_host: {name: "{{ item }}", before: "{{ 'new1' in hostvars }}"}, loop: [new1, new2]}
    - {name: adds the same, add_host: name=new1}
    - {name: the same group, group_by: key=undone, when: inventory_hostname != 'a'}
    - name: show the inventory
      debug:
        msg: "{{ [groups.undone | default([]) | sort, groups.all | sort, hostvars.new2.before, ansible_play_hosts, ansible_play_hosts_all, ansible_play_batch] }}"

    - {name: a wrong argument, file: {path: out/x, state: nonsense}, failed_when: false, register: wrong}
    - {name: an unknown argument, ping: {nonsense: 1}, failed_when: false}
    - {name: show the wrong one, debug: {msg: "{{ wrong is failed }}"}}
    - name: sizes and JSON are checked
      validate_argument_spec:
        argument_spec: {size: {type: "{{ item.0 }}"}}
        provided_arguments: {size: "{{ item.1 }}"}
      loop: [[bytes, 10], [bytes, 1.5 G], [bytes, 2MB], [bytes, 2 megabyte], [bytes, 2Mb], [bytes, much], [bytes, -1], [bits, 2Mb], [bits, 2MB], [json, [1]], [json, 1]]
      register: sizes
      ignore_errors: true
      run_once: true
    - {name: show which are wrong, debug: {msg: "{{ sizes.results | select('failed') | map(attribute='item') }}"}}
    - {name: until in check mode, command: "true", check_mode: true, register: checked, until: checked.stdout == 'x', retries: 1, delay: 0, ignore_errors: true}
    - {name: an undefined notify, copy: {dest: out/notified, content: x}, notify: "{{ no_such }}", ignore_errors: true}
    - {name: even without a change, debug: , notify: "{{ no_such }}", ignore_errors: true}
    - {name: but not if skipped, debug: , notify: "{{ no_such }}", when: false}
    - block: [{command: "false {{ count }}", args: {chdir: "{{ '/' }}"}}]
      rescue: [{name: show the arguments, debug: {msg: "{{ ansible_failed_task.args }}"}}]

    - {name: notifies, debug: , changed_when: true, notify: web}
    - include_tasks: each.yml
      loop: "{{ {'a': [1, 2], 'b': [2], 'c': [3, 3]}[inventory_hostname] }}"
    - include_role: {name: finder}
    - include_role: {name: finder}
    - {name: show the roles, debug: {msg: "{{ [role_names, ansible_role_names] }}"}}
  vars: {topic: web}
  handlers:
    - {name: web, debug: }
    - {name: a topic is no template, listen: "{{ topic }}", debug: }
