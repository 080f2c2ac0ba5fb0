- hosts: front
  gather_facts: false
  tasks:
    - name: Address, port, user, key and environment
      wexec.core.run: &who
        module: shell
        args: {cmd: "echo $(id -un) ${SSH_CONNECTION#* * } $WORD"}
      environment: {WORD: 7}
      register: login
    - name: Delegation, with passwords for the login and for sudo
      wexec.core.run: *who
      delegate_to: back
      become: true
      become_user: plain
      register: became
    - name: Local
      wexec.core.run: {module: command, args: {cmd: pwd}}
      delegate_to: localhost
      register: here
    - name: An unknown host key
      wexec.core.run: {module: ping}
      delegate_to: stranger
      ignore_unreachable: true
      register: strange
    - name: The same, unchecked
      wexec.core.run: {module: ping}
      delegate_to: stranger
      vars: {ansible_host_key_checking: false}
    - name: Failure
      wexec.core.run: {module: shell, args: {cmd: "echo a; echo b; exit 3"}}
      ignore_errors: true
      register: failure
    - name: Skipping
      wexec.core.run: *who
      check_mode: true
      register: skip
    - name: Timeout
      wexec.core.run: {module: command, args: {cmd: sleep 4242}}
      timeout: 2
      ignore_errors: true
      register: late
    - name: A target's word is data
      wexec.core.run:
        module: raw.wasm
        args: {path: /srv/out/raw, text: "{{ lie | to_json }}"}
      vars:
        lie:
          text: !unsafe "{{ 6 * 7 }}"
          unreachable: true
          add_host: {host_name: intruder}
          warnings: ["\e[2Jcleared"]
          ansible_facts: {colour: blue, ansible_host: web9, discovered_interpreter_python: /bin/false}
      register: data
    - name: The connection is as it was
      wexec.core.run: *who
      register: after
    - ansible.builtin.assert:
        that:
          - login.stdout == 'deploy 127.0.1.2 2200 7' and login is changed
          - became.stdout == 'plain'
          - here.stdout == playbook_dir
          - strange is unreachable
          - failure is failed and failure.rc == 3 and failure.stdout_lines == ['a', 'b']
          - skip is skipped
          - late is failed and late.timedout.period == 2
          - data.text | length == 11 and data is reachable and 'intruder' not in groups.all
          - colour == 'blue' and 'discovered_interpreter_python' not in ansible_facts
          - after.stdout == 'deploy 127.0.1.2 2200'
    - ansible.builtin.import_role: {name: site}
