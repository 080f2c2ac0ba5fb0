exported_var: role
