all:
  vars: {ansible_connection: local, conf: {all: 1, deep: {all: 1}}}
  children:
    web:
      vars: {conf: {web: 1, list: [1]}, rank: group, second: group}
      hosts:
        a: {conf: {deep: {host: 1}}}
        b:
