- hosts: all
  gather_facts: false
  diff: true
  vars:
    out: "{{ playbook_dir }}/out"
  tasks:
    - {file: {path: "{{ out }}/d", state: directory}, register: made}
    - {copy: {dest: "{{ out }}/d/f", content: "a\n", mode: "0644"}, register: quiet, diff: false}
    - {file: {path: "{{ out }}/d", mode: "u=rwX,go=", recurse: true}, register: closed}
    - {file: {path: "{{ out }}/d", mode: "0700"}, register: same}
    - {copy: {dest: "{{ out }}/d/f", content: "b\n"}, register: copied}
    - {copy: {dest: "{{ out }}/d/f", content: "b\n", mode: "0640"}, register: opened}
    - {lineinfile: {path: "{{ out }}/d/f", line: c, mode: "0600"}, register: line}
    - {replace: {path: "{{ out }}/d/f", regexp: c, replace: d}, register: replaced}
    - {ini_file: {path: "{{ out }}/d/f", section: s, option: a, value: "1"}, register: ini}
    - name: show the diffs
      debug:
        msg:
          - "{{ [made.diff.before.state, made.diff.after.state, made.diff.after.path | basename] }}"
          - "{{ quiet.diff }}"
          - "{{ [closed.diff.after.mode, same.diff.before == same.diff.after] }}"
          - "{{ [copied.diff | length, copied.diff[0].before, copied.diff[0].after] }}"
          - "{{ [opened.diff.before.mode, opened.diff.after.mode] }}"
          - "{{ [line.diff[0].after, line.diff[0].after_header | basename, line.diff[1].after] }}"
          - "{{ [replaced.diff.before, ini.diff.after] }}"
