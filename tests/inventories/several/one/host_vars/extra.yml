from: one
