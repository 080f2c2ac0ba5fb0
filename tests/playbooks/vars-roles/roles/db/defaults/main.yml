d: db
