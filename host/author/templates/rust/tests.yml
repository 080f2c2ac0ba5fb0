# `wexec test` runs each case in check mode, for real, and a second time.
- name: makes the file
  files:
    /etc: {state: directory}
  args: {path: /etc/motd}
  expect:
    result: {changed: true}
    files:
      /etc/motd: "Hello\n"

- name: replaces other text
  files:
    /etc/motd: "old\n"
  args: {path: /etc/motd, text: new}
  expect:
    result: {changed: true}
    files:
      /etc/motd: "new\n"
