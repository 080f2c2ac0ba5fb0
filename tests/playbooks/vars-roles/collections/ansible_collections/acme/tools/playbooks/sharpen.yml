- hosts: all
  gather_facts: false
  roles: [{role: saw}]
