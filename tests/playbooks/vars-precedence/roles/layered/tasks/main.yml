- include_vars: more.yml
- set_fact: {l12: fact, l13: fact}
- block:
    - name: show
      debug: {msg: "{{ range(15) | map('regex_replace', '^', 'l') | map('extract', vars) }}"}
      vars: {l10: task, l11: task}
      changed_when: true
      notify: show in a handler
  vars: {l9: block, l10: block}
  tags: "{{ layered_tag }}"
- set_fact: {packages: "{{ __private | list }}"}
  when: packages is not defined
- import_tasks: "{{ layered_tag }}.yml"
