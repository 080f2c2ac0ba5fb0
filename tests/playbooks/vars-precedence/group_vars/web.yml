{l2: group_vars, l3: group_vars}
