- hosts: web1
  gather_facts: false
  ignore_errors: true
  tasks:
    - wexec.core.run: {module: blabber}
    - wexec.core.run: {module: pnig}
    - wexec.core.run: {module: ping, args: data=x}
    - wexec.core.run: {module: ping, data: x}
    - wexec.core.run: {module: copy, args: {src: absent, dest: /srv/x}}
    - wexec.core.run: {module: copy, args: {src: roles, dest: /srv/x}}
    - wexec.core.run: {module: ping}
      connection: community.docker.docker
    - wexec.core.run: {module: ping}
      become: true
      become_method: community.general.pbrun
    - wexec.core.run: {module: ping}
      vars: {ansible_ssh_executable: my-ssh}
    - wexec.core.run: {module: ping}
      async: 5
