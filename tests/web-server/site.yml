- hosts: all
  roles: [web]
