- name: show
  debug: {msg: "{{ nested | d('-') }}"}
- {name: show, debug: {msg: "{{ [item, nested | d('-')] }}"}, loop: [own]}
