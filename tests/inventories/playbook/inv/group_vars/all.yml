one: inv-all
