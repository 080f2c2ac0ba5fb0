- name: b is lost
  ping:
  when: inventory_hostname == 'b' and item == 1
  vars: {ansible_connection: ssh, ansible_host: 127.0.0.1, ansible_port: 1}
- {name: show the item, debug: {msg: "{{ item }}"}}
