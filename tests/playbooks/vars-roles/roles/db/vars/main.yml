v: db
