late: true
