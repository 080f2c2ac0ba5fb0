{l7: file, l8: file, role_to_use: layered}
