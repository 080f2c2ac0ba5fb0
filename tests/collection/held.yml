- hosts: web1
  gather_facts: false
  tasks:
    - wexec.core.run:
        module: shell
        args: {cmd: "cd /srv/work; touch started; until [ -e go ]; do sleep 0.02; done; touch finished"}
    - wexec.core.run: {module: command, args: {cmd: touch /srv/work/next}}
