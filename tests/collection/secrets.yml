- hosts: localhost
  gather_facts: false
  vars:
    secret: "{{ lookup('file', 'secret') }}"
  tasks:
    - wexec.core.run: &blabber
        module: blabber
        args:
          token: "{{ secret }}"
          path: /srv/told
          script: cat; cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ >/srv/seen || true
      register: masked
    - wexec.core.run: {module: blabber, args: {token: "{{ secret }}", ending: error}}
      ignore_errors: true
    - wexec.core.run: *blabber
      no_log: true
      register: kept
    - name: A secret that only the module knows
      wexec.core.run: {module: blabber, args: {path: /srv/told}}
      environment: {BLABBER_TOKEN: "{{ secret }}"}
      ignore_errors: true
      register: lost
    - ansible.builtin.assert:
        that:
          - masked.secret == '********' and masked.stdout == '********'
          - kept.secret == secret
          - "lost is failed and 'no_log: true' in lost.msg"
