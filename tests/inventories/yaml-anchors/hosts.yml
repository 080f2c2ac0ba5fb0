a:
  vars: &common
    user: deploy
    port: 22
  hosts: &hosts
    h1:
    h2: {x: 1}
b:
  vars:
    <<: *common
    port: 23
    ansible_group_priority: 0
  hosts: *hosts
