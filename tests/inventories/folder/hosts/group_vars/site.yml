site: 1
