file: host-file
