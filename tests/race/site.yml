# The workload `role` of `cargo xtask race`. It uses only what every playbook runner in the race can run.
- hosts: all
  become: true
  roles:
    - app
