- hosts: a,b
  any_errors_fatal: true
  tags: fatal
  tasks:
    - {name: ignored, fail: , ignore_errors: true}
    - block:
        - {name: a fails, fail: , when: inventory_hostname == 'a'}
        - {name: rest of the block, debug: }
      rescue:
        - {name: rescue, debug: }
    - {name: notifies, debug: , changed_when: true, notify: handler}
    - block:
        - {name: a fails for good, fail: , when: inventory_hostname == 'a'}
      always:
        - {name: always, debug: }
    - {name: unreached, debug: }
  handlers:
    - {name: handler, debug: }

- hosts: a,b,c,d
  max_fail_percentage: 25
  tags: share
  tasks:
    - block:
        - {name: all fail, fail: }
      rescue:
        - {name: rescue, debug: }
    - {name: a fails, fail: , when: inventory_hostname == 'a'}
    - {name: b fails, fail: , when: inventory_hostname == 'b'}
    - {name: unreached, debug: }

- hosts: a,b,c,d
  serial: [2, 1]
  tags: serial
  tasks:
    - {name: show hosts, debug: {msg: "{{ [ansible_play_hosts, ansible_play_batch] }}"}}
    - {name: a and c fail, fail: , when: inventory_hostname in 'ac'}

- hosts: a,b
  tags: once
  tasks:
    - {name: fails once, fail: , run_once: true}
    - {name: unreached, debug: }

- hosts: lost,a,b
  tags: lost
  max_fail_percentage: 0
  tasks:
    - {name: lost, ping: , when: inventory_hostname == 'lost'}
    - {name: goes on, debug: }

- hosts: lost,a
  tags: fatal_lost
  any_errors_fatal: true
  tasks:
    - block:
        - {name: lost, ping: , when: inventory_hostname == 'lost'}
      rescue:
        - {name: rescue, debug: }
      always:
        - {name: always, debug: }
    - {name: goes on, debug: }

- hosts: a,b
  tags: earlier
  tasks:
    - {name: a fails, fail: , when: inventory_hostname == 'a'}

- hosts: a,b,c
  tags: earlier
  serial: 1
  tasks:
    - {name: show batch, debug: {msg: "{{ ansible_play_batch }}"}}

- hosts: a,c
  tags: earlier
  tasks:
    - {name: c fails, fail: }

- hosts: lost,a
  tags: once_lost
  tasks:
    - {name: lost once, ping: , run_once: true}
    - {name: unreached, debug: }

- hosts: b,c,d
  tags: always
  tasks:
    - {name: last play, debug: }
