- hosts: all
  gather_facts: false
  tags: included
  tasks:
    - run_once: true
      block:
        - {name: include once, include_tasks: each.yml, register: included}
    - {name: show who heard, debug: {msg: "{{ included is defined }}"}}

- hosts: all
  gather_facts: false
  tags: missing
  tasks:
    - {name: missing file, include_tasks: absent.yml, run_once: true}
    - {name: deploy, debug: {}}

- hosts: all
  gather_facts: false
  tags: ended
  serial: 2
  tasks:
    - {meta: end_host, when: inventory_hostname == 'a'}
    - {name: fail once, fail: {}, run_once: true, when: inventory_hostname == 'b'}
    - {name: deploy, debug: {}}

- hosts: a
  gather_facts: false
  tags: delegated
  ignore_errors: true
  tasks:
    - {name: show the delegate, debug: {msg: "{{ ansible_delegated_vars.b.shade }}"}, delegate_to: b}
    - {name: to whom, debug: {}, delegate_to: "{{ item }}", loop: [b]}
    - {name: to its own, debug: {}, delegate_to: "{{ omit }}"}
    - {name: to nobody, debug: {}, delegate_to: "{{ '' }}"}
