ansible_connection: local
colour: red
