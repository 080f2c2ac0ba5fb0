- hosts: a
  gather_subset: ["!all", "!min"]
  roles: [{role: r, tags: role}]
  tasks:
    - {name: untagged, debug: }
    - {name: one, debug: , tags: one, changed_when: true, notify: handler}
    - {name: flush, meta: flush_handlers}
    - {name: one and two, debug: , tags: "one, two"}
    - {name: always, debug: , tags: [always, two]}
    - {name: never, debug: , tags: [never, rare]}
    - {name: templated, debug: , tags: "{{ ['one'] }}"}
    - {import_tasks: file.yml, tags: two, vars: {via: import}}
    - {include_tasks: file.yml, tags: [one, two], vars: {via: include}}
    - {include_tasks: {file: file.yml, apply: {tags: two}}, tags: always, vars: {via: apply}}
    - tags: two
      block:
        - {include_tasks: file.yml, vars: {via: block}}
        - {name: fails, fail: , tags: one}
      rescue:
        - {name: rescue, debug: , tags: always}
    - {name: includes a role, include_role: {name: base}, tags: one}
    - {import_role: {name: base}, tags: rare}
    - {name: show tags, debug: {msg: "{{ [ansible_run_tags | sort, ansible_skip_tags | sort] }}"}, tags: always}
  handlers:
    - {name: handler, debug: , tags: [two, never]}

- hosts: a
  tags: second
  gather_subset: ["!all", "!min"]
  tasks:
    - {name: in a tagged play, debug: }

- hosts: a
  gather_subset: ["!all", "!min"]
  tasks:
    - {name: last, debug: }
