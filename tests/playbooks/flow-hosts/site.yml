- hosts: h*
  serial: [1, "45%"]
  order: sorted
  tasks:
    - {name: show batch, debug: {msg: "{{ [ansible_play_batch, ansible_play_hosts, ansible_play_hosts_all] }}"}, run_once: true}
    - {meta: end_batch, when: "'h2' in ansible_play_batch"}
    - {name: rest of the batch, debug: }

- hosts: h1:h2:h3
  order: reverse_inventory
  tasks:
    - {name: once, set_fact: {who: "{{ inventory_hostname }}"}, run_once: true, register: r}
    - {name: once but skipped, debug: , run_once: true, when: inventory_hostname == 'h1', register: s}
    - {name: show once, debug: {msg: "{{ [who, r.ansible_facts, s is skipped] }}"}}
    - {name: include once, include_tasks: once.yml, run_once: true}
    - {name: delegated, set_fact: {mine: 1}, delegate_to: h4}
    - {name: delegated facts, set_fact: {theirs: "{{ item }}"}, delegate_to: "{{ item }}", delegate_facts: true, loop: [h4, h5], run_once: true}
    - {name: to localhost, set_fact: {local: 1}, delegate_to: localhost, delegate_facts: true, run_once: true}
    - {name: empty delegate, debug: , delegate_to: "{{ omit }}"}
    - {name: local, local_action: "shell mkdir out/lock && echo x >> out/turns && rmdir out/lock", throttle: 1}
    - {name: show facts, debug: {msg: "{{ [mine, theirs is defined, hostvars.h5.theirs, hostvars.h4.mine is defined, hostvars.localhost.local] }}"}}
    - {name: adds, add_host: {name: "new{{ item }}", groups: "fresh,other", n: "{{ item }}"}, loop: [1, 2]}
    - {name: adds again, add_host: {name: new1, groups: fresh, n: 1}}
    - {name: groups, group_by: {key: "is {{ inventory_hostname == 'h1' }}", parents: kinds}}
    - {name: groups again, group_by: {key: "is {{ inventory_hostname == 'h1' }}", parents: kinds}}
    - {name: show groups, debug: {msg: "{{ [group_names, groups.kinds | sort, groups.fresh] }}"}}
    - {name: caches, set_fact: {cached: 1, cacheable: true}}
    - meta: clear_facts
    - {name: show cleared, debug: {msg: "{{ [cached is defined, ansible_facts.cached is defined, mine] }}"}}
    - meta: noop
    - meta: reset_connection
    - include_role: {name: quits}
    - {name: notifies, debug: , changed_when: true, notify: handler}
    - block:
        - {meta: end_host, when: inventory_hostname == 'h2'}
      always:
        - {name: always after end_host, debug: }
    - {name: show after end_host, debug: {msg: "{{ [ansible_play_hosts | select('match', 'h'), ansible_play_batch] }}"}}
    - meta: end_play
    - {name: unreached, debug: }
  handlers:
    - {name: handler, debug: }

- hosts: fresh
  serial: 1
  tasks:
    - {name: show added, debug: {msg: "{{ [n, group_names] }}"}}
    - meta: end_play

- hosts: h1,h2
  strategy: free
  tasks:
    - block:
        - {name: fails freely, fail: , when: inventory_hostname == 'h1'}
      rescue:
        - {name: rescued freely, debug: , changed_when: true, notify: handler}
    - {include_tasks: once.yml, when: inventory_hostname == 'h2'}
    - {name: run_once means nothing, debug: , run_once: true}
    - {meta: end_host, when: inventory_hostname == 'h2'}
    - {name: last, debug: }
  handlers:
    - {name: handler, debug: }

- hosts: lost,h1
  tasks:
    - {name: lost for now, ping: , when: inventory_hostname == 'lost'}
    - meta: clear_host_errors
    - {name: goes on after clearing, debug: }

- hosts: lost,h1,h2
  tasks:
    - {name: ignored, ping: , ignore_unreachable: true, register: r, when: inventory_hostname == 'lost'}
    - {name: show unreachable, debug: {msg: "{{ [r is unreachable, r is failed, r is skipped] }}"}}
    - {name: ignored in a loop, ping: , ignore_unreachable: true, loop: [1, 2], register: r, when: inventory_hostname == 'lost'}
    - {name: show unreachable loop, debug: {msg: "{{ [r is unreachable, r is failed, r.results | length] }}"}}
    - block:
        - {name: lost, ping: , ignore_errors: true, when: inventory_hostname == 'lost'}
      rescue:
        - {name: no rescue, debug: }
      always:
        - {name: always, debug: }
    - {name: h2 fails, fail: , when: inventory_hostname == 'h2'}
    - {name: show who is left, debug: {msg: "{{ ansible_play_hosts }}"}}

- hosts: h1,h2
  tasks:
    - meta: clear_host_errors

- hosts: lost,h2
  tasks:
    - {name: back again, debug: }
