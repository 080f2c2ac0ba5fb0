- hosts: all
  gather_facts: false
  become: true
  tasks:
    - name: settings
      copy: {dest: /srv/app/settings, content: "database=app\n", mode: "0644"}

    - name: database
      community.postgresql.postgresql_db: {name: app, encoding: UTF8, conn_limit: "7"}
      become_user: postgres
      register: database
      notify: note the database
    - name: no old database
      community.postgresql.postgresql_db: {name: old, state: absent}
      become_user: postgres
    - name: an owner who does not exist
      community.postgresql.postgresql_db: {name: orphan, owner: nobody_here}
      become_user: postgres
      ignore_errors: true

    - name: login rule
      community.general.pamd:
        name: app
        type: auth
        control: required
        module_path: pam_unix.so
        module_arguments: [nullok, try_first_pass]
        state: args_present
      register: rule

    - name: key
      community.crypto.openssh_keypair: {path: /srv/app/key, type: ed25519, comment: app}
      register: key
    - name: the public key is allowed
      lineinfile: {path: /srv/app/allowed, line: "{{ key.public_key }}", create: true}
      when: not ansible_check_mode

    - name: quota
      quota: {path: /srv/app/quota, limit: "{{ 6 * 7 }}"}
      environment: {UNIT: GiB}
      register: kept
    - name: a limit that is no number
      quota: {path: /srv/app/quota, limit: many}
      register: refused
      ignore_errors: true

    - name: show results
      debug:
        msg:
          database: "{{ [database.db, database.executed_commands] }}"
          rule: "{{ rule.change_count }}"
          key: "{{ [key.filename, key.type, key.comment] }}"
          quota: "{{ [quota, kept.uid, refused.msg] }}"

    - meta: flush_handlers
    - name: look
      shell: |
        sudo -u postgres psql -Atc "select datname, datconnlimit from pg_database order by 1"
        grep -v '^#' /etc/pam.d/app
        find /srv/app -type f -printf '%P %m %u\n' | sort
        cat /srv/app/quota /srv/app/notes
        ssh-keygen -yf /srv/app/key | cut -d ' ' -f 2 | grep -cFf - /srv/app/allowed
        true
      args: {chdir: /}
      check_mode: false
      changed_when: false
      register: host
    - name: show the host
      debug: {msg: "{{ host.stdout_lines }}"}

  handlers:
    - name: note the database
      shell: echo made >> /srv/app/notes
