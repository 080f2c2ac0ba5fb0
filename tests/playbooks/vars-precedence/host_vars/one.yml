{l4: host_vars, l5: host_vars, l6: host_vars}
