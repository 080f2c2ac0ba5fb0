# Bytes, dates and large numbers on their way through tasks.
- hosts: all
  gather_facts: false
  vars:
    blob: !!binary /wBh
    day: 2020-01-02
    noon: 2020-01-02T12:00:00Z
    huge: 123456789012345678901234567890
  tasks:
    - {name: read, slurp: {src: "{{ playbook_dir }}/files/key.bin"}, register: read}
    - {name: store, set_fact: {key: "{{ read.content | b64decode }}", kept: "{{ [blob, day, noon, huge, now()] }}"}}
    - name: write
      copy: {dest: "{{ playbook_dir }}/out/{{ item }}", content: "{{ contents[item] }}"}
      loop: "{{ contents.keys() }}"
      vars:
        contents:
          key: "{{ key }}"
          looked-up: "<{{ lookup('file', 'key.bin') }}>"
          blob: "{{ kept[0] }}"
          day: "{{ kept[1] }}"
          noon: "{{ kept[2] }}"
          huge: "{{ kept[3] }}"
          list: ["{{ huge }}", "{{ key }}", "{{ 'nan' | float }}"]
    - {name: render, template: {src: latin.j2, dest: "{{ playbook_dir }}/out/latin"}}
    - name: environment
      shell: printf %s "$TEXT" > {{ playbook_dir }}/out/environment
      environment: {TEXT: "{{ 'Y2Fm6Q==' | b64decode }}"}
    - name: bytes are no argument
      lineinfile: {path: "{{ playbook_dir }}/out/line", create: true, line: "{{ 'Y2Fm6Q==' | b64decode }}"}
      ignore_errors: true
    - name: a time is an argument
      lineinfile: {path: "{{ playbook_dir }}/out/line", create: true, line: "{{ item }}"}
      loop: "{{ kept[1:4] }}"
      register: looped
    - name: read back
      slurp: {src: "{{ playbook_dir }}/out/{{ item }}"}
      loop: [key, looked-up, blob, latin, environment]
      register: written
    - {name: show bytes, debug: {msg: "{{ written.results | map(attribute='content') }}"}}
    - {name: remove, shell: "cd {{ playbook_dir }}/out && rm key looked-up blob latin environment"}
    - name: show types
      debug: {msg: "{{ (kept + looped.results | map(attribute='item')) | map('type_debug') }} {{ (now() - kept[4]).days }}"}
    - {name: managed, template: {src: managed.j2, dest: "{{ playbook_dir }}/out/managed"}}
    - {name: show outside a template, debug: {msg: "{{ ansible_managed | default('unknown') }}"}}
    - {name: show own, debug: {msg: "{{ lookup('template', 'managed.j2') }}"}, vars: {ansible_managed: "50% {own}"}}
