port_number: 1
