chained: true
