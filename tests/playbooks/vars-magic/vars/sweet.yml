{by_file: sweet, next_file: chained}
