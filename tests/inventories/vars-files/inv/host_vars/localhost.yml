here: true
