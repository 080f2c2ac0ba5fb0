- hosts: all
  gather_facts: false
  become: true
  tasks:
    - ansible.builtin.lineinfile:
        path: /srv/fleet/{{ inventory_hostname }}
        line: by Ansible
      register: theirs
    - wexec.core.run:
        module: lineinfile
        args:
          path: /srv/fleet/{{ inventory_hostname }}
          line: by wexec after {{ theirs.msg }}
