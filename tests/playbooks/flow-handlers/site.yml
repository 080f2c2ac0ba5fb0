- hosts: a,b
  vars: {service: db}
  roles: [web]
  pre_tasks:
    - {name: pre, debug: , changed_when: true, notify: first}
  tasks:
    - {name: out of order, debug: , changed_when: true, notify: [last, first, first, topic, show twin, "restart {{ service }}"]}
    - {name: unchanged, debug: , notify: never}
    - {name: ignored failure, fail: , changed_when: true, ignore_errors: true, notify: never}
    - {name: flush on a, meta: flush_handlers, when: inventory_hostname == 'a'}
    - {name: once, debug: , changed_when: true, run_once: true, notify: after once}
    - {name: loop, debug: , changed_when: item == 'x', loop: [x, y], notify: "item {{ item }}"}
    - {name: chain, debug: , changed_when: true, notify: [chains, includes, imported two, in a block]}
    - notify: from block
      block:
        - {name: inherits notify, debug: , changed_when: true}
    - meta: flush_handlers
    - {name: between, debug: }
    - notify: never
      block:
        - {name: overrides notify, debug: , changed_when: true, notify: first}
    - {name: a list in a variable, debug: , changed_when: true, notify: "{{ ['item y', 'guarded'] }}"}
    - {name: empty notify, debug: , changed_when: true, notify: []}
  post_tasks:
    - {name: post, debug: , changed_when: true, notify: [first, chains]}
  handlers:
    - {name: first, debug: }
    - {name: earlier, debug: }
    - {name: restart, debug: }
    - {name: show twin, debug: {msg: one}}
    - {name: show twin, debug: {msg: two}}
    - {name: show listener, debug: {msg: one}, listen: topic}
    - {name: show listener, debug: {msg: two}, listen: [topic, other]}
    - {debug: , listen: topic}
    - {debug: , listen: topic}
    - {name: "restart {{ service }}", debug: }
    - {name: never, debug: }
    - {name: after once, debug: }
    - {name: item x, debug: }
    - {name: item y, debug: }
    - {name: guarded, debug: , when: inventory_hostname == 'b'}
    - {name: chains, debug: , changed_when: true, notify: [earlier, last]}
    - {name: includes, include_tasks: included.yml, loop: [1, 2]}
    - {name: imports, import_tasks: imported.yml}
    - block:
        - {name: in a block, debug: }
    - {name: from block, debug: }
    - {name: last, debug: }

- hosts: a,b
  tasks:
    - include_role: {name: late}
    - {name: for a handler that runs once, debug: , changed_when: true, notify: [runs once, itself]}
    - meta: flush_handlers
    - block:
        - {name: notifies a failure, debug: , changed_when: true, notify: [fails, follows]}
        - meta: flush_handlers
        - {name: after the flush, debug: }
      rescue:
        - {name: show failed handler, debug: {msg: "{{ ansible_failed_task.name }}"}}
    - {name: before the end, debug: }
  handlers:
    - {name: twin, debug: }
    - {name: runs once, debug: , run_once: true}
    - {name: itself, debug: , changed_when: true, notify: runs once}
    - {name: fails, fail: , when: inventory_hostname == 'a'}
    - {name: follows, debug: }

- hosts: a,c,d
  tasks:
    - {name: notifies, debug: , changed_when: true, notify: [fails, follows]}
    - {name: c fails, fail: , when: inventory_hostname == 'c'}
  post_tasks:
    - {name: post, debug: }
  handlers:
    - {name: fails, fail: , when: inventory_hostname == 'd'}
    - {name: follows, debug: }

- hosts: a,e,f,g
  force_handlers: true
  pre_tasks:
    - {name: notifies early, debug: , changed_when: true, notify: follows}
    - {name: g fails, fail: , when: inventory_hostname == 'g'}
  tasks:
    - {name: notifies, debug: , changed_when: true, notify: [fails, follows]}
    - {name: e fails, fail: , when: inventory_hostname == 'e'}
    - meta: flush_handlers
    - {name: after the flush, debug: , changed_when: true, notify: follows}
  handlers:
    - {name: fails, fail: , when: inventory_hostname == 'f'}
    - {name: follows, debug: }

- hosts: a,i
  force_handlers: true
  roles: [web, late]
  tasks:
    - {name: notifies, debug: , changed_when: true, notify: [fails, follows]}
  handlers:
    - {name: fails, fail: , when: inventory_hostname == 'i'}
    - {name: follows, debug: }

- hosts: a,h
  tasks:
    - block:
        - {name: notifies, debug: , changed_when: true, notify: follows}
        - {name: h fails, fail: , when: inventory_hostname == 'h'}
      always:
        - meta: flush_handlers
  handlers:
    - {name: follows, debug: }
