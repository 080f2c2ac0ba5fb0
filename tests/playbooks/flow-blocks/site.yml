- hosts: a,b
  gather_facts: false
  tasks:
    - block:
        - block:
            - {name: "inner : fails on a", fail: {msg: inner}, when: inventory_hostname == 'a', register: first, tags: [x]}
            - {name: only b, debug: }
          always:
            - {name: show hosts in always, debug: {msg: "{{ [ansible_play_hosts, ansible_failed_result.msg | default('none')] }}"}}
        - {name: still only b, debug: }
      rescue:
        - name: show the failure
          debug:
            msg: "{{ [ansible_failed_task.name, ansible_failed_task.action, ansible_failed_task.args, ansible_failed_task.tags, ansible_failed_task.register, ansible_failed_task.when, ansible_failed_result.msg, first is failed, ansible_play_hosts] }}"
        - block:
            - {name: fails in rescue, assert: {that: 1 == 2}}
          rescue:
            - {name: show the second failure, debug: {msg: "{{ ansible_failed_result | dict2items | rejectattr('key', 'eq', 'exception') | items2dict }}"}}
      always:
        - {name: always, debug: }
    - {name: show that it is kept, debug: {msg: "{{ ansible_failed_task is defined }}"}}
    - block:
        - block:
            - {name: body fails, fail: }
          rescue:
            - {name: rescue fails, fail: {msg: again}, when: inventory_hostname == 'b'}
            - {name: rest of rescue, debug: }
          always:
            - {name: always fails, fail: {msg: last}, when: inventory_hostname == 'a'}
            - {name: rest of always, debug: }
      rescue:
        - {name: show outer rescue, debug: {msg: "{{ ansible_failed_result.msg }}"}}
    - ignore_errors: true
      block:
        - {name: ignored, fail: }
        - {name: not ignored, fail: , ignore_errors: false}
      rescue:
        - {name: ignored in rescue, fail: }
    - when: flag is not defined
      block:
        - {name: sets the flag, set_fact: {flag: 1}}
        - {name: condition is asked again, fail: }
      always:
        - {name: in always too, debug: }
    - block:
        - {name: undefined, debug: {msg: "{{ nothing }}"}}
      rescue:
        - {name: bad condition, debug: , when: nothing, ignore_errors: true}
    - block:
        - {name: loop fails, fail: {msg: "{{ item }}"}, loop: [1, 2], when: item == 1}
      rescue:
        - {name: show failed loop, debug: {msg: "{{ [ansible_failed_result.msg, ansible_failed_result.results | length] }}"}}
    - block:
        - {name: includes a failure, include_tasks: fails.yml}
      rescue:
        - {name: show included failure, debug: {msg: "{{ ansible_failed_task.name }}"}}

- hosts: all
  gather_facts: false
  tasks:
    - block:
        - block:
            - {name: a fails for good, fail: , when: inventory_hostname == 'a'}
          always:
            - {name: show hosts after a failure, debug: {msg: "{{ [ansible_play_hosts, ansible_failed_task.name | default('none')] }}"}}
            - block:
                - {name: fails within always, fail: , when: "inventory_hostname in 'ab'"}
              rescue:
                - {name: rescued within always, debug: }
            - {name: includes within always, include_tasks: passes.yml}
        - {name: without a, debug: }
      always:
        - {name: outer always, debug: }
    - block:
        - {name: b fails, fail: , when: inventory_hostname == 'b'}
      rescue:
        - {name: and again, fail: }
      always:
        - {name: last of b, debug: }
    - {name: show who is left, debug: {msg: "{{ [ansible_play_hosts, ansible_play_batch, ansible_play_hosts_all] }}"}}

- hosts: all
  gather_facts: false
  tasks:
    - {name: show a later play, debug: {msg: "{{ [ansible_play_hosts, ansible_play_batch, ansible_play_hosts_all] }}"}}

- hosts: a
  gather_facts: false
  tasks:
    - {name: nobody is left for this, debug: }

- hosts: c
  gather_facts: false
  tasks:
    - {name: the whole play fails, fail: }

- hosts: d
  gather_facts: false
  tasks:
    - {name: after a play that failed, debug: }
